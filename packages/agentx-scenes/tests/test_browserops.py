import asyncio
import json
import re
from pathlib import Path

import pytest

from agentx.browser import Secret, browser
from agentx.cli import main
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Permissions, SQLiteStore
from agentx.scenes.browserops import Expectation, Flow, browserops

pytestmark = pytest.mark.needs("chromium")
SECRETS = {"password": Secret("demo-pass", "127.0.0.1")}


def test_the_sample_flow_runs_from_the_command_line(samples, site, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("AGENTX_SECRET_PASSWORD", "demo-pass")
    options = f"--values site={site}/shop --values boxes=007 --allow-host 127.0.0.1 --secret password@127.0.0.1"
    code = main(
        [
            "scene",
            "run",
            "browserops",
            str(samples / "order.yaml"),
            *options.split(),
            "--output",
            str(tmp_path),
            "--json",
        ]
    )
    printed = capsys.readouterr()
    result = json.loads(printed.out)["output"]
    assert (code, result["tables"]) == (0, {"orders": [["Tea", "Boxes", "Delivery"], ["Sencha", "007", "express"]]})
    assert "Oolong" in Path(result["downloads"][0]).read_text() and "demo-pass" not in printed.out + printed.err


@pytest.mark.parametrize("fault", ["step", "outcome"])
async def test_a_failed_flow_says_where_and_leaves_a_screenshot(site, tmp_path, fault):
    steps = [{"action": "open", "url": f"{site}/shop/"}]
    steps += [{"action": "wait", "text": "Welcome", "seconds": 0.1}] if fault == "step" else []
    flow = {"steps": steps, "expect": {"url": "/account"}}
    scene = browserops(output=tmp_path, allow_hosts=["127.0.0.1"], patience=0.2)
    outcome = await scene.run("run", {"flow": flow})
    await scene.aclose()
    assert outcome.failures["outcome"].startswith("Step 2 (wait)" if fault == "step" else "The outcome failed")
    assert (
        outcome.evidence[-1].source == outcome.output.screenshot
        and Path(outcome.output.screenshot).stat().st_size > 1000
    )


async def test_an_agents_session_is_saved_by_role_and_name_and_rerun_with_other_values(site, tmp_path):
    def on(name, tool, **arguments):
        def reply(request):
            seen = "".join(result.text for message in request.messages for result in message.results)
            return call(tool, ref=re.findall(rf'"{name}".*?\[ref=(\w+)\]', seen)[-1], **arguments)

        return reply

    script = [
        call("browser_open", url=f"{site}/shop/"),
        call("browser_click", ref="e999"),
        on("Password", "browser_type", secret="password", submit=True),
        on("Boxes", "browser_type", text="3"),
        on("Place order", "browser_click"),
        "Ordered.",
    ]
    tools, store = [browser(allow_hosts=["127.0.0.1"], secrets=SECRETS)], SQLiteStore(tmp_path / "runs.db")
    async with Agent(ScriptedModel(script), tools=tools, permissions=Permissions(mode="bypass"), store=store) as agent:
        result = await agent.run("Order three boxes", session_id="s")
    flow = Flow.from_messages(result.messages, expect=Expectation(text="Ordered 3 boxes"), values={"boxes": "3"})
    saving = ["scene", "save-flow", "s", f"{tmp_path}/flow.yaml", "--expect", "Ordered 3 boxes", "--values", "boxes=3"]
    assert await asyncio.to_thread(main, [*saving, "--store", f"{tmp_path}/runs.db"]) == 0
    saved = (tmp_path / "flow.yaml").read_text()
    assert Flow.load(tmp_path / "flow.yaml") == flow and "name: Place order" in saved
    assert "ref" not in saved and "demo-pass" not in saved

    scene = browserops(tmp_path, output=tmp_path, allow_hosts=["127.0.0.1"], secrets=SECRETS)
    outcome = await scene.run("run", {"flow": "flow.yaml", "values": {"boxes": "${boxes} 12"}})
    await scene.aclose()
    assert outcome.ok and outcome.evidence[-1].quote == "Ordered ${boxes} 12 boxes"


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("steps: [{action: open, url: x}]", {}, "expect: Field required"),
        ("steps: [{action: evaluate}]\nexpect: {text: x}", {}, "steps.0.*one of"),
        ("steps: [{action: click}]\nexpect: {text: x}", {}, "click needs target"),
        ("steps: [{action: open, url: '${site}'}]\nexpect: {text: x}", {}, "needs the value 'site'"),
        ("steps: [{action: open, url: x}]\nexpect: {text: x}", {"sight": "y"}, "no value 'sight'"),
        ("steps: [", {}, "line 1"),
        ("steps: [{action: open, url: x}]\nexpect: {text: x, text: y}", {}, "'text' is given twice"),
        ("steps: [&a {action: open, url: x}, *a]\nexpect: {text: x}", {}, "aliases"),
    ],
)
async def test_a_mistake_is_found_before_anything_runs(tmp_path, text, values, message):
    (tmp_path / "flow.yaml").write_text(text, "utf-8-sig")
    with pytest.raises(InvalidArgument, match=message):
        await browserops(tmp_path).run("run", {"flow": "flow.yaml", "values": values})


def test_a_json_flow_is_typed_as_written_and_loses_no_key(tmp_path):
    path, step = tmp_path / "FLOW.JSON", '{"action": "fill", "target": {"role": "textbox"}, "value": %s}'
    path.write_text(f'{{"steps": [{step % 1}, {step % "1.10"}], "expect": {{"text": "x"}}}}', "utf-16")
    Flow.load(path).save(path)
    assert [step.value for step in Flow.load(path).steps] == ["1", "1.10"]
    path.write_text('{"steps": [], "steps": []}')
    with pytest.raises(InvalidArgument, match="'steps' is given twice"):
        Flow.load(path)


def test_a_value_in_a_query_stays_one_value():
    flow = Flow(steps=[{"action": "open", "url": "${site}/?q=${q}"}], expect={"text": "$${q}"})
    filled = flow.filled({"site": "http://a", "q": "x&admin=1"})
    assert (filled.steps[0].url, filled.expect.text) == ("http://a/?q=x%26admin%3D1", "${q}")
