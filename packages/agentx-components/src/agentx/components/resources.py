"""Connections and processes that open on first use, once per event loop."""

import asyncio
import contextvars
import weakref
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_Held = dict[asyncio.AbstractEventLoop, tuple[asyncio.Task[None], asyncio.Future[Any]]]


class PerLoop(Generic[T]):
    """Holds `async with open()` in a task of its own, so any task may use the value and none has to close it.

    It closes at `aclose()`, when `asyncio.run` ends, or when this object is collected (unless `open` refers to it).
    """

    def __init__(self, open: Callable[[], AbstractAsyncContextManager[T]]) -> None:
        self._open = open
        self._held: _Held = {}
        weakref.finalize(self, _abandon, self._held)

    async def get(self) -> T:
        """This loop's value. If opening fails, every waiter gets the error and the next call tries again."""
        loop = asyncio.get_running_loop()
        if loop not in self._held:
            ready = loop.create_future()
            task = loop.create_task(_hold(self._open, ready, self._held), context=contextvars.Context())
            self._held[loop] = task, ready
        opened: asyncio.Future[T] = self._held[loop][1]
        return opened.result() if opened.done() else await asyncio.shield(opened)

    def peek(self) -> T | None:
        """This loop's value if it is open already."""
        held = self._held.get(asyncio.get_running_loop())
        return held[1].result() if held and held[1].done() else None

    async def aclose(self, *, everywhere: bool = True) -> None:
        """Close this loop's value and wait for that. Other loops are told to close theirs, if `everywhere`."""
        held = self._held.pop(asyncio.get_running_loop(), None)
        if everywhere:
            _abandon(self._held, drive=False)
        if held:
            held[0].cancel()
            await asyncio.wait([held[0]])
            held[1].cancel()


async def _hold(open: Callable[[], AbstractAsyncContextManager[T]], ready: asyncio.Future[T], held: _Held) -> None:
    loop = asyncio.get_running_loop()
    try:
        async with open() as value:
            ready.set_result(value)
            await loop.create_future()
    except Exception as error:
        if ready.done():
            import logging

            logging.getLogger("agentx").debug("A resource closed with an error", exc_info=True)
        else:
            ready.set_exception(error)
            ready.exception()  # its waiters may all have left
    finally:
        ready.cancel()
        if loop in held and held[loop][1] is ready:
            del held[loop]


def _abandon(held: _Held, *, drive: bool = True) -> None:
    for loop in list(held):
        task, _ = held.pop(loop, (None, None))
        if task is None or loop.is_closed():
            continue
        # The callback keeps the task alive until it has finished closing.
        _closing.add(task)
        loop.call_soon_threadsafe(task.add_done_callback, _closing.discard)
        loop.call_soon_threadsafe(task.cancel)
        if drive and not loop.is_running() and asyncio._get_running_loop() is None:
            loop.run_until_complete(asyncio.wait([task]))


_closing: set[asyncio.Task[None]] = set()
