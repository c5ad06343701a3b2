import asyncio
import subprocess
import sys
import traceback
from contextlib import suppress
from urllib.parse import urlsplit

import psycopg
import pytest

from agentx.components import Image
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError
from agentx.runtime import Agent, PostgresStore, SessionBusy, SessionHandle, SessionInfo

OURS = "FROM pg_stat_activity WHERE application_name = 'agentx' AND datname = current_database()"


def ask(url, query):
    with psycopg.connect(url, autocommit=True) as db:
        return db.execute(query).fetchall()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:hunter2@{server}/missing",
        "postgresql://{server}/missing?password=hunter2",
        "postgresql://nobody:x@hunter2@{server}/db",
        "postgresql://nobody:hunter2/x@{server}/db",
        "postgresql://nobody:hunter2%zz@{server}/db",
        "postgresql+asyncpg://nobody:hunter2@{server}/db",
    ],
)
async def test_a_password_shows_in_no_error_or_repr(postgres_server, url):
    shown = ""
    with pytest.raises(AgentXError, match="URL") as caught:
        store = PostgresStore(url.format(server=postgres_server.partition("@")[2]))
        shown = repr(Agent(ScriptedModel([]), store=store))
        await store.sessions()
    assert "hunter" not in shown + "".join(traceback.format_exception(caught.value))


async def test_a_run_goes_on_when_the_server_drops_every_connection(postgres_url, open_store):
    rival = open_store(postgres_url)

    async def unplug() -> str:
        ask(postgres_url, f"SELECT pg_terminate_backend(pid, 10000) {OURS}")
        while not ask(postgres_url, f"SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid IN (SELECT pid {OURS})"):
            await asyncio.sleep(0.01)
        with pytest.raises(SessionBusy):
            await rival.acquire("s")
        return "still ours"

    agent = Agent(ScriptedModel([call("unplug"), "done"]), tools=[unplug], store=open_store(postgres_url))
    result = await agent.run("go", session_id="s")
    assert (result.output, result.tool_results[0].text) == ("done", "still ours")


async def test_a_write_whose_reply_is_lost_is_saved_once(postgres_url, open_store):
    server, doomed, relays = urlsplit(postgres_url), [], set()

    async def relay(reader, writer):
        upstream, downstream = await asyncio.open_connection(server.hostname, server.port)
        written = False

        async def pump(source, sink):
            nonlocal written
            with suppress(ConnectionError):
                while data := await source.read(65536):
                    if written and source is upstream and data.endswith(b"Z\0\0\0\5I"):  # it has committed
                        break
                    if source is reader and doomed and doomed[0] in data:
                        written = bool(doomed.pop())
                    sink.write(data)
            sink.close()

        relays.add(asyncio.current_task())
        await asyncio.gather(pump(reader, downstream), pump(upstream, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        store = open_store(postgres_url.replace(f":{server.port}/", f":{port}/") + "?sslmode=disable")
        doomed.append(b"the answer")
        result = await Agent(ScriptedModel(["the answer"]), store=store).run("go", session_id="s")
        async with SessionHandle(store, "s") as handle:
            assert (handle.messages, len(result.messages), doomed) == (result.messages, 2, [])
        await store.aclose()
        await asyncio.wait(relays)


async def test_many_runs_share_a_few_connections_which_close(postgres_url):
    store = PostgresStore(postgres_url, connections=2)
    assert ask(postgres_url, f"SELECT {OURS}") == []
    agent = Agent(ScriptedModel(["hi"] * 30), store=store)
    await asyncio.gather(*(agent.run("go") for _ in range(30)))
    assert len(ask(postgres_url, f"SELECT {OURS}")) == 3
    await store.aclose()
    while ask(postgres_url, f"SELECT {OURS}"):
        await asyncio.sleep(0.01)


async def test_deleting_races_safely_with_forks_and_shared_media(postgres_url, open_store):
    store = open_store(postgres_url)
    await store.create(SessionInfo(id="0"))
    async with SessionHandle(store, "0") as handle:
        await handle.post(Image(b"shared"))
    entries = await store.read("0")
    for number in range(0, 60, 3):
        await store.create(SessionInfo(id=f"{number + 1}"), base=(f"{number}", 1))
        await store.create(SessionInfo(id=f"{number + 2}"), base=(f"{number + 1}", 1))
        await asyncio.gather(
            store.delete(f"{number}"),
            store.create(SessionInfo(id=f"{number + 3}"), base=(f"{number + 2}", 1)),
            store.delete(f"{number + 1}"),
        )
        await asyncio.gather(store.delete(f"{number + 2}"), store.create(SessionInfo(id="new"), entries=entries))
        assert await store.read(f"{number + 3}") == await store.read("new") == entries
        await store.delete("new")


def test_a_script_that_closes_nothing_exits_silently(postgres_url):
    script = """
import asyncio, sys
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent, PostgresStore
assert "psycopg" not in sys.modules
agent = Agent(ScriptedModel("abc"), store=PostgresStore(sys.argv[1]))
for _ in range(2):
    asyncio.run(agent.run("go", session_id="s"))
print(len(agent.run_sync("go", session_id="s").messages))
"""
    run = subprocess.run([sys.executable, "-Wdefault", "-c", script, postgres_url], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("6\n", "")


def test_a_loop_that_ends_during_a_poll_closes_the_store_quietly(postgres_url, caplog):
    store = PostgresStore(postgres_url)

    async def leave_it_open(db):
        await store.create(SessionInfo(id="s"))
        store.watch("s", print)
        db.execute("LOCK agentx.sessions")
        while not ask(postgres_url, f"SELECT {OURS} AND wait_event_type = 'Lock'"):
            await asyncio.sleep(0.01)

    with psycopg.connect(postgres_url) as db:
        asyncio.run(leave_it_open(db))
    assert caplog.messages == []
