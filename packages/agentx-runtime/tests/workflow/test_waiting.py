import asyncio
import time

import pytest

from agentx.components import ToolError, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError
from agentx.runtime import Agent, SessionBusy, SessionHandle, SessionInfo
from agentx.runtime.journal.entries import Decided
from agentx.runtime.workflow import Approval, Ask, Call, Clock, Delegate, Edge, Flow, Map, Parallel, Wait, Workflow


class Still(Clock):
    """Moves only when told to, or when slept on."""

    def __init__(self):
        self.time, self.slept = 1000.0, []

    def now(self):
        return self.time

    async def sleep(self, seconds):
        self.slept.append(seconds)
        self.time += seconds


class Mail:
    def __init__(self):
        self.sent, self.began = 0, asyncio.Event()

    async def send(self):
        """Hangs the first time."""
        self.sent += 1
        self.began.set()
        if self.sent == 1:
            await asyncio.Event().wait()
        return {"id": 2}


async def echo(value):
    return value


def give(value):
    return Call(echo, {"value": value})


async def decide(workflow, result, verb, *arguments, **options):
    async with SessionHandle(workflow.store, result.session_id) as session:
        await getattr(session, verb)(result.pending[0].id, *arguments, **options)
    return await workflow.resume(result.session_id)


async def test_an_approval_blocks_and_gives_what_was_approved(store):
    workflow = Workflow({"ok": Approval("Pay ${input}?", {"cents": "${input}", "to": "ann"})}, store=store)
    result = await workflow.run(5)
    assert (result.blockers, result.pending[0].arguments["message"]) == (("approval",), "Pay 5?")
    assert [info.id for info in await store.sessions(status="blocked")] == [result.session_id]
    assert (await workflow.resume(result.session_id)).pending == result.pending
    done = await decide(workflow, result, "approve", arguments={"cents": 3}, by="bo")
    assert done.output == {"cents": 3, "to": "ann", "by": "bo"}


async def test_a_denial_is_final(store):
    workflow = Workflow({"ok": Approval("Pay?", retries=2, backoff=0), "pay": give(1)}, store=store)
    result = await workflow.run()
    with pytest.raises(AgentXError, match="Too much"):
        await decide(workflow, result, "deny", "Too much.")
    with pytest.raises(AgentXError, match="Too much"):
        await workflow.resume(result.session_id)


async def test_a_question_is_asked_until_the_answer_is_a_choice(store):
    workflow = Workflow({"size": Ask("Size?", ["S", "L"])}, store=store)
    result = await decide(workflow, await workflow.run(), "answer", "huge")
    assert result.pending[0].question == "Size? (S, L)"
    assert (await decide(workflow, result, "answer", " l")).output == "L"


async def test_an_approver_decides_in_the_process():
    nodes = {"ok": Approval("Go?"), "who": Ask("Who?")}
    workflow = Workflow(nodes, approver=lambda pending: True if pending.kind == "approval" else "ann")
    assert (await workflow.run()).output == "ann"


async def test_an_agents_approval_surfaces_at_the_root(store):
    agent = Agent(ScriptedModel([call("echo", value=1), "Paid."]), tools=[tool(echo, approval=True)])
    workflow = Workflow({"clerk": Delegate(agent, "Pay")}, store=store)
    result = await workflow.run()
    assert (result.pending[0].tool, result.pending[0].via) == ("echo", "clerk")
    assert (await decide(workflow, result, "approve")).output == "Paid."


async def test_a_branch_goes_on_at_a_decision_while_another_still_runs(store):
    began, released = asyncio.Event(), asyncio.Event()

    async def slow():
        began.set()
        await released.wait()

    async def release():
        released.set()

    branches = {"gate": Flow({"ok": Approval("Go?"), "nap": Wait(0.01), "go": Call(release)}), "slow": Call(slow)}
    workflow = Workflow({"both": Parallel(branches)}, store=store)
    running = asyncio.create_task(workflow.run(session_id="s"))
    await began.wait()
    with pytest.raises(SessionBusy):
        await workflow.resume("s")
    async with SessionHandle(store, "s") as session:
        await session.approve(session.pending[0].id)
    assert (await running).status == "completed"


