import asyncio
import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentx.components import Message, ToolGroup, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument, RunRequest
from agentx.runtime import Agent, RunIncomplete, SessionNotFound


def parrot(request):
    return f"{len(request.messages)} {request.messages[-1].text}"


def chatty(**options):
    return Agent(ScriptedModel([parrot] * 100), **options)


async def test_a_response_runs_unread_and_every_reader_sees_all_of_it(store):
    heard = []
    async with chatty(store=store).session() as session:
        response = await session.send("a b")
        response.on("text_delta", lambda event: 1 / 0).on("text_delta", lambda event: heard.append(event.text))
    for _ in range(2):
        assert [text async for text in response.text_stream()] == heard == ["1", " a", " b"]
    kinds = [event.type async for event in response.events()]
    assert kinds == ["applied", "configured", *["text_delta"] * 3, "replied", "stopped", "finished"]


async def test_text_stream_raises_when_the_run_blocks():
    agent = Agent(ScriptedModel([call("risky")]), tools=[tool(lambda: 0, name="risky", approval=True)])
    with pytest.raises(RunIncomplete, match="approval"):
        async with agent.stream("go") as response:
            async for _ in response.text_stream():
                pass


async def test_leaving_by_an_exception_cancels_the_work_and_raises_it_plainly(store):
    agent = Agent(ScriptedModel(["word " * 999], delay=1), store=store)
    with pytest.raises(KeyError):
        async with agent.session() as session:
            response = await session.send("go")
            await anext(response.text_stream())
            raise KeyError
    assert (await response.result()).status == "canceled"
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_key_returns_the_finished_run_or_resumes_the_unfinished(store):
    agent = Agent(ScriptedModel([OSError(), "first", "second"]), store=store)
    with pytest.raises(AgentXError):
        await agent.run("go", key="k")
    first = await agent.run("go", key="k")
    await agent.run("next", session_id=first.session_id)
    again = await agent.run("go", key="k")
    assert (again.output, again.run_id, len(again.messages)) == ("first", first.run_id, 2)
    with pytest.raises(InvalidArgument, match="different input"):
        await agent.run("other", key="k")


async def test_a_session_belongs_to_its_owner(store):
    agent = chatty(store=store)
    await agent.run("mine", session_id="s", owner="a")
    for owner in ("b", None):
        with pytest.raises(SessionNotFound):
            await agent.run("theirs", session_id="s", owner=owner)
        assert await store.sessions(owner=owner) == []
    assert (await agent.run("more", session_id="s", owner="a")).output == "3 more"


async def test_resuming_what_does_not_exist_creates_nothing(store):
    with pytest.raises(SessionNotFound):
        await chatty(store=store).resume("typo")
    assert await store.sessions() == []


async def test_imported_calls_never_execute(store):
    ran = []
    made = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    history = [{"role": "user", "content": "pay"}, {"role": "assistant", "tool_calls": [made, made]}]
    agent = chatty(tools=[tool(lambda: ran.append(1), name="pay")], store=store)
    result = await agent.run("well?", history=history, session_id="s")
    assert (result.output, ran, result.tool_calls) == ("4 well?", [], [])
    assert len({item.call_id for item in result.messages[2].results}) == 2
    assert (await agent.run("and?", history=result.messages)).output == "6 and?"
    with pytest.raises(InvalidArgument, match="has begun"):
        await agent.run("x", history=[Message.user("other")], session_id="s")


async def test_a_fork_starts_from_any_step_and_leaves_its_source_alone(store):
    model = ScriptedModel([call("f"), "first", *[parrot] * 9])
    agent = Agent(model, tools=[tool(lambda: 1, name="f")], store=store)
    await agent.run("one", session_id="s", metadata={"k": 1})
    await agent.run("two", session_id="s")
    async with agent.session("s") as session:
        forks = [await session.fork(at=at) for at in (0, 1, 2, None)]
        with pytest.raises(InvalidArgument, match="3 steps"):
            await session.fork(at=4)
    assert [(await agent.resume(fork)).output for fork in forks] == ["1 one", "3 ", "first", "5 two"]
    assert (await agent.run("three", session_id=forks[2])).output == "5 three"
    assert (await store.info(forks[0])).metadata == {"k": 1}
    assert len((await agent.resume("s")).messages) == 6


