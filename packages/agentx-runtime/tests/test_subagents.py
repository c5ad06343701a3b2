import asyncio

import pytest

from agentx.components import ToolContext, Usage, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Deny, Hook, Limits, Permissions, subagent


@pytest.fixture
def written():
    return []


@pytest.fixture
def write(written):
    @tool(access="write")
    async def write(text: str) -> str:
        written.append(text)
        return "written"

    return write


def helper(script, **options):
    return Agent(ScriptedModel(script, usage=Usage(input_tokens=10)), name="helper", **options)


def boss(child, *script, **options):
    return Agent(ScriptedModel([call("helper", task="do it"), *script]), tools=[child], **options)


async def test_a_child_has_a_clean_context_and_returns_only_its_conclusion(store):
    async def whose(context: ToolContext[str]) -> str:
        return context.deps

    child = helper([call("whose"), "the conclusion"], tools=[whose])
    events = [event async for event in boss(child, "done", store=store).stream("secret", deps="mine", session_id="s")]
    result = events[-1].result
    assert [item.text for item in result.tool_results] == ["the conclusion"]
    assert [message.text for message in child.model.requests[0].messages] == ["do it"]
    assert child.model.requests[1].messages[-1].results[0].text == "mine"
    assert (result.steps, result.usage.input_tokens) == (4, 20)
    nested = [event.event for event in events if event.type == "nested"]
    assert "".join(event.text for event in nested if event.type == "text_delta") == "the conclusion"
    assert len(await store.sessions(parent="s")) == 1
    await store.delete("s")
    assert await store.sessions(parent="s") == []


async def test_a_forked_child_sees_the_conversation():
    child = helper(["ok"])
    await boss(subagent(child, context="fork"), "done").run("the background")
    assert [message.text for message in child.model.requests[0].messages] == ["the background", "do it"]


async def test_children_run_in_parallel():
    barrier = asyncio.Barrier(2)

    async def meet(request):
        await barrier.wait()
        return request.messages[0].text

    model = ScriptedModel([[call("helper", task="a"), call("helper", task="b")], "done"])
    result = await Agent(model, tools=[helper([meet, meet])]).run("go")
    assert [item.text for item in result.tool_results] == ["a", "b"]


async def test_a_childs_approval_surfaces_at_the_root_and_resumes_in_the_child(store, write, written):
    lax = {"permissions": Permissions(mode="bypass"), "approver": lambda pending: True}
    result = await boss(helper([call("write", text="x")], tools=[write], **lax), store=store).run("go", session_id="s")
    assert ([item.tool for item in result.pending], written) == (["write"], [])
    restarted = Agent(ScriptedModel(["done"]), tools=[helper(["wrote it"], tools=[write])], store=store)
    async with restarted.session("s") as session:
        await session.approve(result.pending[0].id)
    result = await restarted.resume("s")
    assert (result.output, result.tool_results[0].text, written) == ("done", "wrote it", ["x"])


async def test_the_roots_approver_serves_a_child(write, written):
    child = helper([call("write", text="x"), call("write", text="y"), "ok"], tools=[write])
    result = await boss(child, "done", approver=lambda pending: pending.arguments["text"] == "y").run("go")
    assert (result.output, written) == ("done", ["y"])


class NoWriting(Hook):
    def before_tool(self, context, call):
        return Deny("no") if call.name == "write" else None


@pytest.mark.parametrize(
    "limit",
    [
        {"permissions": Permissions(mode="plan")},
        {"permissions": Permissions(deny=["write(x)"])},
        {"hooks": [NoWriting()]},
    ],
)
async def test_a_child_cannot_exceed_its_parent(write, written, limit):
    child = helper([call("write", text="x"), "refused"], tools=[write], permissions=Permissions(mode="bypass"))
    assert (await boss(child, "done", **limit).run("go")).output == "done"
    assert written == []


async def test_a_child_without_permissions_has_its_parents(write, written):
    child = helper([call("write", text="x"), "ok"], tools=[write])
    await boss(child, "done", permissions=Permissions(mode="accept-edits")).run("go")
    assert written == ["x"]


async def test_the_budget_is_shared_and_a_resume_continues_in_the_child(store):
    async def count(n: int) -> int:
        return n

    child = helper([*(call("count", n=n) for n in range(4)), "counted"], tools=[count])
    agent = boss(child, "done", store=store, limits=Limits(steps=3))
    result = await agent.run("go", session_id="s")
    assert (result.blockers, result.steps) == (("step_limit",), 3)
    result = await agent.resume("s", limits=Limits(steps=10))
    assert (result.output, result.steps) == ("done", 7)


async def test_depth_is_bounded():
    inner = helper(["never"])
    middle = boss(inner, "alone", name="helper")
    await boss(middle, "done", limits=Limits(depth=1)).run("go")
    assert inner.model.requests == []
    assert "nested as deeply" in middle.model.requests[1].messages[-1].results[0].text


async def test_abort_cancels_the_child(store):
    entered, cancelled = asyncio.Event(), asyncio.Event()

    async def hang() -> str:
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    agent = boss(helper([call("hang")], tools=[hang]), store=store)
    async with agent.session("s") as session:
        response = await session.send("go")
        await entered.wait()
        await session.abort()
    assert (await response.result()).status == "canceled" and cancelled.is_set()
    assert (await agent.resume("s")).blockers == ("unknown_outcome",)


async def test_urgent_input_lets_a_childs_effect_finish(store):
    entered, go_on, done = asyncio.Event(), asyncio.Event(), []

    async def effect() -> str:
        entered.set()
        await go_on.wait()
        done.append(1)

    async with boss(helper([call("effect")], tools=[effect]), "changed course", store=store).session() as session:
        response = await session.send("go")
        await entered.wait()
        await session.send("stop that", priority="now")
        await asyncio.sleep(0.02)
        go_on.set()
        assert await response.text() == "changed course"
    assert done == [1]


async def test_a_background_child_reports_in_a_later_message(store):
    parent_went_on = asyncio.Event()

    async def slowly(request):
        await parent_went_on.wait()
        return "found it"

    def meanwhile(request):
        parent_went_on.set()
        return "waiting"

    agent = boss(subagent(helper([slowly]), background=True), meanwhile, "all done", store=store)
    assert (await agent.run("go")).output == "all done"
    assert "found it" in agent.model.requests[2].messages[-1].text


async def test_a_background_childs_approval_blocks_the_run_until_decided(store, write, written):
    child = helper([call("write", text="x"), "wrote"], tools=[write])
    agent = boss(subagent(child, background=True), "waiting", "all done", store=store)
    result = await agent.run("go", session_id="s")
    assert result.blockers == ("approval",)
    async with agent.session("s") as session:
        await session.approve(result.pending[0].id)
    assert (await agent.resume("s")).output == "all done"
    assert written == ["x"]


async def test_a_handoff_stays_in_charge_across_turns_and_can_hand_back(store):
    def team(front, billing):
        target = Agent(ScriptedModel(billing), name="billing", instructions="You do billing.")
        return Agent(ScriptedModel(front), name="front", handoffs=[target], store=store)

    first = team([call("transfer_to_billing")], ["billing here"])
    assert (await first.run("invoice?", session_id="s")).output == "billing here"
    assert first.handoffs[0].model.requests[0].instructions == "You do billing."
    assert (await team([], ["still billing"]).run("and?", session_id="s")).output == "still billing"
    assert (await team(["front"], [call("transfer_to_front")]).run("other", session_id="s")).output == "front"
