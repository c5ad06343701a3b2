import asyncio
import json

import pytest

from agentx.components import Message, Reasoning, Reply, Text, TextDelta, ToolCall, ToolContext, Usage, output, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Hook, SQLiteStore, subagent


def numbers(events):
    return [event["number"] for event in events if event["number"]]


async def test_a_disconnect_leaves_the_run_going_and_a_reconnect_misses_nothing(host, gate, store):
    client = await host([call("gate"), "all done"], tools=[gate], store=store)
    session = await client.session()
    waiting = asyncio.create_task(client.post(session + "/messages", content="go", wait=True))
    before = await client.until(session, "tool_started")
    waiting.cancel()
    gate.opened.set()
    after = await client.until(session, "stopped", before[-1]["number"])
    assert after[-1]["text"] == "all done"
    assert numbers(before + after) == list(range(1, (await client.get(session))[1]["head"] + 1))


async def test_a_reconnect_gets_the_text_so_far_after_a_reset(host):
    more = asyncio.Event()

    class Halting(ScriptedModel):
        async def respond(self, request, emit):
            emit(TextDelta("half\n\ndata: x\u2028"))
            await more.wait()
            emit(TextDelta("way"))
            return Reply(Message.assistant("halfway"), Usage())

    client = await host(Halting([]))
    session = await client.session()
    async with client.stream(session) as until:  # open before there is anything to read
        await client.post(session + "/messages", content="go")
        seen = await until("text_delta")
    async with client.stream(session, numbers(seen)[-1]) as until:
        again = await until("text_delta")
        more.set()
        again += await until("replied")
    assert [event.get("text", event["type"]) for event in again] == ["reset", "half\n\ndata: x\u2028", "way", "replied"]


async def test_a_stream_follows_a_run_on_another_host(host, gate, tmp_path):
    one = await host([call("gate"), "done"], tools=[gate], store=SQLiteStore(tmp_path / "runs.db"))
    other = await host([], store=SQLiteStore(tmp_path / "runs.db"))
    session = await one.session()
    await one.post(session + "/messages", content="go")
    await gate.reached.wait()
    async with other.stream(session) as until:
        await other.post(session + "/messages", content="also")
        gate.opened.set()
        assert (await until("stopped"))[-1]["text"] == "done"
    assert one.app.agent.model.requests[-1].messages[-1].text == "also"


async def test_watching_a_fork_does_not_start_it(host):
    client = await host(["one"])
    session = await client.session()
    await client.run(session)
    fork = "/sessions/" + (await client.post(session + "/fork", at=0))[1]["id"]
    head = (await client.until(fork, "forked"))[-1]["number"]
    assert (await client.get(fork))[1]["head"] == head


@pytest.mark.parametrize("last", ["-1", "1", "x", "9" * 5000])
async def test_an_impossible_last_event_id_is_refused(host, last):
    client = await host([])
    assert (await client.ask("GET", await client.session() + "/events", headers={"Last-Event-ID": last}))[0] == 400


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("detail", [None, "reasoning", "tool_results", "host_data", "instructions", "provider_state"])
async def test_each_detail_is_hidden_unless_exposed(host, detail, nested):
    @tool
    async def look(context: ToolContext, key: str = ""):
        context.state["kept"] = "SECRET_host_data"
        await context.generate("think")
        return output("SECRET_tool_results", data="SECRET_host_data")

    class Inject(Hook):
        def user_input(self, context, content):
            return [*content, "SECRET_host_data"]

        def before_tool(self, context, call):
            return ToolCall(call.id, call.name, {"key": "SECRET_host_data"}) if call.name == "look" else None

    opaque = {"signature": "SECRET_provider_state"}
    parts = (Reasoning("SECRET_reasoning", opaque), Text("so", opaque), ToolCall("c", "look", {}, opaque=opaque))
    script = [Reply(Message("assistant", parts, "SECRET_provider_state"), Usage()), "SECRET_tool_results", "visible"]
    fields = {
        "tools": [look],
        "hooks": [Inject()],
        "instructions": "SECRET_instructions",
        "live": lambda context: "SECRET_host_data",
    }
    if nested:
        child = subagent(Agent(ScriptedModel(script), name="child", **fields))
        script, fields = [call("child", task="look"), "done"], {"tools": [child]}
    client = await host(script, {"expose": [detail] if detail else []}, **fields)
    session = await client.session()
    async with client.stream(session) as until:
        run = await client.run(session)
        events = await until("stopped")
    text = json.dumps([events, run, await client.get(session)])
    assert {part.split('"')[0] for part in text.split("SECRET_")[1:]} == ({detail} if detail else set())
    assert "visible" in text and "gold" not in text
    assert nested == any(event["type"] == "nested" for event in events)


async def test_streams_are_bounded_and_a_closed_one_frees_its_place(host):
    client = await host([], {"max_streams": 2, "max_per_owner": 1})
    session, bobs = await client.session(), await client.session("bob")
    async with client.stream(session):
        async with client.open("GET", session + "/events") as refused:
            assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        async with client.open("GET", bobs + "/events", "bob") as response:
            assert response.status == 200
    while True:
        async with client.open("GET", session + "/events") as response:
            if response.status == 200:
                break


async def test_a_reader_that_does_not_read_is_dropped_and_holds_up_nothing(host):
    client = await host(["x" * 2**24], {"max_streams": 1, "client_timeout": 0.1}, compaction=None)
    session = await client.session()
    async with client.open("GET", session + "/events"):
        await client.post(session + "/messages", content="go")
        while True:
            async with client.open("GET", session + "/events?follow=false") as response:
                if response.status == 200:
                    break
            await asyncio.sleep(0.02)
    assert (await client.get("/sessions"))[1]["sessions"][0]["status"] == "completed"


async def test_an_idle_stream_is_kept_alive_and_a_replay_ends(host):
    client = await host(["hi"], {"keepalive": 0.01})
    session = await client.session()
    async with client.open("GET", session + "/events") as response:
        await response.content.readuntil(b"\n:\n\n")
    await client.run(session)
    async with client.open("GET", session + "/events?follow=false&after=1") as response:
        text = await response.text()
    assert text.startswith("id: 2\n") and '"stopped"' in text
