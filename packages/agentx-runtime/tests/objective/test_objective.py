import asyncio
import itertools
import subprocess
import sys

import pytest

from agentx.components import AuthenticationFailed, ToolContext, ToolError, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument
from agentx.runtime import Agent, Limits, Permissions, SessionHandle
from agentx.runtime.objective import Evidence, Objective, Strategy


@pytest.fixture
def project(tmp_path):
    """A tool that writes the code, and criteria that run its tests."""
    (tmp_path / "adder.py").write_text("def add(a, b): return 0")
    (tmp_path / "check.py").write_text("from adder import add\nassert add(2, 3) == 5, f'got {add(2, 3)}'")

    @tool(access="write")
    def write(code: str):
        (tmp_path / "adder.py").write_text(f"def add(a, b): return {code}")

    def tests_pass():
        done = subprocess.run([sys.executable, "-B", "check.py"], cwd=tmp_path, capture_output=True, text=True)
        return Evidence(done.returncode == 0, done.stderr)

    return write, {"the tests pass": tests_pass}


def is_right(output):
    assert output == "right", f"{output} is wrong"
    return True


RIGHT = {"right": is_right}


def saying(name, text, **options):
    return Strategy(name, lambda: text, **options)


async def test_it_fails_once_uses_the_failure_and_succeeds(store, project):
    write, criteria = project

    def second(request):
        return call("write", code="a + b" if "AssertionError: got 6" in request.messages[0].text else "0")

    model = ScriptedModel([call("write", code="a * b"), "Fixed.", second, "Now fixed."])
    agent = Agent(model, tools=[write], permissions=Permissions("accept-edits"))
    result = await Objective("Make these tests pass", criteria=criteria, strategies=agent, store=store).run("adder.py")
    assert (result.outcome, result.output, result.steps) == ("satisfied", "Now fixed.", 4)
    assert [attempt.satisfied for attempt in result.attempts] == [False, True]
    assert result.evidence == {"the tests pass": Evidence(True)}
    assert model.requests[0].messages[0].text.startswith("Make these tests pass\n\nadder.py")


async def test_a_claim_of_success_is_not_evidence(store, project):
    agent = Agent(ScriptedModel(itertools.repeat("All tests pass!")))
    result = await Objective("Make these tests pass", criteria=project[1], strategies=agent, store=store).run()
    assert (result.status, result.outcome, len(result.attempts)) == ("blocked", "stalled", 3)
    assert "got 0" in result.evidence["the tests pass"].detail
    with pytest.raises(AgentXError, match="stalled"):
        result.output  # noqa: B018


async def test_a_stalled_strategy_gives_way_to_the_next():
    def broken():
        raise ToolError("No disk.")

    strategies = [saying("a", "wrong"), Strategy("b", broken), saying("c", "right")]
    result = await Objective("Go", criteria=RIGHT, strategies=strategies, patience=2).run()
    assert [attempt.strategy for attempt in result.attempts] == list("aabbc")
    assert (result.attempts[2].error, result.output) == ("No disk.", "right")


async def test_the_host_may_choose():
    strategies = [saying("a", "wrong"), saying("b", "right")]
    objective = Objective("Go", criteria=RIGHT, strategies=strategies, choose=lambda left, tried: left[len(tried)])
    assert [attempt.strategy for attempt in (await objective.run()).attempts] == ["a", "b"]


async def test_a_spent_budget_can_be_raised(store):
    def count(attempts, input, context: ToolContext):
        return len(attempts) + input + context.deps

    def enough(output, input):
        return Evidence(output == input + 3, f"at {output}")

    objective = Objective("Count", criteria={"enough": enough}, strategies=count, attempts=2, store=store)
    result = await objective.run(10, session_id="s", deps=0)
    assert (result.outcome, result.blockers, len(result.attempts)) == ("out_of_budget", ("attempt_limit",), 2)
    result = await objective.replace(attempts=9).resume("s", deps=0)
    assert [attempt.output for attempt in result.attempts] == [10, 11, 12, 13]


async def test_limits_count_across_attempts():
    agent = Agent(ScriptedModel(["a", "b", "right"]))
    objective = Objective("Go", criteria=RIGHT, strategies=agent, limits=Limits(steps=2))
    result = await objective.run(session_id="s")
    assert (result.outcome, result.blockers) == ("out_of_budget", ("step_limit",))
    assert len((await objective.resume("s", limits=Limits())).attempts) == 3


async def test_a_strategy_passes_policy_and_approval(store):
    strategies = [saying("rash", "right"), saying("bold", "right", approval=True), saying("mild", "right")]
    rules = Permissions(deny=["rash"], ask=["mild"])
    objective = Objective("Go", criteria=RIGHT, strategies=strategies, permissions=rules, attempts=1, store=store)
    for name, verb in (("bold", "deny"), ("mild", "approve")):
        result = await objective.run(session_id="s")
        assert (result.outcome, result.pending[0].tool) == ("blocked", name)
        async with SessionHandle(store, "s") as session:
            await getattr(session, verb)(result.pending[0].id)
    result = await objective.resume("s")
    assert [attempt.refused for attempt in result.attempts] == [True, True, False]
    assert result.outcome == "satisfied"
    assert (await objective.replace(strategies=strategies[:1]).run()).blockers == ("refused",)


async def test_a_handler_that_is_cut_off_has_an_unknown_outcome():
    async def hang():
        await asyncio.Event().wait()

    result = await Objective("Go", criteria=RIGHT, strategies=[Strategy("hang", hang, timeout=0.01)]).run()
    assert result.blockers == ("unknown_outcome",)


@pytest.mark.parametrize("value", ["FAILED", 1, None, Evidence(1)])
async def test_nothing_passes_for_being_truthy(value):
    with pytest.raises(AgentXError, match="attempt-1/check failed: A check must return"):
        await Objective("Go", criteria={"check": lambda: value}, strategies=lambda: "done").run()


async def test_a_broken_model_or_check_fails_the_run_and_costs_no_attempt():
    agent = Agent(ScriptedModel([AuthenticationFailed("Bad key."), "right"]))
    objective = Objective("Go", criteria={"right": lambda: 1 / 0}, strategies=agent)
    with pytest.raises(AgentXError, match="Bad key"):
        await objective.run(session_id="s")
    with pytest.raises(AgentXError, match="ZeroDivisionError"):
        await objective.resume("s")
    assert len((await objective.replace(criteria=RIGHT).resume("s")).attempts) == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"criteria": {}},
        {"criteria": {"a": lambda x: x}},
        {"strategies": []},
        {"strategies": lambda x: x},
        {"attempts": 0},
    ],
)
def test_a_mistake_shows_when_it_is_made(wrong):
    with pytest.raises(InvalidArgument):
        Objective("Go", **{"criteria": RIGHT, "strategies": lambda: 1, **wrong})
