import asyncio
import itertools
import subprocess
import sys
from dataclasses import dataclass

import pytest

from agentx.components import RateLimited, ToolContext, ToolError, ToolGroup, Usage, output, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument
from agentx.runtime import Agent, Hook, Limits, Permissions, SessionHandle, Stop
from agentx.runtime.workflow import (
    Call,
    Collect,
    Delegate,
    Edge,
    Evaluate,
    Flow,
    Generate,
    InvalidWorkflow,
    Judge,
    Map,
    Parallel,
    Subflow,
    Wait,
    Workflow,
    execute,
)


async def echo(value):
    return value


def give(value, **options):
    return Call(echo, {"value": value}, **options)


async def refuse():
    raise ToolError("No stock.")


def test_importing_the_runtime_loads_neither_subpackage():
    code = "import sys, agentx.runtime; print([m for m in sys.modules if 'workflow' in m or 'objective' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("value", ["123", 123, "", None, False, 0, [], {"a": [1.5, "null"]}, "${input}", "Done."])
async def test_values_keep_their_type_and_are_never_read_as_bindings(store, value):
    workflow = Workflow({"a": give("${input.v}"), "b": give("${a}")}, store=store)
    result = await workflow.run({"v": value})
    assert (result.output, type(result.output)) == (value, type(value))
    assert result.outputs == {"a": value, "b": value}


def test_bindings_inside_text_are_written_out():
    workflow = Workflow({"a": give("${input.n.1} of ${input.n}${input.gone?} $${x}")})
    assert workflow.run_sync({"n": [1, 2]}).output == "2 of [1,2] ${x}"


async def test_a_missing_field_fails_the_node_by_name():
    with pytest.raises(AgentXError, match=r"a failed: \$\{input.nmae\} has no value"):
        await Workflow({"a": give("${input.nmae}")}).run({"name": "x"})


@pytest.mark.parametrize(("total", "expected"), [(500, {"big": "B"}), (5, {"small": "S"})])
async def test_the_first_edge_that_fits_is_followed_and_collect_joins(total, expected):
    join = Collect({"big": "${big}", "small": "${small}"})
    large = {"all": [{"value": "${a}", "gt": 100}, {"not": {"value": "${a}", "in": [101]}}]}
    workflow = Workflow(
        {"a": give("${input}"), "big": give("B"), "small": give("S"), "join": join},
        [Edge("a", "big", when=large), Edge("a", "small"), Edge("big", "join"), Edge("small", "join")],
    )
    assert (await workflow.run(total)).output == expected


async def test_a_condition_never_quietly_compares_text_with_a_number():
    workflow = Workflow({"a": give("5"), "b": give(1)}, [Edge("a", "b", when={"value": "${a}", "equals": 5})])
    with pytest.raises(AgentXError, match="cannot compare str with int"):
        await workflow.run()


async def test_a_failure_edge_gets_the_error():
    workflow = Workflow({"buy": Call(refuse), "tell": give("${error}")}, [Edge("buy", "tell", on="failure")])
    assert (await workflow.run()).output == {"node": "buy", "message": "No stock."}


async def test_a_loop_shares_state_and_stops_at_its_bound(store):
    def more(n: int):
        return n + 1

    nodes = {"add": Call(more, {"n": "${state.n}"}, save="n")}
    loop = Edge("add", "add", when=lambda values: values["add"] < values["input"], max=3)
    workflow = Workflow(nodes, [loop], state={"n": 0}, store=store)
    assert (await workflow.run(3)).outputs == {"add": 1, "add#2": 2, "add#3": 3}
    with pytest.raises(AgentXError, match="reached its bound, max=3"):
        await workflow.run(99)
    going_on = workflow.replace(nodes={**nodes, "end": give("${add}!")}, edges=[loop, Edge("add", "end", on="limit")])
    assert (await going_on.run(99)).output == "4!"


async def test_retries_keep_the_idempotency_key():
    keys = []

    async def flaky(context: ToolContext):
        keys.append(context.idempotency_key)
        if len(keys) < 3:
            raise ToolError("Not yet.")
        return context.deps

    assert (await Workflow({"a": Call(flaky, retries=2, backoff=0)}).run(deps="ok")).output == "ok"
    assert len(keys) == 3 and len(set(keys)) == 1
    keys.clear()
    with pytest.raises(AgentXError, match="Not yet"):
        await Workflow({"a": Call(flaky, retries=1, backoff=0)}).run()
    assert len(keys) == 2


