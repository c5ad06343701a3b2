import asyncio
import gc
from contextlib import asynccontextmanager

import pytest

from agentx.components import PerLoop


def recorded(log, failures=0):
    @asynccontextmanager
    async def open():
        log.append("open")
        opener = asyncio.current_task()
        await asyncio.sleep(0)
        if log.count("open") <= failures:
            raise OSError("refused")
        try:
            yield log.count("open")
        finally:
            await asyncio.sleep(0)
            log.append("close" if asyncio.current_task() is opener else "closed by another task")

    return PerLoop(open)


def test_each_loop_opens_its_own_and_closes_it_at_the_end():
    resource = recorded(log := [])
    assert [asyncio.run(resource.get()), asyncio.run(resource.get())] == [1, 2]
    assert log == ["open", "close", "open", "close"]


async def test_concurrent_users_share_one_and_it_reopens_after_a_close_or_failure():
    resource = recorded(log := [], failures=1)
    with pytest.raises(OSError):
        await resource.get()
    assert await asyncio.gather(resource.get(), resource.get()) == [2, 2]
    await resource.aclose()
    assert (log[-1], resource.peek()) == ("close", None)
    assert await resource.get() == 3


async def test_it_closes_when_it_is_collected():
    await recorded(log := []).get()
    gc.collect()
    for _ in range(10):
        await asyncio.sleep(0)
    assert log == ["open", "close"]
