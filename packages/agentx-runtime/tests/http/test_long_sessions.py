import itertools

import pytest

from agentx.components.testing import ScriptedModel
from agentx.runtime import SessionInfo, SQLiteStore


class Counting(SQLiteStore):
    entries_read = 0

    async def read(self, *arguments, **options):
        entries = await super().read(*arguments, **options)
        self.entries_read += len(entries)
        return entries


@pytest.fixture
async def chat(host, tmp_path):
    client = await host(ScriptedModel(itertools.repeat("Yes.")), store=Counting(tmp_path / "runs.db"))
    session = await client.session()
    for turn in range(20):
        await client.run(session, f"turn {turn}")
    return client, session, client.app.agent


def asked(agent):
    return [message.text for message in agent.model.requests[-1].messages if message.role == "user"]


async def test_a_turn_or_a_look_does_not_read_the_whole_session_again(chat):
    client, session, agent = chat
    agent.store.entries_read = 0
    for turn in range(20, 40):
        await client.run(session, f"turn {turn}")
        assert (await client.get(session))[1]["run"]["text"] == "Yes."
    assert asked(agent) == [f"turn {turn}" for turn in range(40)]
    assert agent.store.entries_read < 40 * 80 / 2  # a request that overlaps the last one's closing may read it all


async def test_what_another_process_added_meanwhile_is_seen(chat):
    client, session, agent = chat
    await client.get(session)
    await agent.run("from elsewhere", session_id=session.rpartition("/")[2], owner="ann")
    await client.run(session, "again")
    assert asked(agent)[-3:] == ["turn 19", "from elsewhere", "again"]


@pytest.mark.parametrize("turns", [1, 30])
async def test_nothing_of_a_deleted_session_reaches_one_that_reuses_its_id(chat, turns):
    client, session, agent = chat
    await client.get(session)
    await agent.store.delete(name := session.rpartition("/")[2], owner="ann")
    await agent.store.create(SessionInfo(id=name, owner="bob"))
    for _ in range(turns):
        await agent.run("new", session_id=name, owner="bob")
    await client.run(session, "again", who="bob")
    assert asked(agent) == [*["new"] * turns, "again"]
