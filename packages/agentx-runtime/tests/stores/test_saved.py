"""What released versions stored, which must go on opening and resuming. `saved/save.py` wrote these files."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import psycopg
import pytest

from agentx.runtime import Entry, MemoryStore, SessionHandle, import_session, read_export
from agentx.runtime.journal.codec import FORMAT

SAVED = Path(__file__).with_name("saved")
save = SimpleNamespace(**runpy.run_path(str(SAVED / "save.py")))


@pytest.fixture(
    params=[(version, kind) for version in range(1, FORMAT + 1) for kind in ("sqlite", "postgres", "jsonl")]
)
async def saved(request, tmp_path, open_store):
    version, kind = request.param
    if kind == "jsonl":
        store = MemoryStore()
        for name in ("case", "flow"):
            await import_session(store, SAVED / f"format-{version}-{name}.jsonl")
        return store
    dump = (SAVED / f"format-{version}-{kind}.sql").read_text(encoding="utf-8")
    if kind == "sqlite":
        with closing(sqlite3.connect(address := tmp_path / "runs.db")) as db:
            db.executescript(dump)
    else:
        with psycopg.connect(address := request.getfixturevalue("postgres_url")) as db:
            db.execute(dump)
    return open_store(address)


async def approve(store, session_id):
    async with SessionHandle(store, session_id) as handle:
        await handle.approve(handle.pending[0].id)


async def test_a_saved_approval_can_be_given_and_the_run_resumed(saved):
    assert {info.id for info in await saved.sessions(status="blocked")} == {"case", "flow"}
    await approve(saved, "case")
    agent = save.agent(saved, ["done"])
    result = await agent.resume("case")
    assert (result.output, result.tool_results[-1].text, result.steps) == ("done", "refunded 500", 4)
    assert [message.text for message in result.messages[:3]] == ["Hello", "Hello, 世界", "Look"]
    assert result.messages[2].parts[1] == save.PICTURE
    assert result.messages[3].parts[0].opaque == {"signature": "abc"}
    assert "They said hello." in agent.model.requests[0].messages[0].text
    [child] = await saved.sessions(parent="case")
    assert (child.status, child.metadata) == ("completed", {"shop": 7})


async def test_a_saved_workflow_resumes(saved):
    await approve(saved, "flow")
    assert (await save.workflow(saved).resume("flow")).output == "notified"


def test_the_fixtures_cover_every_type_of_entry():
    found = {type(entry) for file in SAVED.glob("*.jsonl") for entry in read_export(file).entries}
    assert found == set(get_args(Entry))