async def test_a_long_wait_blocks_with_a_time_and_a_short_one_holds(store):
    clock = Still()
    nodes = {"short": Wait(30), "long": Wait(3600), "date": Wait("1970-01-02T01:00+01:00"), "end": give("up")}
    workflow = Workflow(nodes, clock=clock, store=store)
    result = await workflow.run(session_id="s")
    assert (result.blockers, result.wake_at, clock.slept) == (("wait",), 4630, [30])
    clock.time = 2000
    assert (await workflow.resume("s")).wake_at == 4630
    clock.time = 4630
    assert (await workflow.resume("s")).wake_at == 86400
    result = await workflow.replace(max_wait=10**6).resume("s")
    assert (result.output, result.wake_at) == ("up", None)


async def test_backoff_doubles():
    async def fail():
        raise ToolError("No.")

    clock = Still()
    with pytest.raises(AgentXError, match="No"):
        await Workflow({"a": Call(fail, retries=3, backoff=2)}, clock=clock).run()
    assert clock.slept == [2, 4, 8]


@pytest.mark.parametrize("node", [Approval("Go?", timeout=3600), Ask("Go?", timeout=3600)])
async def test_a_request_to_a_person_can_time_out(store, node):
    clock, edges = Still(), [Edge("ok", "late", on="failure")]
    workflow = Workflow({"ok": node, "late": give("${error.message}")}, edges, clock=clock, store=store)
    result = await workflow.run(session_id="s")
    assert result.wake_at == 4600 and len(result.pending) == 1
    clock.time = 4600
    result = await workflow.resume("s")
    assert (result.output, result.pending) == ("It timed out.", ())


@pytest.mark.parametrize("in_time", [True, False])
async def test_a_decision_is_judged_by_when_it_was_made(store, monkeypatch, in_time):
    workflow = Workflow({"ok": Approval("Go?", timeout=100), "late": give("late")}, [Edge("ok", "late", on="failure")])
    workflow = workflow.replace(store=store)
    result, now = await workflow.run(session_id="s"), time.time()
    async with SessionHandle(store, "s") as session:
        await session.decide(Decided(pending_id=result.pending[0].id, verdict="approve", at=now + 150 - 100 * in_time))
    monkeypatch.setattr(time, "time", lambda: now + 1000)
    assert (await workflow.resume("s")).output == ({"by": None} if in_time else "late")


async def test_a_timeout_cuts_off_an_approver_in_the_process():
    async def never(pending):
        await asyncio.Event().wait()

    with pytest.raises(AgentXError, match="timed out"):
        await Workflow({"ok": Approval("Go?", timeout=0.01)}, approver=never).run()


async def test_a_timeout_covers_everything_inside_a_node():
    clock, seen = Still(), []
    each = Flow({"note": Call(lambda: seen.append(1)), "nap": Wait(10)})
    with pytest.raises(AgentXError, match="timed out"):
        workflow = Workflow({"all": Map([1, 2, 3, 4], each, concurrency=1, timeout=15)}, clock=clock, max_wait=0)
        while result := await workflow.run(key="k"):
            clock.time = result.wake_at
    assert (clock.time, len(seen)) == (1015, 2)


async def test_an_idempotent_call_that_times_out_is_retried():
    node = Call(tool(Mail().send, idempotent=True), timeout=0.05, retries=1, backoff=0)
    assert (await Workflow({"a": node}).run()).output == {"id": 2}


