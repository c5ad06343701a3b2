import asyncio
import subprocess
from pathlib import Path

import pytest

from agentx.components.testing import FakeContext


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "root").mkdir()
    return folder


@pytest.fixture
def context():
    return FakeContext()


@pytest.fixture
def until():
    async def wait(condition):
        async with asyncio.timeout(60):
            while not (value := condition()):
                await asyncio.sleep(0.01)
        return value

    return wait


@pytest.fixture
def pid_in(until):
    """Waits for a process to write its id to a file."""

    async def read(file: Path):
        return int(await until(lambda: file.exists() and file.read_text().strip()))

    return read


@pytest.fixture
def dies(until):
    def gone(pid):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        return state[:1] in ("", "Z")

    return lambda pid: until(lambda: gone(pid))