async def test_a_change_of_agent_is_journaled_and_keeps_the_conversation(store):
    other = ScriptedModel([parrot] * 2)
    async with chatty(store=store).session() as session:
        await (await session.send("one")).text()
        session.agent = session.agent.replace(model=other, instructions="New.")
        await (await session.send("two")).text()
        await (await session.send("three")).text()
    assert [entry.instructions for entry in session.entries if entry.type == "configured"] == ["", "New."]
    assert [len(request.messages) for request in other.requests] == [3, 5]


async def test_an_unnamed_session_is_freed_with_its_result_and_a_named_one_stays():
    agent = chatty()
    await agent.run("named", session_id="s")
    reopened = await agent.run("one")
    await agent.run("two", session_id=reopened.session_id)
    result = await agent.run("unnamed")
    kept, freed = {"s", reopened.session_id}, result.session_id
    gc.collect()
    assert len(await agent.store.sessions()) == 3
    del result, reopened
    await asyncio.sleep(0)
    assert {info.id for info in await agent.store.sessions()} == kept
    with pytest.raises(SessionNotFound, match="freed"):
        await agent.run("late", session_id=freed)


async def test_toolsets_are_released_and_closed():
    log = []

    class Held(ToolGroup):
        async def release(self, session_id):
            log.append(session_id)

        async def aclose(self):
            log.append("closed")

    async with chatty(tools=[Held([])]) as agent:
        await agent.run("go", session_id="named")
        result = await agent.run("go")
    assert log == [result.session_id, "closed"]


async def test_run_sync_works_from_threads_and_inside_a_running_loop(store):
    agent = chatty(store=store)
    assert [agent.run_sync(text, session_id="s").output for text in "ab"] == ["1 a", "3 b"]
    with ThreadPoolExecutor(8) as pool:
        assert [result.output for result in pool.map(agent.run_sync, "abcdefgh")] == [f"1 {c}" for c in "abcdefgh"]
    assert sum(thread.name == "agentx-loop" for thread in threading.enumerate()) == 1


def test_a_script_that_closes_nothing_exits_silently_and_loads_no_subpackage(tmp_path):
    script = """
import asyncio, sys
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent, SQLiteStore
agent = Agent(ScriptedModel(["a", "b", "c"]), store=SQLiteStore("runs.db"))
print(asyncio.run(agent.run("1")).output, asyncio.run(agent.run("2")).output, agent.run_sync("3").output)
names = "workflow objective scheduler sources http testing".split()
print([name for name in names if f"agentx.runtime.{name}" in sys.modules])
"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("a b c\n[]\n", "")


async def test_an_agent_works_behind_the_core_client():
    entered = asyncio.Event()

    async def hang(request):
        entered.set()
        await asyncio.Event().wait()

    client = Agent(ScriptedModel([parrot, parrot, hang])).client()
    first = await client.run(RunRequest("a"))
    gc.collect()
    assert (await client.run(RunRequest("b", first.session_id))).reply == "3 b"
    running = asyncio.create_task(client.run(RunRequest("c")))
    await entered.wait()
    await client.shutdown()
    assert (await running).status == "canceled"


async def test_a_finished_run_frees_its_session_and_deps_without_the_cycle_collector():
    class Connection:
        pass

    async def look(n: int) -> int:
        return n

    child = Agent(ScriptedModel(["seen"]), name="child")
    script = [call("look", n=0), [call("look", n=1), call("child", task="see")], "done"]
    agent, deps = Agent(ScriptedModel(script), tools=[look, child]), Connection()
    held = weakref.ref(deps)
    gc.disable()
    try:
        assert (await agent.run("go", deps=deps)).output == "done"
        del deps
        await asyncio.sleep(0)
        assert (await agent.store.sessions(), held()) == ([], None)
    finally:
        gc.enable()


async def test_a_session_is_free_at_once_after_breaking_out_of_its_stream(store):
    agent = Agent(ScriptedModel(["word " * 999, "again"], delay=0.05), store=store)
    async for event in agent.stream("go", session_id="s"):
        if event.type == "text_delta":
            break
    assert (await agent.run("more", session_id="s")).output == "again"
