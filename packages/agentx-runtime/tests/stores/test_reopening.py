import itertools

import pytest

from agentx.components import tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, SessionHandle, SessionNotFound, SQLiteStore


class Counting(SQLiteStore):
    entries_read = 0

    async def read(self, *arguments, **options):
        entries = await super().read(*arguments, **options)
        self.entries_read += len(entries)
        return entries


async def chat(agent, turns, session_id="s", owner=None):
    for turn in turns:
        await agent.run(f"turn {turn}", session_id=session_id, owner=owner)


def asked(agent):
    return [message.text for message in agent.model.requests[-1].messages if message.role == "user"]


@pytest.fixture
async def agent(tmp_path):
    agent = Agent(ScriptedModel(itertools.repeat("Yes."), context_window=10**9), store=Counting(tmp_path / "runs.db"))
    await chat(agent, range(20))
    agent.store.entries_read = 0
    return agent


async def test_a_turn_or_a_look_does_not_read_the_whole_session_again(agent):
    for turn in range(20, 40):
        await chat(agent, [turn])
        async with SessionHandle(agent.store, "s") as handle:
            assert len(handle.messages) == 2 * (turn + 1)
    assert asked(agent) == [f"turn {turn}" for turn in range(40)]
    assert agent.store.entries_read == 40


async def test_what_another_process_added_meanwhile_is_seen(agent, open_store):
    await agent.replace(store=open_store(agent.store.path)).run("from elsewhere", session_id="s")
    await agent.run("again", session_id="s")
    assert asked(agent)[-3:] == ["turn 19", "from elsewhere", "again"]


async def test_another_owner_is_still_refused(agent):
    with pytest.raises(SessionNotFound):
        await agent.run("mine?", session_id="s", owner="bob")


@pytest.mark.parametrize(("turns", "owner"), [(1, None), (30, None), (30, "bob")])
async def test_nothing_of_a_deleted_session_reaches_one_that_reuses_its_id(agent, open_store, turns, owner):
    await agent.store.delete("s")
    await chat(agent.replace(store=open_store(agent.store.path)), ["new"] * turns, owner=owner)
    await agent.run("again", session_id="s", owner=owner)
    assert asked(agent) == [*["turn new"] * turns, "again"]


async def test_a_closed_view_and_the_next_one_do_not_change_each_other(agent, open_store):
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", approval=True)
    payer = agent.replace(model=ScriptedModel([call("pay"), "Paid.", "Bye."]), tools=[pay])
    [pending] = (await payer.run("Pay.", session_id="s")).pending
    async with SessionHandle(agent.store, "s") as old:
        before = old.messages
    async with payer.replace(store=open_store(agent.store.path)).session("s") as elsewhere:
        await elsewhere.approve(pending.id)
        await elsewhere.resume()
    await old.refresh()
    caught_up = old.messages
    result = await payer.run("Thanks.", session_id="s")
    assert (paid, len(caught_up), old.messages) == ([1], len(before) + 2, caught_up)
    assert result.messages[:-2] == caught_up


async def test_only_so_many_sessions_are_remembered(agent):
    async with agent.session("s") as session:
        forks = [await session.fork() for _ in range(100)]
    for fork in forks:
        await chat(agent, ["more"], fork)
    agent.store.entries_read = 0
    await chat(agent, ["more"], forks[0])
    assert agent.store.entries_read == 1
    await chat(agent, ["more"])
    assert agent.store.entries_read > 80


async def test_a_huge_session_is_not_remembered(agent):
    hoarder = agent.replace(model=ScriptedModel([call("dump"), "Done."], context_window=10**9))
    await hoarder.replace(tools=[tool(lambda: "x" * 2**26, name="dump")]).run("Dump.", session_id="s")
    agent.store.entries_read = 0
    async with SessionHandle(agent.store, "s") as handle:
        assert agent.store.entries_read == len(handle.entries)


async def test_a_lone_surrogate_does_not_break_closing(store):
    agent = Agent(ScriptedModel(itertools.repeat("Yes.")), instructions="\ud800", store=store)
    await chat(agent, range(20))
    assert len(asked(agent)) == 20