async def test_resuming_a_failure_tries_only_what_failed(store):
    seen, broken = [], {2, 3}

    async def work(n: int):
        seen.append(n)
        if n in broken:
            raise RuntimeError("secret")
        return n

    workflow = Workflow({"all": Map([1, 2, 3, 4], Call(work, {"n": "${item}"}))}, store=store)
    with pytest.raises(AgentXError, match=r"all\[1\]/each failed: work failed with RuntimeError. \(1 more") as caught:
        await workflow.run(session_id="s")
    assert str(caught.value.__cause__) == "secret" and caught.value.result.status == "failed"
    broken.clear()
    assert (await workflow.resume("s")).output == [1, 2, 3, 4]
    assert sorted(seen) == [1, 2, 2, 3, 3, 4]


async def test_retrying_a_subflow_keeps_its_finished_nodes():
    seen = []

    async def step(name: str):
        seen.append(name)
        if seen == ["a", "b"]:
            raise ToolError("Once.")
        return name

    inner = Workflow({"a": Call(step, {"name": "a"}), "b": Call(step, {"name": "${input}"})})
    assert (await Workflow({"sub": Subflow(inner, "b", retries=1, backoff=0)}).run()).output == "b"
    assert seen == ["a", "b", "b"]


class Withhold(Hook):
    def after_tool(self, context, call, output):
        return Stop("Look first.")


@pytest.mark.parametrize("hooks", [[], [Withhold()]])
async def test_an_effect_whose_result_is_unusable_is_not_repeated(hooks):
    sent = []

    async def send():
        sent.append(1)
        return "fine" if hooks else object()

    workflow = Workflow({"a": Call(send, retries=2, backoff=0)}, hooks=hooks)
    for _ in range(2):
        with pytest.raises(AgentXError, match="The call ran, but"):
            await workflow.run(key="k")
    assert sent == [1]


async def test_a_map_keeps_its_order_and_its_bound():
    running, peak, full = 0, 0, asyncio.Event()

    async def work(n: int):
        nonlocal running, peak
        running += 1
        peak = max(peak, running)
        if running == 3:
            full.set()
        await full.wait()
        for _ in range(10 - n):
            await asyncio.sleep(0)
        running -= 1
        return n

    each = Flow({"w": Call(work, {"n": "${item}"})}, output=["${index}", "${w}"])
    workflow = Workflow({"all": Map("${input}", each, concurrency=3)})
    assert (await workflow.run(list(range(10)))).output == [[n, n] for n in range(10)]
    assert peak == 3
    assert (await workflow.run([])).output == []


async def test_parallel_branches_meet_and_their_saves_are_merged():
    meeting = asyncio.Barrier(2)

    async def meet(value):
        await meeting.wait()
        return value

    branches = {"l": Call(meet, {"value": 1}, save="x"), "r": Flow({"m": Call(meet, {"value": 2}, save="y")})}
    workflow = Workflow({"both": Parallel(branches)}, output=["${both}", "${state.x}", "${state.y}"], state={"x": 0})
    assert (await workflow.run()).output == [{"l": 1, "r": 2}, 1, 2]


@dataclass
class Rating:
    stars: int


async def test_models_and_agents_give_typed_values_and_count_toward_usage():
    model = ScriptedModel(["oops", '{"stars": 4}'], usage=Usage(input_tokens=5))
    agent = Agent(ScriptedModel(['{"stars": 5}'], usage=Usage(input_tokens=7)), output=Rating)
    nodes = {
        "rate": Generate("Rate ${input}", instructions="Be fair.", output=Rating, retries=1, backoff=0),
        "again": Delegate(agent, "Beat ${rate.stars}"),
    }
    result = await Workflow(nodes, model=model).run("tea")
    assert (result.output, result.usage.input_tokens, result.steps) == ({"stars": 5}, 17, 3)
    assert (model.requests[0].messages[0].text, model.requests[0].instructions) == ("Rate tea", "Be fair.")
    assert agent.model.requests[0].messages[0].text == "Beat 4"


async def test_a_model_error_says_whether_to_retry():
    with pytest.raises(AgentXError, match="Slow down") as caught:
        await Workflow({"a": Generate("Hi", model=ScriptedModel([RateLimited("Slow down.")]))}).run()
    assert caught.value.retryable


