import asyncio
import itertools
from dataclasses import replace

import pytest

from agentx.components import ToolContext, Usage, output, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Compaction, Hook, Limits, Permissions, export_session, read_session, subagent
from agentx.runtime.testing import Divergence, compare, crash_test, record, replay

pytest_plugins = ["pytester"]
OFFLINE = ScriptedModel([])


@pytest.fixture
def sent():
    return []


@pytest.fixture
def shop(sent):
    @tool(access="read")
    async def price(item: str) -> str:
        """Look a price up."""
        return f"{item} costs 5"

    @tool(approval=True)
    async def refund(cents: int) -> str:
        sent.append(cents)
        return "refunded"

    model = ScriptedModel(
        [call("price", item="tea"), call("refund", cents=5), "done"], usage=Usage(input_tokens=9, cost=1)
    )
    return Agent(model, instructions="Be fair.\nBe brief.", tools=[price, refund])


@pytest.fixture
async def recording(shop, tmp_path):
    blocked = await shop.run("Refund my tea", session_id="s")
    async with shop.session("s") as session:
        await session.approve(blocked.pending[0].id, by="dana")
    await shop.resume("s")
    await export_session(shop.store, "s", tmp_path / "case.jsonl")
    return tmp_path / "case.jsonl"


async def replays(agent, **changes):
    recorded = await read_session(agent.store, "s")
    results = await replay(agent.replace(model=OFFLINE, **changes), recorded)
    async with agent.session("s") as session:
        assert results[-1].messages == session.messages
    return results


async def test_a_replay_calls_no_model_and_runs_only_the_tools_asked_for(shop, recording, sent):
    [result] = await replay(shop.replace(model=OFFLINE), recording)
    assert (result.output, result.usage.cost, sent) == ("done", 3, [5])
    await replay(shop.replace(model=OFFLINE), recording, run_tools=["ref*"])
    assert sent == [5, 5]


class Rename(Hook):
    def before_tool(self, context, call):
        return replace(call, arguments={"item": "coffee"})


def changes(shop):
    price, refund = shop.tools

    @tool(name="price", access="read")
    async def dearer(item: str) -> str:
        """Look a price up."""
        return f"{item} costs 6"

    return {
        "instructions": ({"instructions": "Be fair.\nBe kind."}, "-Be brief.\n+Be kind."),
        "tool schemas": ({"tools": [tool(price, description="Other."), refund]}, '+    "description": "Other."'),
        "arguments": ({"hooks": [Rename()]}, '+  "item": "coffee"'),
        "results": ({"tools": [dearer, refund]}, "-tea costs 5\n+tea costs 6"),
        "approvals": ({"tools": [price, tool(refund, approval=False)]}, "-refund needs approval"),
        "outcome": ({"limits": Limits(steps=1)}, "+blocked step_limit"),
    }


@pytest.mark.parametrize("kind", ["instructions", "tool schemas", "arguments", "results", "approvals", "outcome"])
async def test_the_first_divergence_is_a_diff(shop, recording, sent, kind):
    change, diff = changes(shop)[kind]
    with pytest.raises(Divergence) as caught:
        await replay(shop.replace(model=OFFLINE, **change), recording, run_tools=["price"])
    assert (caught.value.kind, sent) == (kind, [5]) and diff in str(caught.value)


async def test_new_permissions_diverge_and_instructions_can_be_ignored(shop, recording):
    for rules, kind in [({"ask": ["price"]}, "approvals"), ({"deny": ["price(tea)"]}, "results")]:
        with pytest.raises(Divergence, match=kind):
            await replay(shop.replace(permissions=Permissions(**rules)), recording)
    assert (await replay(shop.replace(instructions="Today is Monday."), recording, ignore=["instructions"]))[
        0
    ].output == "done"


async def test_steering_voided_approvals_aborts_and_raised_limits_replay(shop):
    async def steer(request):
        await session.send("and coffee")
        return call("price", item="a")

    async def interrupt(request):
        await session.send("no, milk", priority="now")
        await asyncio.Event().wait()

    async def at_the_end(request):
        await session.send("one more")
        return "first"

    async def abort(request):
        await session.abort()
        await asyncio.Event().wait()

    script = [steer, interrupt, at_the_end, "second", call("refund", cents=1), call("price", item="b"), abort]
    agent = shop.replace(
        model=ScriptedModel([*script, *(call("price", item=c) for c in "cdefg"), "last"]), limits=Limits(steps=4)
    )
    async with agent.session("s") as session:
        for text in ("one", "two", "never mind", "three"):
            await (await session.send(text)).result()
        await session.resume(limits=Limits(steps=9))
    assert [result.status for result in await replays(agent)] == ["completed", "blocked", "canceled", "completed"]


async def test_subagents_replay_with_their_approvals_and_diverge_by_name(shop, sent):
    async def slowly(request):
        await asyncio.sleep(0.05)
        return "late"

    def team(child, other):
        return [child.replace(name="clerk"), subagent(Agent(other, name="scout"), background=True), shop.tools[0]]

    script = [call("scout", task="look"), call("price", item="a"), "waiting", call("clerk", task="refund"), "all done"]
    boss = Agent(ScriptedModel(script), tools=team(shop, ScriptedModel([slowly])), approver=lambda _: True)
    assert (await boss.run("go", session_id="s")).output == "all done"
    [result] = await replays(boss, tools=team(shop.replace(model=OFFLINE), OFFLINE))
    assert (result.steps, sent) == (9, [5])
    with pytest.raises(Divergence, match=r"Step 1 of a subagent.*instructions"):
        await replays(boss, tools=team(shop.replace(instructions="Other."), OFFLINE))


