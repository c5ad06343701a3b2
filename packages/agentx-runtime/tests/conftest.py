import asyncio

import pytest

from agentx.components import tool
from agentx.runtime import MemoryStore, SQLiteStore


@pytest.fixture(params=["memory", "sqlite"])
async def store(request, tmp_path):
    made = MemoryStore() if request.param == "memory" else SQLiteStore(tmp_path / "runs.db")
    yield made
    await made.aclose()


@pytest.fixture
def gate():
    """A tool that is not idempotent, and holds its call until the test opens it."""

    @tool
    async def gate():
        """Wait."""
        gate.calls += 1
        gate.reached.set()
        await gate.opened.wait()
        return "through"

    gate.calls, gate.reached, gate.opened = 0, asyncio.Event(), asyncio.Event()
    yield gate
    gate.opened.set()
