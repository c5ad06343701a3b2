import asyncio

import pytest

from agentx.components import ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Approve, Deny, Permissions, RunIncomplete, SessionHandle


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def refund(refunds):
    @tool(approval=True)
    async def refund(order: str, cents: int) -> str:
        """Refund an order."""
        refunds.append((order, cents))
        return "refunded"

    return refund


ASK = call("refund", order="88", cents=500)


async def blocked_run(store, refund, *later):
    agent = Agent(ScriptedModel([ASK, *later]), tools=[refund], store=store)
    result = await agent.run("Refund 88", session_id="s")
    assert (result.status, result.blockers) == ("blocked", ("approval",))
    return agent, result.pending[0]


async def test_a_call_waits_for_its_approval_and_runs_once(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "done")
    assert (pending.tool, pending.arguments, refunds) == ("refund", {"order": "88", "cents": 500}, [])
    assert [info.id for info in await store.sessions(status="blocked")] == ["s"]
    with pytest.raises(RunIncomplete, match="approve or deny"):
        _ = (await agent.resume("s")).output
    async with agent.session("s") as session:
        await session.approve(pending.id, by="dana")
        await session.approve(pending.id, by="someone else")
        assert [entry.by for entry in session.entries if entry.type == "decided"] == ["dana"]
        with pytest.raises(InvalidArgument, match="already decided"):
            await session.deny(pending.id)
    assert (await agent.resume("s")).output == "done"
    assert (await agent.resume("s")).output == "done"
    assert refunds == [("88", 500)]
    assert await store.sessions(status="blocked") == []


async def test_approval_is_asked_in_bypass_mode_too(refund, refunds):
    agent = Agent(ScriptedModel([ASK]), tools=[refund], permissions=Permissions(mode="bypass", allow=["refund"]))
    assert (await agent.run("go")).status == "blocked"
    assert refunds == []


async def test_edited_arguments_run_and_the_model_is_told(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "done")
    async with SessionHandle(store, "s") as session:
        await session.approve(pending.id, arguments={"order": "88", "cents": 100})
    result = await agent.resume("s")
    assert refunds == [("88", 100)]
    assert '"cents":100' in result.tool_results[0].text


async def test_a_denial_reaches_the_model_with_its_reason(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "sorry")
    async with agent.session("s") as session:
        await session.deny(pending.id, "too old")
    result = await agent.resume("s")
    assert refunds == []
    assert result.tool_results[0].is_error and "too old" in result.tool_results[0].text


async def test_the_sibling_of_a_waiting_call_is_not_rerun(store, refund):
    looked = []

    async def look() -> str:
        looked.append(1)
        return "seen"

    agent = Agent(ScriptedModel([[ASK, call("look")], "done"]), tools=[refund, look], store=store)
    result = await agent.run("go", session_id="s")
    assert looked == [1]
    async with agent.session("s") as session:
        await session.approve(result.pending[0].id)
    result = await agent.resume("s")
    assert looked == [1]
    assert [item.text for item in result.tool_results] == ["refunded", "seen"]


async def test_new_input_voids_a_pending_approval(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "fine")
    result = await agent.run("Never mind", session_id="s")
    assert result.output == "fine"
    assert "Not run" in result.messages[2].results[0].text
    async with agent.session("s") as session:
        with pytest.raises(InvalidArgument, match="Nothing is waiting"):
            await session.approve(pending.id)
    assert refunds == []


async def test_later_input_waits_behind_an_approval(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "done", "second")
    async with agent.session("s") as session:
        later = await session.send("Then this", priority="later")
        assert (await later.result()).status == "blocked"
        await session.approve(pending.id)
        assert await (await session.resume()).text() == "done"
        assert await later.text() == "second"
    assert len(refunds) == 1


async def test_an_approved_call_still_runs_when_input_follows(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "done")
    async with agent.session("s") as session:
        await session.approve(pending.id)
    assert (await agent.run("thanks", session_id="s")).output == "done"
    assert len(refunds) == 1