async def test_compaction_tool_state_and_hooks_replay():
    class Mark(Hook):
        def after_tool(self, context, call, value):
            return output(value.text + "!")

    async def page(context: ToolContext, n: int) -> str:
        context.state["pages"] = n
        return (await context.generate(f"page {n}", ScriptedModel(["x" * 900]))).message.text

    pages = [["y" * 400, call("page", n=n)] for n in range(30)]
    agent = Agent(
        ScriptedModel([*pages, call("recall_result", call_id="call_1_1"), "done", "again"], context_window=3000),
        instructions=lambda context: f"Read {context.state_of('page').get('pages')}.",
        tools=[page],
        hooks=[Mark()],
        compaction=Compaction(model=ScriptedModel(itertools.repeat("notes"))),
    )
    async with agent.session("s") as session:
        await (await session.send("read")).text()
        await session.compact()
        await session.send("more")
    assert {entry.tier for entry in session.entries if entry.type == "compacted"} == {"preview", "summary"}
    assert (await replays(agent, compaction=Compaction(model=OFFLINE)))[0].compacted
    await replay(agent, await read_session(agent.store, "s"), run_tools=["page"])


async def test_recording_afresh_does_not_repeat_an_effect(shop, recording, sent):
    changed = shop.replace(instructions="New.", model=ScriptedModel([call("refund", cents=5), "anew"]))
    await record(changed, recording)
    assert ((await replay(changed, recording))[0].output, sent) == ("anew", [5])


def test_the_fixture_replays_and_one_flag_records(pytester):
    source = """
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent

def test_case(replay):
    assert replay(Agent(ScriptedModel({}), instructions="{}"), "cases/a.jsonl", "hi").output == "hello"
"""
    for script, instructions, flags, expected in [
        ([], "one", [], "*no recording*"),
        (["hello"], "one", ["--agentx-record"], "*1 passed*"),
        ([], "one", [], "*1 passed*"),
        ([], "three", [], "+three"),
    ]:
        pytester.makepyfile(source.format(script, instructions))
        pytester.runpytest("-p", "no:asyncio", *flags).stdout.fnmatch_lines([expected])


async def test_a_comparison_reuses_identical_calls(shop, recording, sent):
    other = ScriptedModel([call("refund", cents=5), "cheaper"], usage=Usage(input_tokens=1, cost=0.25))
    compared = await compare(shop.replace(model=other, instructions="Other."), "s", at=1)
    assert (compared.reused, compared.rerun.text, sent) == (1, "cheaper", [5])
    rows = [line.split() for line in str(compared).splitlines()]
    assert ["tokens", "27", "11"] in rows and ["cost", "$3.0000", "$1.5000"] in rows


async def test_a_comparison_has_no_new_effect_unless_asked(shop, recording, sent):
    unguarded = shop.replace(tools=[tool(shop.tools[1], approval=False)], permissions=Permissions(mode="bypass"))
    for agent, at, cents in [(unguarded, 0, 6), (shop, 2, 5)]:
        compared = await compare(agent.replace(model=ScriptedModel([call("refund", cents=cents)])), "s", at=at)
        assert (compared.rerun.blockers, sent) == (("approval",), [5])
    await compare(unguarded.replace(model=ScriptedModel([call("refund", cents=6), "ok"])), "s", run_tools=["refund"])
    assert sent == [5, 6]


@pytest.mark.parametrize(("declared", "keyed", "ok"), [(False, False, True), (True, True, True), (True, False, False)])
async def test_the_crash_test_catches_a_tool_wrongly_declared_idempotent(declared, keyed, ok):
    outbox = {}

    @tool(idempotent=declared)
    async def email(context: ToolContext, to: str) -> str:
        await asyncio.sleep(0.001)
        outbox[context.idempotency_key if keyed else len(outbox)] = to
        return "sent"

    child = Agent(ScriptedModel([call("email", to="c"), "ok"]), name="child", tools=[tool(email, approval=True)])
    model = ScriptedModel([[call("email", to="a"), call("email", to="b")], call("child", task="go"), "done"])
    agent = Agent(model, tools=[email, child], approver=lambda _: True)
    report = await crash_test(agent, "go", effects=lambda: sorted(outbox.values()), reset=outbox.clear)
    assert report.crashes > 20 and report.ok == ok, report
    assert ok or "ran email again: the effects became ['a', 'a', 'b'" in str(report)


async def test_the_crash_test_needs_no_observer_when_results_differ():
    numbers = itertools.count()
    agent = Agent(
        ScriptedModel([call("ticket"), "ok"]), tools=[tool(lambda: next(numbers), name="ticket", idempotent=True)]
    )
    assert "ticket is declared idempotent" in str(await crash_test(agent, "go"))


async def test_a_crash_test_keeps_parallel_forked_subagents_apart():
    sent = []

    async def send(to: str) -> None:
        sent.append(to)

    def clerk(request):
        last = request.messages[-1]
        return "sent" if last.results else call("send", to=last.text)

    child = subagent(Agent(ScriptedModel([clerk] * 4), name="clerk", tools=[send]), context="fork")
    agent = Agent(ScriptedModel([[call("clerk", task="ann"), call("clerk", task="bob")], "ok"]), tools=[child])
    report = await crash_test(agent, "go", effects=lambda: sorted(sent), reset=sent.clear)
    assert report.ok and sorted(sent) == ["ann", "bob"]
