import json
import re
from pathlib import Path

import pytest

from agentx.browser import Locator, Secret, Table
from agentx.components import ToolError
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Permissions, SQLiteStore

SECRETS = {"pw": Secret("hunter2-horse", site="127.0.0.1")}


@pytest.fixture
def shop(site):
    def private(page):
        return lambda request: page(request) if request.headers["cookie"] == "in=1" else (403, {}, "Log in")

    site.pages["/"] = """<form method=post action=/login><label>User <input name=user></label>
        <label>Password <input type=password name=pw></label><button>Log in</button></form>"""
    site.pages["/login"] = lambda request: (
        (303, {"location": "/search", "set-cookie": "in=1"}, "")
        if request.body == "user=ada&pw=hunter2-horse"
        else "No"
    )
    site.pages["/search"] = private(
        lambda request: (
            """<input type=search aria-label=Search id=q><table id=hits></table><script>
        q.oninput = () => setTimeout(async () => hits.innerHTML = await (await fetch('/hits?' + q.value)).text(), 200)
        </script>"""
        )
    )
    row = "<tr><td>{0} {1}<td><a href='/order?{0}-{1}'>Order</a>"
    site.pages["/hits"] = lambda request: (
        200,
        {},
        "".join(row.format(k, request.path[6:]) for k in ("Black", "Green")),
    )
    site.pages["/order"] = private(
        lambda request: (
            f"""<form method=post action=/receipt><input type=hidden name=item value={request.path[7:]}>
        <p id=one><label>Amount <input name=amount></label>
        <button type=button onclick="one.hidden = true; two.hidden = false">Next</button>
        <p id=two hidden><label>Post <select name=post><option>Slow<option>Fast</select></label>
        <label><input type=checkbox name=gift>Gift</label><button>Finish</button></form>"""
        )
    )
    site.pages["/receipt"] = private(
        lambda r: (200, {"content-disposition": "attachment; filename=receipt.txt"}, r.body)
    )
    return site


def ref(request, text):
    seen = "\n".join(result.text for message in request.messages for result in message.results)
    return re.findall(re.escape(text) + r".*?\[ref=(\w+)\]", seen)[-1]


async def test_an_agent_logs_in_searches_orders_and_downloads_and_its_steps_can_be_repeated(make_user, shop, tmp_path):
    model = ScriptedModel(
        [
            call("browser_open", url=shop.url),
            lambda r: [
                call("browser_type", ref=ref(r, "User"), text="ada"),
                call("browser_type", ref=ref(r, "Password"), secret="pw", submit=True),
            ],
            lambda r: call("browser_type", ref=ref(r, "Search"), text="tea"),
            lambda r: call("browser_click", ref=ref(r, "Green tea")),
            lambda r: [call("browser_type", ref=ref(r, "Amount"), text="3"), call("browser_click", ref=ref(r, "Next"))],
            lambda r: call(
                "browser_fill",
                fields=[{"ref": ref(r, "Post"), "value": "Fast"}, {"ref": ref(r, "Gift"), "value": True}],
            ),
            lambda r: call("browser_click", ref=ref(r, "Finish")),
            "Ordered.",
        ]
    )
    toolset = make_user(secrets=SECRETS).toolset
    store = SQLiteStore(tmp_path / "runs.db")
    async with Agent(model, tools=[toolset], store=store, permissions=Permissions(mode="bypass")) as agent:
        result = await agent.run("Order green tea", session_id="order")
        results = [part for message in result.messages for part in message.results]
        assert not any(part.is_error for part in results)
        assert Path(results[-1].data["downloads"][0]).read_text() == "item=Green-tea&amount=3&post=Fast&gift=on"
        assert "pw (on 127.0.0.1)" in model.requests[0].instructions
        assert "hunter2" not in repr(model.requests)
        assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.glob("runs.db*") if file.is_file())

        steps = [step for part in results for step in part.data["steps"]]
        assert steps[4] == {"action": "click", "target": {"role": "link", "name": "Order", "within": "Green tea"}}
        async with toolset.session() as session:
            for step in json.loads(json.dumps(steps).replace("tea", "soap")):
                done = await session.perform(step)
        assert Path(done.data["downloads"][0]).read_text().startswith("item=Green-soap&amount=3")


async def test_clicking_asks_first_in_the_default_mode(make_user, site):
    site.pages["/"] = "<button>Buy</button>"
    model = ScriptedModel([call("browser_open", url=site.url), call("browser_click", ref="e1")])
    result = await Agent(model, tools=[make_user().toolset]).run("Buy it")
    assert result.status == "blocked" and len(result.pending) == 1 and len(model.requests) == 2


async def test_code_finds_elements_by_role_and_name_and_reads_tables(make_user, site):
    site.pages["/"] = """<table><caption>Stock</caption><tr><th colspan=2>Item
        <tr><td><a href=#>Tea</a><td>1 | 2</table>
        <button onclick="this.after('first')">Go</button><button onclick="this.after('second')">Go</button>"""
    async with make_user().toolset.session() as session:
        await session.open(site.url)
        assert session.url == f"{site.url}/"
        assert await session.tables() == [Table("Stock", [["Item", ""], ["Tea", "1 | 2"]])]
        with pytest.raises(ToolError, match="2 elements"):
            await session.click(Locator("button", "Go"))
        done = await session.click(Locator("button", "go", index=1))
        assert "second" in done.text and done.data["steps"][0]["target"]["index"] == 1
        typo = {"action": "mouse", "gesture": "hovr", "target": {"role": "link", "name": "Tea"}}
        for step in ({"action": "save_login"}, {"action": "click"}, {"action": "evaluate", "script": "1"}, typo):
            with pytest.raises(ToolError, match=r"not a browser action|not valid|not allowed|not a gesture"):
                await session.perform(step)
