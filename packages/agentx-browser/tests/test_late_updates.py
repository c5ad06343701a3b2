import pytest

from agentx.components import ToolError

pytestmark = pytest.mark.asyncio(loop_scope="session")
SHOW = "const show = (text) => out.textContent = text, sleep = (ms) => new Promise((done) => setTimeout(done, ms));"


def page(script, extra=""):
    return (
        f"<button id=go>Go</button><p id=out></p><script>{SHOW} go.onclick = async () => {{{script}}};{extra}</script>"
    )


@pytest.mark.parametrize(
    "script",
    [
        "await sleep(400); show('Ready')",
        "await fetch('/slow'); await sleep(100); await fetch('/slow'); show('Ready')",
        "for (const n of [1, 2, 3]) { show(n); await sleep(150) } show('Ready')",
        "show('Saving…'); await sleep(1700); show('Ready')",
        "await sleep(1700); show('Ready')",
        "out.ariaBusy = true; show(0); const t = setInterval(() => ++out.textContent > 3 && "
        "(clearInterval(t), out.ariaBusy = false, show('Ready')), 100)",
        "history.pushState(0, '', '/app'); await import('/slow.js')",
        "await sleep(100); location = '/next'",
    ],
    ids=["timer", "requests", "stages", "says so", "no sign", "progress", "lazy route", "navigation"],
)
async def test_an_action_waits_for_what_it_set_off(user, script):
    def slowly(answer):
        return lambda request: user.site.closing.wait(0.2) or answer

    user.site.pages["/slow"] = slowly("")
    user.site.pages["/slow.js"] = slowly((200, {"content-type": "text/javascript"}, "show('Ready')"))
    user.site.pages["/next"] = slowly("<p id=p></p><script>setTimeout(() => p.append('Ready'), 200)</script>")
    await user.visit(page(script))
    assert "Ready" in await user.click("Go")


async def test_a_body_is_waited_for_only_if_the_page_reads_it(user):
    def trickle(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\ncache-control: no-store\r\ncontent-type: text/csv\r\n\r\nRea")
        user.site.closing.wait(0.3 if request.path == "/slow" else None)
        request.wfile.write(b"dy")
        raise ConnectionError

    user.site.pages |= {"/slow": trickle, "/endless": trickle}
    await user.visit(page("await fetch('/endless'); show(await (await fetch('/slow')).text())"))
    result = await user.click("Go")
    assert "Ready" in result and "may change further" not in result


async def test_a_message_that_goes_away_is_still_reported(user):
    await user.visit(page("out.role = 'status'; show('Saved'); await sleep(200); show('')"))
    assert "Shown briefly: Saved" in await user.click("Go")


async def test_a_page_that_never_rests_can_be_used(user):
    restless = "const tick = () => (document.title = Date.now(), setTimeout(tick, 10)); tick()"
    await user.visit(page("show('Ready')", restless))
    assert "Ready" in await user.click("Go")


async def test_waiting_for_text_and_for_any_change(user):
    # A worker's timer is out of the page's sight, as is a message from a server.
    listen = """const relay = new Worker(URL.createObjectURL(new Blob(
        ['onmessage = ({data}) => setTimeout(() => postMessage(data), 400)']))); relay.onmessage = ({data}) =>
        show(data);
        const texts = ['Shipped', 'Delivered']"""
    await user.visit(page("relay.postMessage(texts.shift())", listen))
    await user.click("Go")
    await user("wait", text="shipped")
    assert "Shipped" in user.seen
    await user.click("Go")
    await user("wait", seconds=2)
    assert "Delivered" in user.seen
    await user("wait", text="Shipped", gone=True)
    with pytest.raises(ToolError, match="'Lost' is not on the page"):
        await user("wait", text="Lost", seconds=0.1)
