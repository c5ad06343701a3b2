import asyncio
import itertools
from typing import Literal

import pytest
from pydantic import BaseModel

from agentx.components import ToolError, Usage, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Limits


async def echo(n: int) -> int:
    if n < 0:
        raise ToolError("Negative.")
    return n


def echoing(numbers, **options):
    script = itertools.chain((call("echo", n=n) for n in numbers), ["done"])
    return Agent(ScriptedModel(script, usage=Usage(input_tokens=10, cost=0.25)), tools=[echo], **options)


@pytest.mark.parametrize(
    ("limits", "name", "steps"),
    [
        (Limits(steps=3), "step_limit", 3),
        (Limits(tool_calls=2), "tool_call_limit", 3),
        (Limits(tokens=25), "token_limit", 3),
        (Limits(cost=0.5), "cost_limit", 2),
    ],
)
async def test_a_limit_names_itself_holds_across_resumes_and_can_be_raised(store, limits, name, steps):
    agent = echoing(range(6), limits=limits, store=store)
    for result in (await agent.run("go", session_id="s"), await agent.resume("s")):
        assert (result.status, result.blockers, result.steps) == ("blocked", (name,), steps)
    result = await agent.resume("s", limits=Limits(steps=None))
    assert (result.output, len(result.tool_results)) == ("done", 6)


async def test_the_step_limit_is_on_by_default():
    assert (await echoing(itertools.count()).run("go")).blockers == ("step_limit",)


async def test_the_time_limit_cuts_a_slow_model_but_ignores_waiting():
    async def hang(request):
        await asyncio.Event().wait()

    assert (await Agent(ScriptedModel([hang]), limits=Limits(seconds=0.05)).run("go")).blockers == ("time_limit",)

    async def slowly(pending):
        await asyncio.sleep(1.1)
        return True

    model = ScriptedModel([call("echo", n=1), "done"])
    result = await Agent(model, tools=[tool(echo, approval=True)], approver=slowly, limits=Limits(seconds=1)).run("go")
    assert result.output == "done"


async def test_a_money_limit_needs_a_price():
    with pytest.raises(InvalidArgument, match="needs a price"):
        Agent(ScriptedModel([]), limits=Limits(cost=1))
    with pytest.raises(InvalidArgument, match="steps"):
        Limits(steps=-1)


@pytest.mark.parametrize(
    ("numbers", "name", "steps"),
    [
        ([1] * 6, "repeated_calls", 4),
        ([1, 2] * 5, "alternating_calls", 8),
        ([-1, -2, -3, -4, -5, -6], "failing_tool", 5),
    ],
)
async def test_a_guard_names_itself_and_can_be_passed_or_turned_off(numbers, name, steps):
    agent = echoing(numbers)
    result = await agent.run("go")
    assert (result.blockers, result.steps) == ((name,), steps)
    assert (await agent.resume(result.session_id)).output == "done"
    assert (await echoing(numbers, limits=Limits(repeats=None, failures=None)).run("go")).output == "done"


async def test_progress_trips_no_guard():
    ticks = itertools.count()
    model = ScriptedModel([*[call("poll")] * 20, "done"])
    assert (await Agent(model, tools=[tool(lambda: next(ticks), name="poll")]).run("go")).output == "done"
    assert (await echoing([-1, -2, -3, -4, 5, -6, -7, -8, -9]).run("go")).output == "done"


class Order(BaseModel):
    item: str
    count: int = 1


async def test_a_typed_answer_is_repaired_alongside_tools():
    model = ScriptedModel([call("echo", n=2), '{"count": 2}', 'Here:\n```json\n{"item": "tea", "count": 2}\n```'])
    result = await Agent(model, tools=[echo], output=Order).run("go")
    assert result.output == Order(item="tea", count=2)
    assert "item: Field required" in model.requests[2].messages[-1].text
    assert model.requests[0].output_schema["required"] == ["item"]


async def test_repair_is_bounded():
    model = ScriptedModel(["no"] * 9)
    result = await Agent(model, output=Order, limits=Limits(repairs=1)).run("go")
    assert (result.blockers, len(model.requests)) == (("invalid_output",), 2)


@pytest.mark.parametrize(
    ("kind", "text", "value"), [(list[int], "[1]", [1]), (Literal["a", "b"], "b", "b"), (int, "3", 3)]
)
async def test_any_type_can_be_an_answer(kind, text, value):
    assert (await Agent(ScriptedModel([text]), output=kind).run("go")).output == value


async def test_a_typed_answer_streams_in_part():
    agent = Agent(ScriptedModel(['{"item": "green tea", "count": 2}']), output=Order)
    partial = [event.output async for event in agent.stream("go") if event.type == "partial_output"]
    assert Order(item="green") in partial and partial[-1] == Order(item="green tea", count=2)
