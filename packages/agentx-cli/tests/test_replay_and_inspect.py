import asyncio
import itertools
import os
import sys
from functools import partial

import pytest
from playwright.sync_api import expect, sync_playwright

from agentx.cli import main
from agentx.components import Image, Usage, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Approve, Compaction, SQLiteStore

APP = """
from agentx.components import tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent

@tool(access="read")
def stock(item: str) -> int:
    return {count}

agent = Agent(ScriptedModel([call("stock", item="tea"), "There are {count}."]), tools=[stock])
"""
GREETER = """
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent

ada, bob = "Ada", "Bob"
agent = Agent(ScriptedModel([]), instructions=lambda run: f"Greet {run.deps}.")
"""
HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!--"


def test_a_failing_run_becomes_a_regression_test(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    for name, count in (("buggy_shop", -1), ("fixed_shop", 3)):
        (tmp_path / f"{name}.py").write_text(APP.format(count=count))
    scope = {}
    exec(APP.format(count=-1), scope)
    scope["agent"].replace(store=SQLiteStore("runs.db")).run_sync("How much tea?", session_id="bad")

    def agentx(line):
        for name in ("buggy_shop", "fixed_shop"):
            sys.modules.pop(name, None)
        return main(line.split()), capsys.readouterr().out

    assert agentx("sessions export bad case.jsonl --store runs.db")[0] == 0
    assert agentx("replay buggy_shop:agent case.jsonl --run-tool stock")[0] == 0
    code, diff = agentx("replay fixed_shop:agent case.jsonl --run-tool stock")
    assert code == 1 and "--1\n+3" in diff
    assert "There are -1.  There are 3." in agentx("replay fixed_shop:agent case.jsonl --from 0")[1]
    assert agentx("replay fixed_shop:agent case.jsonl --record") == (0, "Recorded: 2 steps, completed.\nThere are 3.\n")
    assert agentx("replay fixed_shop:agent case.jsonl --run-tool stock")[0] == 0
    assert agentx("replay buggy_shop:agent case.jsonl --run-tool stock")[0] == 1
    assert agentx("inspect case.jsonl") == (0, "bad.html\n")
    assert agentx("inspect missing --store runs.db")[0] == 1


def test_a_replay_takes_other_instructions_dependencies_and_models(configured, cli, llm, project, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.delitem(sys.modules, "greeter", raising=False)
    (project / "greeter.py").write_text(GREETER)
    Agent(ScriptedModel(["Hi."]), instructions="Greet Ada.", store=SQLiteStore("runs.db")).run_sync(
        "Go", session_id="s"
    )
    cli("sessions", "export", "s", "case.jsonl", "--store", "runs.db")
    replay = partial(cli, "replay", "greeter:agent", "case.jsonl")
    assert (replay("--deps", "greeter:ada").code, replay("--deps", "greeter:bob").code) == (0, 1)
    assert (replay("--ignore", "instructions").code, replay("--instructions", "Greet Ada.").code) == (0, 0)
    assert "calls no model" in replay("--model", "small").err
    llm.replies += ["Hello."]
    assert replay("--record", "--model", "small").out.endswith("Hello.\n")


async def eventful(store):
    @tool(access="read")
    async def page(n: int):
        return [f"page {n} {HOSTILE}".ljust(900, "x"), *([Image(b"<svg/>", "image/svg+xml")] if n == 0 else [])]

    child = Agent(ScriptedModel(["the needle"], usage=Usage(cost=0)), name="scout")
    script = [call("scout", task="look"), call("pay"), *(call("page", n=n) for n in range(12)), HOSTILE]
    agent = Agent(
        ScriptedModel(script, context_window=3000, usage=Usage(output_tokens=5, cost=0.01)),
        instructions=f"Rules {HOSTILE}",
        tools=[child, page, tool(lambda: "paid", name="pay", approval=True)],
        approver=lambda _: Approve(by="dana"),
        compaction=Compaction(model=ScriptedModel(itertools.repeat("notes"), usage=Usage(cost=0))),
        store=store,
    )
    await agent.run(HOSTILE, session_id="s")


@pytest.mark.needs("chromium")
def test_the_page_shows_a_session_as_text_without_a_network(tmp_path, program):
    asyncio.run(eventful(SQLiteStore(tmp_path / "runs.db")))
    file = tmp_path / "page.html"
    assert main(["inspect", "s", "--store", str(tmp_path / "runs.db"), "-o", str(file)]) == 0
    assert os.stat(file).st_mode & 0o077 == 0
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program("chromium")) as browser:
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(file.as_uri())
        assert page.title() == HOSTILE
        kinds = set(page.locator(".kind").all_text_contents())
        assert kinds >= {"input", "model", "tool", "subagent", "approval", "compaction", "completed"}
        assert "approve by dana" in page.inner_text("main") and "$0.1500" in page.inner_text(".figures")
        assert page.locator("polyline").count() == 3

        page.get_by_text("step 15", exact=True).last.click()
        page.get_by_text("What the model saw").click()
        for text in (f"Rules {HOSTILE}", "Shortened", "page 11"):
            expect(page.locator(".request")).to_contain_text(text)

        page.get_by_label("Search").fill("NEEDLE")
        expect(page.locator(".kind")).to_have_text(["subagent"])
        page.locator(".kind").click()
        expect(page.locator(".body .kind")).to_have_text(["input", "config", "model", "completed"])

        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
        assert (requests, errors, page.title(), page.locator("img").count()) == ([file.as_uri()], [], HOSTILE, 0)
