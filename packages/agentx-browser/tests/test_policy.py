import socket

import pytest

from agentx.browser import Secret, browser
from agentx.components import ToolError
from agentx.components.testing import FakeContext
from agentx.core import InvalidArgument
from agentx.runtime import Permissions

PASSWORD = 'tr0ub "4"&dor'


async def test_no_route_leads_to_a_host_that_is_not_allowed(make_user, other_site):
    user, away = make_user(), other_site.url
    user.site.pages["/hop"] = (302, {"location": away}, "")
    user.site.pages["/worker.js"] = (200, {"content-type": "text/javascript"}, f"fetch('{away}/worker')")
    page = await user.visit(f"""<img src={away}/img><img src=/hop><iframe src={away}></iframe>
        <link rel=preconnect href={away}><a href=/hop target=_blank>Popup</a><script>
        fetch('{away}/fetch'); navigator.sendBeacon('{away}/beacon'); new Worker('/worker.js');
        navigator.serviceWorker.register('/worker.js'); new SharedWorker('/worker.js');
        new WebSocket('{away.replace("http", "ws")}').onerror = () => document.body.append('No socket')</script>""")
    assert "Blocked: localhost is not an allowed host" in page
    await user("wait", text="No socket")
    assert "Blocked: localhost" in await user.click("Popup")
    for url in (away, f"{user.site.url}/hop"):
        with pytest.raises(ToolError, match="localhost is not an allowed host"):
            await user("open", url=url)
    assert "Fine" in await user.visit("Fine")
    assert other_site.connections == 0


async def test_webrtc_cannot_go_around_the_proxy(make_user, other_site):
    user = make_user()
    with socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.1", 0))
        stun.setblocking(False)
        urls = [f"stun:127.0.0.1:{stun.getsockname()[1]}", f"turn:localhost:{other_site.server_port}?transport=tcp"]
        await user.visit(f"""<body><script>const found = [];
            const peer = new RTCPeerConnection({{iceServers: [{{urls: {urls}, username: 'a', credential: 'b'}}]}});
            peer.onicecandidate = ({{candidate}}) =>
                candidate ? found.push(candidate) : document.body.append(`Gathered ${{found.length}} routes`);
            peer.createDataChannel('out'); peer.setLocalDescription()</script>""")
        await user("wait", text="Gathered 0 routes", seconds=30)
        with pytest.raises(BlockingIOError):
            stun.recv(1)
    assert other_site.connections == 0


async def test_private_addresses_are_refused_unless_allowed(make_user, site, other_site):
    user = make_user(allow_hosts=None)
    for url in (site.url, other_site.url, f"http://2130706433:{site.server_port}"):
        with pytest.raises(ToolError, match="private address"):
            await user("open", url=url)
    assert site.connections == other_site.connections == 0
    assert "Inside" in await make_user(allow_hosts=None, allow_private=True).visit("Inside")


async def test_files_are_refused_outside_the_allowed_folder(make_user, tmp_path):
    (tmp_path / "open").mkdir()
    (private := tmp_path / "private.html").write_text("Diary")
    (public := tmp_path / "open" / "a.html").write_text("<iframe src=../private.html></iframe><p>Notice")
    closed, opened = make_user(), make_user(allow_files=tmp_path / "open")
    for url in (public.as_uri(), f"view-source:{public.as_uri()}", "javascript:1", "data:text/html,x", "http://["):
        with pytest.raises(ToolError, match=r"not allowed|not a URL"):
            await closed("open", url=url)
    page = await opened("open", url=public.as_uri())
    assert "Notice" in page and "Diary" not in page
    with pytest.raises(ToolError, match="outside the allowed"):
        await opened("open", url=private.as_uri())


async def test_uploads_come_from_their_folder(make_user, tmp_path):
    (folder := tmp_path / "up").mkdir()
    (folder / "cv.txt").write_text("My CV")
    (tmp_path / "private.txt").write_text("Diary")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    user = make_user(uploads=folder)
    await user.visit("""<input type=file name=plain><input type=file hidden id=inner>
        <button onclick=inner.click()>Attach</button><script>onchange = async ({target}) =>
        document.body.append(`${target.name || target.id} got ${await target.files[0].text()}`)</script>""")
    for path in ("../private.txt", "link.txt", "missing.txt"):
        with pytest.raises(ToolError, match=r"outside the allowed|no file"):
            await user("upload", ref="e1", paths=[path])
    for ref, text in (("e1", "plain got My CV"), ("e2", "inner got My CV")):
        await user("upload", ref=ref, paths=["cv.txt"])
        await user("wait", text=text)