@pytest.mark.parametrize(("verb", "given", "sent", "id"), [("settle", [{"id": 1}], 1, 1), ("retry", [], 2, 2)])
async def test_any_other_call_that_times_out_waits_to_be_settled(store, verb, given, sent, id):
    mail = Mail()
    workflow = Workflow({"a": Call(mail.send, timeout=0.05, retries=3), "b": give("${a.id}")}, store=store)
    result = await workflow.run()
    assert result.blockers == ("unknown_outcome",)
    assert ((await decide(workflow, result, verb, *given)).output, mail.sent) == (id, sent)


async def test_an_agent_that_times_out_inside_a_call_waits_to_be_settled(monkeypatch):
    mail, loop = Mail(), asyncio.get_running_loop()
    monkeypatch.setattr(loop, "time", lambda: time.monotonic() + 1000 * mail.sent)
    agent = Agent(ScriptedModel([call("send"), "Sent."]), tools=[mail.send])
    workflow = Workflow({"a": Delegate(agent, "Send", timeout=900)})
    result = await workflow.run(session_id="s")
    assert (result.blockers, result.pending[0].tool) == (("unknown_outcome",), "send")
    assert ((await decide(workflow, result, "settle", "ok")).output, mail.sent) == ("Sent.", 1)


async def test_an_agent_that_only_thinks_too_long_fails():
    agent = Agent(ScriptedModel([lambda request: asyncio.Event().wait()]))
    with pytest.raises(AgentXError, match="timed out"):
        await Workflow({"a": Delegate(agent, "Think", timeout=0.01)}).run()


@pytest.mark.parametrize("how", ["cancel", "abort"])
async def test_a_stopped_run_can_be_resumed(store, how):
    mail = Mail()
    branches = {"mail": Call(mail.send), "nap": Wait(0)}
    workflow = Workflow({"both": Parallel(branches), "end": give("${both.mail}")}, store=store)
    running = asyncio.create_task(workflow.run(session_id="s"))
    await mail.began.wait()
    if how == "cancel":
        running.cancel()
        await asyncio.wait([running])
        assert running.cancelled()
    else:
        async with SessionHandle(store, "s") as session:
            await session.abort()
        assert (await running).status == "canceled"
    result = await workflow.resume("s")
    assert ((await decide(workflow, result, "settle", "sent")).output, mail.sent) == ("sent", 1)


async def test_a_paused_run_finishes_its_call_and_starts_no_other(store):
    seen, began, go = [], asyncio.Event(), asyncio.Event()

    async def step(n: int):
        began.set()
        await go.wait()
        seen.append(n)

    workflow = Workflow({"ok": Wait(0), "a": Call(step, {"n": 1}), "b": Call(step, {"n": 2})}, store=store)
    await store.create(SessionInfo(id="s"), entries=workflow.opening(None))
    async with workflow.session("s") as session:
        await session.resume()
        await began.wait()
        asyncio.get_running_loop().call_soon(go.set)
        await session.pause()
    assert (seen, (await store.info("s")).status) == ([1], "running")
    assert ((await workflow.resume("s")).status, seen) == ("completed", [1, 2])


async def test_changed_code_cannot_rewrite_a_choice_or_use_an_old_approval(store):
    nodes = {"a": give(1), "left": Approval("Left?"), "right": give("right")}
    old = Workflow(nodes, [Edge("a", "left", when=lambda _: True), Edge("a", "right")], store=store)
    new = old.replace(
        nodes=nodes | {"left": Approval("Other?")}, edges=[Edge("a", "left", when=lambda _: False), Edge("a", "right")]
    )
    result = await old.run()
    again = await decide(new, result, "approve")
    assert again.pending[0].tool == "left" and again.pending[0].id != result.pending[0].id


async def test_a_removed_node_that_was_cut_off_must_still_be_settled(store):
    old = Workflow({"mail": Call(Mail().send, timeout=0.01)}, store=store)
    await old.run(session_id="s")
    new = old.replace(nodes={"other": give(1)})
    result = await new.resume("s")
    assert result.blockers == ("unknown_outcome",)
    assert (await decide(new, result, "settle", "sent")).output == 1