async def test_an_evaluation_sends_its_findings_round_the_loop():
    writer = ScriptedModel(["hi", "Hello there"])
    judge = ScriptedModel(['{"reason": "Too curt.", "passed": false}', '{"reason": "", "passed": true}'])
    checks = {"greets": {"contains": "Hello"}, "long": lambda value: len(value) > 5, "kind": Judge("Kind?", judge)}
    workflow = Workflow(
        {"draft": Generate("Write. ${error.message?}", model=writer), "check": Evaluate("${draft}", checks)},
        [Edge("draft", "check"), Edge("check", "draft", on="failure", max=2)],
    )
    assert (await workflow.run()).output == "Hello there"
    assert writer.requests[1].messages[0].text.endswith("- greets\n- long\n- kind: Too curt.")


@pytest.mark.parametrize(
    ("limits", "name"), [(Limits(steps=2), "step_limit"), (Limits(tool_calls=2), "tool_call_limit")]
)
async def test_a_limit_blocks_the_run_until_it_is_raised(store, limits, name):
    workflow = Workflow({"all": Map([1, 2, 3, 4], Generate("Hi"))}, model=ScriptedModel("abcd"), store=store)
    result = await workflow.replace(limits=limits).run(session_id="s")
    assert (result.blockers, result.steps) == ((name,), 2)
    assert sorted((await workflow.resume("s", limits=Limits())).output) == list("abcd")


async def test_tools_are_found_by_name_and_pass_the_permissions():
    @tool(access="write")
    def store_it(text: str):
        return output("Stored.", data={"bytes": len(text)})

    class Late(ToolGroup):
        async def tools(self, context):
            return self.members

    workflow = Workflow({"a": Call("store_it", {"text": "abc"})}, tools=[Late([store_it])])
    assert (await workflow.run()).blockers == ("approval",)
    assert (await workflow.replace(permissions=Permissions("accept-edits")).run()).output == {"bytes": 3}
    with pytest.raises(AgentXError, match="Not allowed"):
        await workflow.replace(permissions=Permissions("plan")).run()
    with pytest.raises(InvalidWorkflow, match="Did you mean 'store_it'"):
        await workflow.replace(nodes={"a": Call("store_if")}).run()


async def test_a_session_holds_one_run_of_one_workflow(store):
    seen = []
    workflow = Workflow({"a": Call(lambda: seen.append(1))}, store=store)
    first = await workflow.run({"a": 1, "b": 2}, session_id="s", owner="ann", metadata={"m": 1})
    assert (await workflow.run({"b": 2, "a": 1}, session_id="s", owner="ann")).run_id == first.run_id
    assert seen == [1] and (await store.sessions(owner="ann"))[0].metadata == {"m": 1}
    agent = Agent(ScriptedModel([call("x")]), store=store)
    for attempt, message in [
        (workflow.run(2, session_id="s", owner="ann"), "other input"),
        (workflow.replace(name="other").resume("s", owner="ann"), "belongs to workflow 'main'"),
        (workflow.resume("s", owner="bob"), "no session"),
        (workflow.run(object()), "must be JSON"),
        (agent.resume("s", owner="ann"), "belongs to a workflow"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            await attempt
    async with SessionHandle(store, "s", owner="ann") as session:
        with pytest.raises(InvalidArgument, match="takes no input"):
            await session.post("Hello")


async def test_the_host_may_replace_the_validator_executor_and_ids():
    async def executor(tool, arguments, context):
        return [await execute(tool, arguments, context), context.idempotency_key]

    numbers = map("id-{}".format, itertools.count())
    nodes, edges = {"a": give(1), "spare": give(2)}, [Edge("a", "a", on="failure", max=1)]
    result = await Workflow(nodes, edges, validator=lambda _: [], executor=executor, ids=lambda: next(numbers)).run()
    assert (result.session_id, result.output) == ("id-0", [1, "id-1"])


@pytest.mark.parametrize("then", [{}, {"nap": Wait(10**6)}])
async def test_a_result_is_saved_while_another_branch_still_runs(store, then):
    async def watch():
        async with SessionHandle(store, "s") as session:
            async for _, entry in session.follow():
                if entry.type == "tool_finished":
                    break
            return entry.result.call_id

    workflow = Workflow({"both": Parallel({"quick": Flow({"a": give(1), **then}), "slow": Call(watch)})}, store=store)
    assert (await workflow.run(session_id="s")).outputs["both/slow"] == "both/quick/a"