async def test_rules_see_the_real_path_and_the_plain_host(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "alias").symlink_to("private")
    tools = {tool.spec.name: tool for tool in await browser(uploads=tmp_path).tools(FakeContext())}
    rules = Permissions(allow=["browser_upload(cv/**)"], deny=["browser_upload(private/**)", "*(other.test)"])

    def verdict(name, **arguments):
        return rules.check(tools[name].spec, tools[name].touches(arguments))

    paths = ("./cv/a", "cv/../a", "cv/../private/a", "alias/a", f"{tmp_path}/private/a")
    assert [verdict("browser_upload", ref="e1", paths=[path]) for path in paths] == ["allow", "ask", *["deny"] * 3]
    assert {verdict("browser_open", url=f"https://{host}/a") for host in ("other.test", "OTHER.test.:8")} == {"deny"}


async def test_a_secret_is_typed_on_its_own_site_and_never_shown(make_user, other_site):
    user = make_user(allow_hosts=["127.0.0.1", "localhost"], secrets={"pw": Secret(PASSWORD, site="127.0.0.1")})
    other_site.pages["/"] = "<input name=lure>"
    user.site.pages["/in"] = """<body><script>const pw = new URLSearchParams(location.search).get('pw');
        document.title = pw; document.body.append(`Hello ${pw.toUpperCase()} ${btoa(pw)}`);
        console.log(JSON.stringify({pw})); alert(pw)</script>"""
    await user.visit(f"<form action=/in><input name=pw></form><iframe src={other_site.url}></iframe>")
    with pytest.raises(ToolError, match=r"only for 127\.0\.0\.1"):
        await user("type", ref=user.ref("lure"), secret="pw")
    with pytest.raises(ToolError, match="Secrets: pw"):
        await user("type", ref="e1", secret="other")
    await user("fill", fields=[{"ref": "e1", "secret": "pw"}])
    await user("press", key="Backspace", ref="e1")
    assert "(hidden)" in await user("snapshot")
    assert "Hello [secret:pw] [secret:pw]" in await user("type", ref="e1", secret="pw", submit=True)
    assert user.site.requests[-1].path != "/" and any("pw=tr0ub+%224%22%26dor" in r.path for r in user.site.requests)
    data = user.last.data
    for view in ("elements", "text", "console", "network"):
        await user("snapshot", view=view)
    await user("tabs")
    assert await user("snapshot", find="tr0") == "Nothing found."
    assert "tr0ub" not in f"{user.seen} {data} {user.context.states}".lower()


async def test_a_screenshot_covers_secrets(make_user):
    user = make_user(secrets={name: Secret(name * 8, site="127.0.0.1") for name in "ab"})
    pictures = []
    for text in ("a" * 8, "b" * 8, "c" * 8):
        await user.visit(f"<input value={text}><p>Your key is {text}</p>")
        await user("screenshot")
        pictures.append(user.last.content[1].data)
    assert pictures[0] == pictures[1] != pictures[2]


@pytest.mark.parametrize(
    ("site", "url", "belongs"),
    [
        ("example.com", "https://example.com/login", True),
        ("example.com", "http://example.com/login", False),
        ("example.com", "https://example.com.evil.test/", False),
        ("example.com", "https://example.com@evil.test/", False),
        ("example.com", "https://sub.example.com/", False),
        ("*.example.com", "https://sub.example.com/", True),
        ("http://nas:8080", "http://nas:8080/", True),
        ("http://nas:8080", "http://nas:9090/", False),
        ("example.com", "about:blank", False),
    ],
)
def test_where_a_secret_belongs(site, url, belongs):
    assert Secret("value", site).belongs_on(url) is belongs


async def test_javascript_and_uploads_are_opt_in(make_user):
    names = [tool.spec.name for tool in await browser().tools(FakeContext())]
    assert len(names) == 13 and not {"browser_evaluate", "browser_upload"} & set(names)
    user = make_user(javascript=True)
    await user.visit("<p>Text</p>")
    assert '{"n": 1}' in await user("evaluate", script="({n: document.querySelectorAll('p').length})")
    with pytest.raises(ToolError, match="missing is not defined"):
        await user("evaluate", script="missing()")


@pytest.mark.parametrize(
    "options",
    [
        {"allowed_hosts": ["example.com"]},
        {"allow_hosts": ["https://example.com"]},
        {"secrets": {"pw": "no site"}},
        {"secrets": {"pw": Secret("value", "example.com")}, "javascript": True},
        {"headers": {"Authorization": "Bearer x"}},
        {"timeout": 0},
    ],
)
def test_unsafe_or_mistaken_options_are_refused(options):
    with pytest.raises(InvalidArgument):
        browser(**options)
