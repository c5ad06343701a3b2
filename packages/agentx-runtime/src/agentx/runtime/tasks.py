"""Waiting for tasks and closing resources, in ways that leave none behind."""

import asyncio
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

T = TypeVar("T")


async def uninterrupted(work: Coroutine[Any, Any, T]) -> T:
    """Let `work` finish before a cancellation of the caller goes through."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await wait_out([task])
        raise


async def wait_out(tasks: Sequence[asyncio.Task[Any]]) -> None:
    """Wait for tasks to end, however often the caller is cancelled. For a caller that is about to raise."""
    while not all(task.done() for task in tasks):
        with suppress(asyncio.CancelledError):
            await asyncio.wait(tasks)
    for task in tasks:
        if not task.cancelled():
            task.exception()


async def gather_all(tasks: Sequence[asyncio.Task[Any]]) -> None:
    """Wait for every task. If one fails or the caller is cancelled, cancel the rest and wait for those too."""
    try:
        await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await wait_out(tasks)
        raise


async def close_all(parts: Iterable[Any]) -> None:
    """Call every part's `aclose`, last first, even if some fail."""
    async with AsyncExitStack() as stack:
        for part in parts:
            stack.push_async_callback(part.aclose)
