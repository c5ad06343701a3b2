"""What the SQL stores keep on disk, and what they do when that goes wrong."""

import asyncio
import random
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from agentx.components import Image
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, DamagedJournal, Limits, SessionHandle, SQLiteStore, StoreError


@pytest.fixture
def sql(address):
    """Runs a statement behind the store's back, and returns the first value."""

    def sql(statement):
        if "://" in address:
            db = psycopg.connect(address, autocommit=True, options="-c search_path=agentx")
        else:
            db = sqlite3.connect(address, isolation_level=None)
        with closing(db):
            cursor = db.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    return sql


def picture(number):
    return Image(random.Random(number).randbytes(20_000))


async def test_storage_is_linear_in_the_steps_and_each_picture_is_kept_once(address, open_store, sql):
    async def look(number: int):
        return [f"look {number}", picture(number % 5)]

    async def stored_after(steps):
        script = [*(call("look", number=number) for number in range(steps)), "done"]
        agent = Agent(ScriptedModel(script), tools=[look], store=store, limits=Limits(steps=None))
        result = await agent.run("go", session_id=f"s{steps}")
        async with SessionHandle(store, f"s{steps}") as handle:
            assert handle.messages == result.messages
        return sql("SELECT sum(length(body)) FROM entries")

    store = open_store(address)
    short = await stored_after(20)
    assert await stored_after(200) - short < 10.5 * short < 10.5 * 20 * 2000
    assert sql("SELECT sum(length(data)) FROM blobs") == 5 * 20_000


async def test_a_fork_copies_nothing_and_media_goes_with_its_last_user(address, open_store, sql):
    store = open_store(address)
    agent = Agent(ScriptedModel(["one", "two"]), store=store)
    await agent.run(["see", picture(0)], session_id="s")
    before = sql("SELECT count(*) FROM entries")
    async with SessionHandle(store, "s") as handle:
        fork = await handle.fork()
    assert sql("SELECT count(*) FROM entries") == before + 1
    await agent.run(["see", picture(1)], session_id="s")
    await store.delete("s")
    assert sql("SELECT count(*) FROM blobs") == 1
    assert (await store.read(fork))[0].content[1] == picture(0)
    assert await store.prune(older_than=0) == [fork]
    assert [sql(f"SELECT count(*) FROM {table}") for table in ("sessions", "entries", "blobs", "blob_uses")] == [0] * 4


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE entries SET crc = crc + 1 WHERE NUMBER = 2", "Entry 2 of session 's'"),
        ("DELETE FROM entries WHERE NUMBER = 3", "Entry 3 of session 's'"),
        ("DELETE FROM entries WHERE NUMBER > 3", "Entry 4 of session 's'"),
        ("UPDATE blobs SET data = substr(data, 2)", "Entry 1 of session 's'"),
        ("UPDATE sessions SET metadata = '{' WHERE id = 's'", "metadata of session 's'"),
    ],
)
async def test_a_damaged_record_is_refused_by_name(address, open_store, sql, damage, named):
    agent = Agent(ScriptedModel(["one", "two"]), store=open_store(address))
    await agent.run(["see", picture(0)], session_id="s")
    sql(damage.replace("NUMBER", "number" if "://" in address else "place & 0xFFFFFFFF"))
    with pytest.raises(DamagedJournal, match=named):
        await agent.resume("s")
    assert (await agent.run("hello", session_id="other")).output == "two"


async def test_a_newer_format_is_refused_by_name(address, open_store, sql):
    await open_store(address).sessions()
    sql("UPDATE format SET version = 99" if "://" in address else "PRAGMA user_version = 99")
    with pytest.raises(DamagedJournal, match=r"has format 99.*Upgrade"):
        await open_store(address).sessions()


async def test_many_stores_can_set_up_one_database_at_once(address, open_store):
    stores = await asyncio.gather(*(asyncio.to_thread(open_store, address) for _ in range(6)))
    assert await asyncio.gather(*(store.sessions() for store in stores)) == [[]] * 6


def test_a_file_that_is_not_ours_is_left_as_it_is(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes\n" * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE mine (x)")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for file in before:
        with pytest.raises(StoreError, match=file.name):
            SQLiteStore(file)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


async def test_every_file_is_private(tmp_path, open_store):
    await Agent(ScriptedModel(["hi"]), store=open_store(tmp_path / "new" / "runs.db")).run("hello")
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) & 0o077 for file in tmp_path.rglob("*")}
    assert {"new", "runs.db", "runs.db-wal", "runs.db-owners"} <= set(modes)
    assert set(modes.values()) == {0}


FILLS_THE_DISK = """
import asyncio, resource, sys
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Limits, SQLiteStore, StoreError

async def write(number: int) -> str:
    print("effect", number)
    return "x" * 5000

async def main():
    model = ScriptedModel(call("write", number=number) for number in range(1000))
    agent = Agent(model, tools=[write], store=SQLiteStore(sys.argv[1]), limits=Limits(steps=None))
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), resource.RLIM_INFINITY))
    try:
        async with agent.session("s") as session:
            await (await session.send("go")).result()
    except StoreError as error:
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        print("full", len(session.entries), error.retryable, error, flush=True)
        sys.stdin.read()

asyncio.run(main())
"""


@pytest.mark.parametrize("room", [200_000, 700_000])
async def test_a_full_disk_is_a_clear_error_and_loses_nothing_acknowledged(tmp_path, open_store, room):
    async def write(number: int) -> str:
        raise AssertionError("nothing may run again")

    command = [sys.executable, "-c", FILLS_THE_DISK, tmp_path / "runs.db", str(room)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        effects = 0
        while (line := process.stdout.readline()).startswith("effect"):
            effects += 1
        _, acknowledged, retryable, message = line.split(maxsplit=3)
        assert (retryable, "disk is full" in message) == ("True", True)
        agent = Agent(
            ScriptedModel(["done"]), tools=[write], store=open_store(tmp_path / "runs.db"), limits=Limits(steps=None)
        )
        entries = await agent.store.read("s")
        assert len(entries) == int(acknowledged)
        assert sum(entry.type == "tool_started" for entry in entries) == effects > 0
        async with agent.session("s") as session:  # the first process is still alive, and has to let go
            response = await session.send("carry on")
            assert await response.text() == "done"


async def test_a_held_lock_stalls_no_other_sessions_stream(tmp_path, open_store):
    store, asked, locked = open_store(tmp_path / "runs.db"), asyncio.Event(), asyncio.Event()

    async def reply(request):
        asked.set()
        await locked.wait()
        return "one two three"

    async with Agent(ScriptedModel([reply], delay=0.01), store=store).stream("talk") as response:
        await asked.wait()
        with closing(sqlite3.connect(store.path, isolation_level=None)) as rival:
            rival.execute("BEGIN IMMEDIATE")
            stuck = asyncio.create_task(Agent(ScriptedModel(["later"]), store=store).run("wait"))
            locked.set()
            words = response.text_stream()
            assert [await anext(words) for _ in range(3)] == ["one", " two", " three"]
            assert not stuck.done()
    assert (await stuck).output == "later"
