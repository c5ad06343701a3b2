import asyncio
import itertools
import threading

import pytest

from agentx.components import (
    Image,
    Message,
    ModelUnavailable,
    Reply,
    Text,
    ToolCall,
    ToolContext,
    ToolError,
    Usage,
    output,
    parse_call,
    tool,
)
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument
from agentx.runtime import Agent, Permissions, RunIncomplete, SessionHandle

BYPASS = Permissions(mode="bypass")


async def add(a: int, b: int) -> int:
    """Add."""
    return a + b


def reply(*parts, finish="stop"):
    return Reply(Message("assistant", parts), finish=finish)


async def test_a_tool_loop_ends_in_an_answer_and_each_request_extends_the_last(store):
    model = ScriptedModel(
        [call("add", a=1, b=2), call("add", a=3, b=4), "seven"], usage=Usage(input_tokens=2, cost=0.5)
    )
    result = await Agent(model, instructions="Be exact.", tools=[add], store=store).run(["sum", Image(b"png")])
    assert (result.status, result.output, result.text, result.compacted) == ("completed", "seven", "seven", False)
    assert [item.arguments for item in result.tool_calls] == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    assert (result.usage.input_tokens, result.usage.cost, result.steps) == (6, 1.5, 3)
    for earlier, later in itertools.pairwise(model.requests):
        assert (later.instructions, later.tools) == ("Be exact.", earlier.tools)
        assert later.messages[: len(earlier.messages)] == earlier.messages
    async with SessionHandle(store, result.session_id) as stored:
        assert stored.messages == result.messages


async def test_calls_run_together_and_results_keep_call_order():
    second_done = asyncio.Event()

    async def slow() -> str:
        await second_done.wait()
        return "slow"

    async def quick() -> str:
        second_done.set()
        return "quick"

    result = await Agent(ScriptedModel([[call("slow"), call("quick")], "ok"]), tools=[slow, quick]).run("go")
    assert [item.text for item in result.tool_results] == ["slow", "quick"]


async def test_writes_run_alone_and_in_order():
    log = []

    async def work(name: str) -> None:
        log.append(f"+{name}")
        await asyncio.sleep(0.001)
        log.append(f"-{name}")

    tools = [tool(work, name=access, access=access) for access in ("read", "write", "execute")]
    calls = [call(name, name=str(n)) for n, name in enumerate(["read", "read", "write", "execute", "read"])]
    await Agent(ScriptedModel([calls, "ok"]), tools=tools, permissions=BYPASS).run("go")
    assert " ".join(log) == "+0 +1 -0 -1 +2 -2 +3 -3 +4 -4"


async def test_blocking_sync_tools_stall_neither_each_other_nor_the_loop():
    barrier = threading.Barrier(41, timeout=60)

    def block() -> None:
        barrier.wait()

    async def free() -> None:
        await asyncio.to_thread(barrier.wait)

    model = ScriptedModel([[*[call("block")] * 40, call("free")], "ok"])
    result = await Agent(model, tools=[block, free]).run("go")
    assert [item.is_error for item in result.tool_results] == [False] * 41


async def test_mistakes_and_failures_become_results_without_leaking(caplog):
    async def fail(how: str) -> object:
        if how == "unserialisable":
            return object()
        raise {"told": ToolError("No such order."), "bug": KeyError("sk-1"), "cancel": asyncio.CancelledError()}[how]

    calls = [call("fail", how=how) for how in ("told", "bug", "cancel", "unserialisable")]
    calls += [call("invented"), call("add", a="x"), parse_call("", "add", '{"a": ')]
    result = await Agent(ScriptedModel([calls, "ok"]), tools=[fail, add]).run("go")
    told, bug, _, _, invented, invalid, malformed = (item.text for item in result.tool_results)
    assert all(item.is_error for item in result.tool_results) and result.output == "ok"
    assert (told, bug) == ("No such order.", "fail failed with KeyError.") and "sk-1" in caplog.text
    assert "fail, add" in invented and "b: Field required" in invalid and "not a valid JSON" in malformed


async def test_a_timeout_is_an_error_for_a_read_and_an_unknown_outcome_otherwise(store):
    keys = []

    async def hang(context: ToolContext) -> str:
        keys.append(context.idempotency_key)
        await asyncio.sleep(60 if len(keys) < 3 else 0)
        return "sent"

    tools = [tool(hang, name="read", access="read", timeout=0.01), tool(hang, name="send", timeout=0.2)]
    agent = Agent(ScriptedModel([call("read"), call("send"), "ok"]), tools=tools, store=store)
    result = await agent.run("go", session_id="s")
    assert "timed out" in result.tool_results[0].text
    assert (await agent.resume("s")).blockers == result.blockers == ("unknown_outcome",)
    async with agent.session("s") as session:
        await session.retry(result.pending[0].id)
    assert (await agent.resume("s")).tool_results[1].text == "sent"
    assert keys[0] != keys[1] == keys[2]


async def test_a_direct_tool_ends_the_run_when_its_check_passes():
    @tool(direct=lambda result: result.data["sure"])
    async def look(sure: bool):
        return output("the answer", data={"sure": sure})

    agent = Agent(ScriptedModel([call("look", sure=False), call("look", sure=True)]), tools=[look])
    async with agent.stream("go") as response:
        assert [text async for text in response.text_stream()] == ["the answer"]
    result = await response.result()
    assert (result.output, result.tool_results[1].data) == ("the answer", {"sure": True})


