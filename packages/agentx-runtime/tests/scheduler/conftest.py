import asyncio
import socket
import subprocess
import time
import uuid
from contextlib import AsyncExitStack

import pytest

from agentx.components import tool
from agentx.runtime import PostgresStore, SQLiteStore
from agentx.runtime.scheduler import Scheduler, SQLiteEngine, TemporalEngine


@pytest.fixture(scope="session")
def temporal_address(program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20"]  # so that tests reach it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout.readline(), "Temporal did not start"  # it prints once it is ready
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(params=["sqlite", "temporal"])
def backend(request, tmp_path):
    """Where the journals and the tickets are, in words that a worker process can be given."""
    if request.param == "sqlite":
        return ["sqlite", str(tmp_path / "runs.db"), str(tmp_path / "jobs.db"), ""]
    return ["temporal", *map(request.getfixturevalue, ("postgres_url", "temporal_address")), uuid.uuid4().hex]


@pytest.fixture
async def scheduler(backend):
    """Makes schedulers that share one backend, as separate processes would."""
    kind, journals, tickets, queue = backend
    async with AsyncExitStack() as stack:

        def make(lease=30, options=None, **tasks):
            if kind == "sqlite":
                store, engine = SQLiteStore(journals), SQLiteEngine(tickets, lease=lease)
            else:
                store, engine = PostgresStore(journals), TemporalEngine(tickets, queue=queue, lease=lease)
            made = Scheduler(store, tasks, engine=engine, **options or {})
            stack.push_async_callback(store.aclose)
            stack.push_async_callback(made.aclose)
            return made

        yield make


@pytest.fixture
def until():
    async def until(check):
        deadline = time.monotonic() + 120
        while not (value := await found if asyncio.iscoroutine(found := check()) else found):
            assert time.monotonic() < deadline
            await asyncio.sleep(0.02)
        return value

    return until


@pytest.fixture
def gate():
    """A tool that is not idempotent, and holds its calls until the test opens it."""

    @tool
    async def gate():
        """Wait."""
        gate.calls += 1
        gate.reached.set()
        await gate.opened.wait()
        return "through"

    gate.calls, gate.reached, gate.opened = 0, asyncio.Event(), asyncio.Event()
    return gate
