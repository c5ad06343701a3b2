import asyncio

import pytest

from agentx.components import tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import Canceled
from agentx.runtime import Agent, QueueFull, SessionBusy, SessionHandle


class Gate:
    """A tool or reply that waits until the test lets it go."""

    def __init__(self):
        self.entered, self.opened, self.finished = asyncio.Event(), asyncio.Event(), 0

    async def work(self) -> str:
        self.entered.set()
        await self.opened.wait()
        self.finished += 1
        return "worked"

    async def reply(self, request):
        return await self.work()


def said(request):
    return [message.text for message in request.messages if message.role == "user"]


async def test_next_joins_the_run_at_a_safe_point(store):
    gate, model = Gate(), ScriptedModel([call("work"), "both"])
    async with Agent(model, tools=[gate.work], store=store).session() as session:
        first = await session.send("one")
        await gate.entered.wait()
        second = await session.send("two")
        gate.opened.set()
        assert (await first.result()).run_id == (await second.result()).run_id
        assert [text async for text in second.text_stream()] == ["both"]
    assert [message.role for message in model.requests[1].messages] == ["user", "assistant", "tool", "user"]


async def test_input_during_the_last_reply_is_still_answered(store):
    gate = Gate()
    async with Agent(ScriptedModel([gate.reply, "again"]), store=store).session() as session:
        first = await session.send("one")
        await gate.entered.wait()
        await session.send("two")
        gate.opened.set()
        assert "".join([text async for text in first.text_stream()]) == "worked\n\nagain"


async def test_now_interrupts_the_model_and_resets_its_text(store):
    model = ScriptedModel(["word " * 10_000, "short"], delay=0.01)
    async with Agent(model, store=store).session() as session:
        response = await session.send("one")
        await anext(response.text_stream())
        await session.send("two", priority="now")
        assert await response.text() == "short"
        assert "reset" in [event.type async for event in response.events()]
        assert "".join([text async for text in response.text_stream()]).endswith("word\n\nshort")
    assert [message.text for message in model.requests[1].messages] == ["one", "two"]


async def test_now_cancels_reads_but_lets_effects_finish(store):
    read, effect = Gate(), Gate()
    tools = [tool(read.work, name="read", access="read"), tool(effect.work, name="effect")]
    agent = Agent(ScriptedModel([[call("read"), call("effect")], "ok"]), tools=tools, store=store)
    async with agent.session() as session:
        response = await session.send("one")
        await effect.entered.wait()
        await session.send("two", priority="now")
        await asyncio.sleep(0.02)
        effect.opened.set()
        results = (await response.result()).tool_results
    assert (read.finished, effect.finished) == (0, 1)
    assert "Interrupted" in results[0].text and results[1].text == "worked"


async def test_later_gets_a_run_of_its_own_and_can_be_withdrawn(store):
    gate = Gate()
    model = ScriptedModel([gate.reply, "second"])
    async with Agent(model, store=store).session() as session:
        first = await session.send("one")
        await gate.entered.wait()
        dropped = await session.send("forget", priority="later")
        kept = await session.send("two", priority="later")
        assert await session.withdraw(dropped.id)
        gate.opened.set()
        assert (await first.text(), await kept.text()) == ("worked", "second")
        assert not await session.withdraw(kept.id)
        with pytest.raises(Canceled):
            await dropped.result()
    assert said(model.requests[1]) == ["one", "two"]


async def test_the_queue_is_bounded(store):
    gate = Gate()
    with pytest.raises(QueueFull):
        async with Agent(ScriptedModel([gate.reply]), store=store).session() as session:
            await session.send("first")
            await gate.entered.wait()
            for number in range(101):
                await session.send(f"input {number}", priority="later")
    assert len(session.queue) == 100


async def test_abort_leaves_an_unknown_outcome_and_a_usable_session(store):
    gate, model = Gate(), ScriptedModel([call("work"), "noted"])
    async with Agent(model, tools=[gate.work], store=store).session() as session:
        response = await session.send("one")
        await gate.entered.wait()
        await session.abort()
        result = await response.result()
        assert (result.status, [item.kind for item in result.pending]) == ("canceled", ["unknown_outcome"])
        assert await (await session.send("two")).text() == "noted"
    assert "Outcome unknown" in model.requests[1].messages[2].results[0].text


async def test_cancelling_the_caller_leaves_the_journal_consistent(store):
    gate = Gate()
    agent = Agent(ScriptedModel([call("work"), "done"]), tools=[gate.work], store=store)
    running = asyncio.create_task(agent.run("go", session_id="s"))
    await gate.entered.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    result = await agent.resume("s")
    assert result.blockers == ("unknown_outcome",)
    async with agent.session("s") as session:
        await session.settle(result.pending[0].id, "it worked")
    assert (await agent.resume("s")).tool_results[0].text == "it worked"


@pytest.mark.parametrize("ticks", range(40))
async def test_cancellation_at_any_moment_frees_the_session(store, ticks):
    agent = Agent(ScriptedModel(["a", "b", "c"]), store=store)
    running = asyncio.create_task(agent.run("go", session_id="s"))
    for _ in range(ticks):
        await asyncio.sleep(0)
    running.cancel()
    await asyncio.wait([running])
    assert (await agent.run("again", session_id="s")).status == "completed"


async def test_a_second_opener_is_refused_but_can_send_and_follow(store):
    gate, model = Gate(), ScriptedModel([call("work"), "for both"])
    agent = Agent(model, tools=[gate.work], store=store)
    running = asyncio.create_task(agent.run("one", session_id="s"))
    await gate.entered.wait()
    with pytest.raises(SessionBusy):
        await agent.run("refused", session_id="s")
    with pytest.raises(SessionBusy):
        await agent.resume("s")
    async with agent.session("s") as other:
        response = await other.send("two")
        gate.opened.set()
        assert [text async for text in response.text_stream()] == ["for both"]
    assert (await running).output == "for both"
    assert said(model.requests[1]) == ["one", "two"]


async def test_a_reconnecting_reader_gets_missed_entries_and_the_text_so_far(store):
    async with Agent(ScriptedModel(["a b c d e"], delay=0.01), store=store).session() as session:
        stream = (await session.send("go")).text_stream()
        await anext(stream), await anext(stream)
        seen = []
        async for number, event in session.follow(after=1):
            seen.append((number, event))
            if event.type == "stopped":
                break
    assert [number for number, _ in seen if number] == list(range(2, len(session.entries) + 1))
    assert "".join(event.text for _, event in seen if event.type == "text_delta") == "a b c d e"


async def test_abort_works_from_another_handle(store):
    gate = Gate()
    running = asyncio.create_task(Agent(ScriptedModel([gate.reply]), store=store).run("go", session_id="s"))
    await gate.entered.wait()
    async with SessionHandle(store, "s") as session:
        await session.abort()
    assert (await running).status == "canceled"


async def test_pausing_lets_an_effect_finish_and_leaves_the_run_to_its_next_owner(store):
    gate, model = Gate(), ScriptedModel([call("work"), "done"])
    agent = Agent(model, tools=[gate.work], store=store)
    async with agent.session("s") as session:
        response = await session.send("go")
        await gate.entered.wait()
        asyncio.get_running_loop().call_later(0.02, gate.opened.set)
        await session.pause()
        with pytest.raises(Canceled, match="paused"):
            await response.result()
        assert (session.status, len(model.requests)) == ("running", 1)
    assert ((await agent.resume("s")).output, gate.finished) == ("done", 1)
