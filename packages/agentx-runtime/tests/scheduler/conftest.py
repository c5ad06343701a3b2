import asyncio
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import AsyncExitStack

import pytest

from agentx.runtime import PostgresStore, SQLiteStore
from agentx.runtime.scheduler import Scheduler, SQLiteEngine, TemporalEngine


@pytest.fixture(scope="session")
def temporal_address(program):
    for _ in range(3):  # another process may take one of its ports first
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
        command += ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=20"]  # so that tests reach it
        with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as server:
            try:
                if server.stdout.readline():  # it prints once it is ready
                    yield f"127.0.0.1:{port}"
                    return
            finally:
                server.kill()
            log.seek(0)
            said = log.read()
    pytest.fail(f"Temporal did not start: {said!r}")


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
