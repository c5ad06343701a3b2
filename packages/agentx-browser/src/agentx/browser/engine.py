"""The thread that the browser is driven from, and the sessions open in it.

The end of `asyncio.run` cancels every task at once, Playwright's own among them, after which it can no longer stop
its processes. On a loop of its own it can, and a page's traffic stays off the host's loop.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from .options import Settings

if TYPE_CHECKING:
    from .visit import Visit

T = TypeVar("T")
Key = tuple[str | None, str]
"""A session's owner and id."""


class Engine:
    def __init__(self, settings: Settings) -> None:
        from .chromium import Chromium

        self._settings = settings
        self._chromium = Chromium(settings)
        self._visits: dict[Key, Visit] = {}  # least recently used first
        self._loop = asyncio.get_running_loop()

    async def run(self, key: Key, work: Callable[["Visit"], Awaitable[T]]) -> T:
        """From any loop: do some work in a session, after the work that was asked of it earlier."""
        return await self._submit(self._run(key, work))

    async def release(self, session_id: str) -> None:
        await self._submit(self._close(lambda key: key[1] == session_id))

    def _submit(self, work: Coroutine[Any, Any, T]) -> Awaitable[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _run(self, key: Key, work: Callable[["Visit"], Awaitable[T]]) -> T:
        from .visit import Visit

        self._visits[key] = visit = self._visits.pop(key, None) or Visit(self._chromium, self._settings)
        async with visit.turn:
            if (excess := len(self._visits) - self._settings.max_sessions) > 0:
                idle = [other for other, held in self._visits.items() if not held.turn.locked()]
                await self._close(idle[:excess].__contains__)
            return await work(visit)

    async def _close(self, chosen: Callable[[Key], bool]) -> None:
        await asyncio.gather(*[self._visits.pop(key).aclose() for key in list(self._visits) if chosen(key)])

    async def aclose(self) -> None:
        try:
            await self._close(lambda key: True)
        finally:
            await self._chromium.aclose()


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Engine]:
    started: Future[Engine] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            engine = Engine(settings)
        except Exception as error:
            return started.set_exception(error)
        started.set_result(engine)
        await asyncio.wrap_future(stop)
        return await engine.aclose()

    started.set_running_or_notify_cancel()
    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="agentx-browser", daemon=True)
    thread.start()
    try:
        yield await asyncio.wrap_future(started)
    finally:
        stop.set_result(None)
        await asyncio.to_thread(thread.join)