async def test_a_failing_direct_tool_does_not_end_the_run():
    model = ScriptedModel([call("add", a=1), call("add", a=1, b=1)])
    assert (await Agent(model, tools=[tool(add, direct=True)]).run("go")).output == "2"


async def test_empty_and_repeated_call_ids_are_replaced_once(store):
    same = [ToolCall(name, "add", {"a": 1, "b": n}) for n, name in enumerate(["", "0", "0", "0"])]
    model = ScriptedModel([reply(*same[:3]), reply(same[3]), "ok"])
    result = await Agent(model, tools=[add], store=store).run("go")
    ids = [item.id for item in result.tool_calls]
    assert len(set(ids) - {""}) == 4 and ids == [item.call_id for item in result.tool_results]
    assert model.requests[2].messages == result.messages[:-1]


async def test_a_call_cut_by_the_output_limit_never_runs_and_a_cut_answer_is_not_completed():
    whole, cut = ToolCall("a", "add", {"a": 1, "b": 1}), ToolCall("b", "add", {"a": 1, "b": 2})
    model = ScriptedModel([reply(whole, cut, finish="length"), reply(Text("It is"), finish="length"), "2"])
    agent = Agent(model, tools=[add])
    result = await agent.run("go")
    assert result.tool_results[0].text == "2" and "cut off" in result.tool_results[1].text
    assert (result.status, result.blockers, result.text) == ("blocked", ("output_limit",), "It is")
    with pytest.raises(RunIncomplete):
        _ = result.output
    assert (await agent.resume(result.session_id)).output == "2"


async def test_lone_surrogates_never_break_the_store(store):
    async def odd(context: ToolContext):
        context.state["k\ud800"] = "\ud800"
        return output("a\ud800", data={"b": "\udc00"})

    agent = Agent(ScriptedModel([call("odd"), "ok"]), instructions="\ud800", tools=[odd], store=store)
    await agent.run("\udfff", session_id="s", metadata={"m": "\ud800"})
    async with agent.session("s") as session:
        assert session.messages[2].results[0].text == "a\ufffd"


@pytest.mark.parametrize("error", [ModelUnavailable("Down."), KeyError("sk-1")])
async def test_a_failure_carries_the_partial_result_and_can_be_resumed(store, error):
    agent = Agent(ScriptedModel([call("add", a=1, b=1), error, "2"]), tools=[add], store=store)
    with pytest.raises(AgentXError) as caught:
        await agent.run("go")
    partial = caught.value.result
    assert (partial.status, len(partial.tool_results)) == ("failed", 1) and "sk-1" not in str(caught.value)
    assert (await agent.resume(partial.session_id)).output == "2"


async def test_a_tools_context_has_deps_state_progress_and_recorded_model_calls(store):
    async def count(context: ToolContext[str]) -> str:
        idea = await context.generate("think")
        await context.ask("sure?")
        context.state["n"] = context.state.get("n", 0) + 1
        context.progress("halfway")
        return f"{context.deps} {context.metadata['tenant']} {context.state['n']} {idea.message.text}"

    model = ScriptedModel([call("count"), "idea", "ok", call("count"), "second", "ok"])
    agent = Agent(model, tools=[count], store=store)
    blocked = await agent.run("go", session_id="s", deps="first", metadata={"tenant": "t"})
    async with agent.session("s") as session:
        await session.answer(blocked.pending[0].id, "yes")
    result = await agent.resume("s", deps="again")
    assert (result.tool_results[0].text, result.steps) == ("again t 1 idea", 3)
    events = [e async for e in agent.replace(approver=lambda _: "yes").stream("more", session_id="s", deps="d")]
    assert events[-1].result.tool_results[0].text == "d t 2 second"
    assert [event.text for event in events if event.type == "progress"] == ["halfway"]


async def test_instructions_hold_for_a_run_and_volatile_text_goes_last():
    clock = itertools.count()
    model = ScriptedModel([call("add", a=1, b=1), "2"])
    agent = Agent(
        model, tools=[add], instructions=lambda c: f"{c.deps} {next(clock)}", live=lambda c: f"t={next(clock)}"
    )
    result = await agent.run("go", deps="For Ada")
    first, second = model.requests
    assert first.instructions == second.instructions == "For Ada 0"
    assert [message.text for message in first.messages] == ["go", "t=1"]
    assert [message.text for message in second.messages] == ["go", "", "", "t=2"]
    assert len(result.messages) == 4


def test_mistakes_in_an_agent_show_at_once():
    model = ScriptedModel([])
    for make, message in [
        (lambda: Agent("openai:gpt"), "needs a Model"),
        (lambda: Agent(model, tools=[add, tool(add)]), "Two tools"),
        (lambda: Agent(model, tools=add), "takes a list"),
        (lambda: Agent(model, tools=["add"]), "not str"),
        (lambda: Agent(model, output=threading.Thread), "JSON Schema"),
        (lambda: Agent(model, handoffs=[Agent(model)]), "own name"),
        (lambda: Agent(model).stream("  "), "blank"),
        (lambda: Agent(model).session(""), "session id"),
        (lambda: Agent(model).session(metadata={"db": object()}), "deps="),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            make()


async def test_data_that_cannot_be_stored_does_not_hide_that_the_call_ran():
    send = tool(lambda: output("sent", data=object()), name="send")
    result = await Agent(ScriptedModel([call("send"), "ok"]), tools=[send]).run("go")
    assert result.tool_results[0].text.startswith("The call ran")
