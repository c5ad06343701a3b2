"""One background event loop for callers that cannot await."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from agentx.core import InvalidArgument

__all__ = ["block_on"]

T = TypeVar("T")
_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id, since a fork leaves the thread behind


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end from sync code, in any thread. Ctrl-C cancels it and waits for its clean-up."""
    loop = _background_loop()
    if threading.current_thread().name == "agentx-loop":
        work.close()
        raise InvalidArgument("run_sync() inside an async tool or hook would deadlock. Await run() instead.")
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = asyncio.run_coroutine_threadsafe(watched(), loop)
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(10)
        raise


def _background_loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            thread = threading.Thread(target=loop.run_forever, name="agentx-loop", daemon=True)
            thread.start()
            atexit.register(_shut_down, loop, thread, os.getpid())
        return _loops[os.getpid()]


def _shut_down(loop: asyncio.AbstractEventLoop, thread: threading.Thread, pid: int) -> None:
    async def wind_down() -> None:
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=10)
        await loop.shutdown_asyncgens()
        loop.stop()

    if pid == os.getpid():
        asyncio.run_coroutine_threadsafe(wind_down(), loop)
        thread.join()
        loop.close()