async def test_a_changed_tool_asks_again_and_a_vanished_one_never_runs(store, refund, refunds):
    agent, pending = await blocked_run(store, refund, "gone")

    @tool(name="refund", approval=True)
    async def changed(order: str, cents: int, notify: bool = True) -> str:
        """Refund an order."""
        refunds.append("changed")

    async with agent.session("s") as session:
        await session.approve(pending.id)
    again = await agent.replace(tools=[changed]).resume("s")
    assert again.status == "blocked" and again.pending[0].id != pending.id
    async with agent.session("s") as session:
        await session.approve(again.pending[0].id)
    result = await agent.replace(tools=[]).resume("s")
    assert "no tool named" in result.tool_results[0].text
    assert refunds == []


async def test_a_fork_asks_again(store, refund, refunds):
    agent, pending = await blocked_run(store, refund)
    async with agent.session("s") as session:
        await session.approve(pending.id, remember=True)
        fork = await session.fork()
    assert (await agent.resume(fork)).blockers == ("approval",)
    assert refunds == []


@pytest.mark.parametrize(
    ("decision", "ran", "status"),
    [
        (True, [("88", 500)], "completed"),
        (Approve({"order": "88", "cents": 1}), [("88", 1)], "completed"),
        (Deny("no"), [], "completed"),
        (None, [], "blocked"),
        ("yes", [], "blocked"),
    ],
)
async def test_an_approver_decides_in_process(refund, refunds, decision, ran, status):
    result = await Agent(ScriptedModel([ASK, "done"]), tools=[refund], approver=lambda pending: decision).run("go")
    assert (refunds, result.status) == (ran, status)


async def test_a_decision_from_elsewhere_ends_the_approvers_wait(store, refund, refunds):
    asked = asyncio.Queue()

    async def approver(pending):
        asked.put_nowait(pending)
        await asyncio.Event().wait()

    agent = Agent(ScriptedModel([ASK, "done"]), tools=[refund], store=store, approver=approver)
    running = asyncio.create_task(agent.run("go", session_id="s"))
    pending = await asked.get()
    async with SessionHandle(store, "s") as session:
        await session.approve(pending.id)
    assert (await running).output == "done"
    assert len(refunds) == 1


async def test_invalid_arguments_are_refused_before_anyone_is_asked(refund):
    result = await Agent(ScriptedModel([call("refund", order="88"), "oops"]), tools=[refund]).run("go")
    assert "cents: Field required" in result.tool_results[0].text


async def test_aborting_a_blocked_run_clears_its_approval(store, refund):
    agent, _ = await blocked_run(store, refund, "hello")
    async with agent.session("s") as session:
        await session.abort()
        assert (session.status, session.pending) == ("canceled", [])
        assert await (await session.send("hi")).text() == "hello"


async def book(context: ToolContext) -> str:
    return f"{await context.ask('Which day?')} at {await context.ask('What time?')}"


async def test_a_tool_asks_questions_that_are_answered_later(store):
    agent = Agent(ScriptedModel([call("book"), "booked"]), tools=[book], store=store)
    result = await agent.run("go", session_id="s")
    for question, answer in [("Which day?", "Monday"), ("What time?", "nine")]:
        assert [(item.kind, item.question) for item in result.pending] == [("question", question)]
        async with agent.session("s") as session:
            await session.answer(result.pending[0].id, answer)
        result = await agent.resume("s")
    assert result.tool_results[0].text == "Monday at nine"


async def test_an_approver_answers_questions_without_the_tools_timeout_running():
    async def approver(pending):
        await asyncio.sleep(0.3)
        return pending.question.upper()

    agent = Agent(ScriptedModel([call("book"), "ok"]), tools=[tool(book, timeout=0.25)], approver=approver)
    assert (await agent.run("go")).tool_results[0].text == "WHICH DAY? at WHAT TIME?"


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_an_abort_that_races_a_resume_is_not_lost(store, refund, elsewhere):
    async def hang(request):
        await asyncio.Event().wait()

    agent, pending = await blocked_run(store, refund, hang)
    async with agent.session("s") as session, SessionHandle(store, "s") as other:
        await session.approve(pending.id)
        response = await session.resume()
        await (other if elsewhere else session).abort()
        assert (await response.result()).status == "canceled"


async def test_input_queued_behind_an_approval_runs_after_an_abort(store, refund):
    agent, _ = await blocked_run(store, refund, "second")
    async with agent.session("s") as session:
        later = await session.send("Then this", priority="later")
        await later.result()
        await session.abort()
        assert await later.text() == "second"
