import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument
from agentx.runtime import Agent, MemoryStore, StoreError
from agentx.runtime.scheduler import Engine, Lease, Scheduler, SQLiteEngine, TemporalEngine


class ByHand(Engine):
    """An engine whose tickets the test hands over itself."""

    async def wake(self, ticket, at):
        self.ticket = ticket

    @asynccontextmanager
    async def serving(self, handler, concurrency):
        self.handler = handler
        yield

    async def attend(self, lost=0, held=True):
        async def renew():
            return held

        return await self.handler(self.ticket, Lease(30, lost, renew))


@pytest.fixture
def jobs():
    return Scheduler(MemoryStore(), {"agent": Agent(ScriptedModel(["done"]))}, engine=ByHand())


async def test_a_path_is_all_that_the_default_needs(tmp_path):
    tasks = {"agent": Agent(ScriptedModel(["done"]))}
    async with Scheduler(tmp_path / "runs.db", tasks) as jobs:
        job = await jobs.submit("agent", "go")
    async with Scheduler(str(tmp_path / "runs.db"), tasks) as jobs, jobs.worker():
        assert (await jobs.result(job.id)).output == "done"
    with pytest.raises(StoreError, match="a file of its own"):
        SQLiteEngine(tmp_path / "runs.db")


@pytest.mark.parametrize(
    "options",
    [
        {"task": "other"},
        {"input": " "},
        {"id": ""},
        {"lane": "none"},
        {"delay": -1},
        {"delay": float("nan")},
        {"at": datetime(2099, 1, 1)},
        {"at": datetime.now(UTC), "delay": 1},
        {"metadata": {"live": object()}},
        {"cron": ""},
        {"cron": "61 * * * *"},
        {"cron": "0 0 30 2 *"},
        {"cron": "* * * * *", "timezone": "Paris"},
        {"cron": "* * * * *", "timezone": "../x"},
    ],
)
async def test_a_bad_job_is_refused_and_leaves_nothing(jobs, options):
    with pytest.raises(InvalidArgument):
        await (jobs.schedule if "cron" in options else jobs.submit)(
            **{"task": "agent", "input": "go", "id": "a"} | options
        )
    assert await jobs.store.sessions() == []


@pytest.mark.parametrize(
    ("start", "firings"),
    [
        ("2059-03-29T00:00Z", ["2059-03-29T01:30:00Z", "2059-03-30T01:00:00Z", "2059-03-31T00:30:00Z"]),
        ("2059-10-25T00:00Z", ["2059-10-25T00:30:00Z", "2059-10-26T00:30:00Z", "2059-10-27T01:30:00Z"]),
    ],
)
async def test_a_daily_schedule_fires_once_a_day_when_the_clocks_change(jobs, monkeypatch, start, firings):
    now = datetime.fromisoformat(start).timestamp()
    monkeypatch.setattr(time, "time", lambda: now)
    due = (await jobs.schedule("agent", "go", id="s", cron="30 2 * * *", timezone="Europe/Paris")).due
    ticket = jobs.engine.ticket
    async with jobs.worker():
        for _ in firings:
            for now in (due, due + 2400):  # the second time may be in the repeated hour
                jobs.engine.ticket = ticket
                later = await jobs.engine.attend()
                assert later > now
            due = later
        now, jobs.engine.ticket = due + 10 * 86400 + 60, ticket  # ten firings are missed, and count as one
        await jobs.engine.attend()
    ids = sorted(job.id for job in await jobs.jobs())
    assert (ids[1:-1], len(ids)) == ([f"s@{each}" for each in firings], 5)


async def test_a_worker_that_wakes_without_its_lease_writes_nothing_and_displaces_nobody(jobs):
    await jobs.submit("agent", "go", id="job")
    before = await jobs.store.read("job")
    async with jobs.worker():
        await jobs.engine.attend(held=False)
        epoch, _ = await jobs.store.acquire("job")
        await jobs.engine.attend(held=False)
    assert await jobs.store.read("job") == before
    assert await jobs.store.release("job", epoch, head=None)


async def test_a_job_that_keeps_killing_its_workers_is_a_dead_letter(jobs):
    await jobs.submit("agent", "go", id="job")
    async with jobs.worker():
        assert await jobs.engine.attend(lost=5) is None
    assert ["5 workers" in job.error for job in await jobs.dead_letters()] == [True]


async def test_an_unreachable_temporal_is_a_plain_error():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        engine = TemporalEngine(f"127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(AgentXError, match="could not be reached"):
            await Scheduler(MemoryStore(), {"agent": Agent(ScriptedModel([]))}, engine=engine).submit("agent", "go")


async def test_no_conversation_enters_temporals_history(temporal_address):
    from temporalio.client import Client

    engine = TemporalEngine(temporal_address, queue="history")
    jobs = Scheduler(MemoryStore(), {"agent": Agent(ScriptedModel(["SECRET"]))}, engine=engine)
    async with jobs, jobs.worker():
        await jobs.submit("agent", "SECRET", id="visible", metadata={"note": "SECRET"})
        handle = (await Client.connect(temporal_address)).get_workflow_handle("history/job/visible")
        await handle.result()
    history = b"".join(event.SerializeToString() for event in (await handle.fetch_history()).events)
    assert b"visible" in history and b"SECRET" not in history


async def test_a_terminated_workflow_gives_up_its_place_in_the_lane(temporal_address, gate, monkeypatch):
    from temporalio.client import Client

    monkeypatch.setattr("agentx.runtime.scheduler.temporal_workflows._CHECK_ON_HOLDERS", 0.2)
    tasks = {"agent": Agent(ScriptedModel([call("gate"), "done"]), tools=[gate])}
    jobs = Scheduler(MemoryStore(), tasks, engine=TemporalEngine(temporal_address, queue="ended"), lanes={"one": 1})
    async with jobs, jobs.worker(grace=0):
        await jobs.submit("agent", "go", id="first", lane="one")
        await gate.reached.wait()
        await jobs.submit("agent", "go", id="second", lane="one")
        await (await Client.connect(temporal_address)).get_workflow_handle("ended/job/first").terminate()
        assert (await jobs.result("second")).output == "done"


def test_temporal_is_only_needed_by_its_engine():
    code = (
        "import sys; sys.modules['temporalio'] = None\n"
        "from agentx.runtime.scheduler import Scheduler\n"
        "from agentx.runtime.scheduler import TemporalEngine"
    )
    assert (
        "with the temporal extra" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
