"""Branches that run together, and the moment when none of them can move."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..execution.run import Run
from ..journal.entries import Resumed
from ..tasks import gather_all, wait_out

T = TypeVar("T")


class Clock:
    """The time that waits and deadlines follow. Subclass it to replace that."""

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class Timeline:
    """A branch that must wait parks. Once all have, the run blocks, and resuming replays it up to the same points."""

    def __init__(self, run: Run, clock: Clock, max_wait: float) -> None:
        self._run, self._clock, self._max_wait = run, clock, max_wait
        self._moving = 1
        self._parked: dict[asyncio.Future[None], Callable[[], object]] = {}
        self._alarms: dict[Callable[[], object], float] = {}
        self.wake_at: float | None = None

    async def play(self, program: Coroutine[Any, Any, T]) -> T | None:
        """Run a program to its end, or (None) until it can go no further for now."""
        run, task = self._run, asyncio.create_task(program)
        task.add_done_callback(lambda _: run.changed.set())
        try:
            while not task.done():
                run.changed.clear()
                self._wake()
                delay = None if self.wake_at is None else self.wake_at - self._clock.now()
                if not self._moving and (delay is None or delay > self._max_wait or run.interruption() or run.halt):
                    return None
                await self._rest(delay)
            return task.result()
        finally:
            task.cancel()
            await wait_out([task])

    async def park(self, ready: Callable[[], object]) -> None:
        """Wait until `ready()`, which is asked again after every decision and alarm."""
        if not ready():
            await self._run.journal.commit()
        if not ready():
            woken = asyncio.get_running_loop().create_future()
            self._parked[woken] = ready
            self._stand_still()
            await woken

    async def until(self, moment: float) -> None:
        with self.alarm(moment, lambda: None):
            await self.park(lambda: self._clock.now() >= moment)

    @contextmanager
    def alarm(self, moment: float, ring: Callable[[], object]) -> Iterator[None]:
        self._alarms[ring] = moment
        self._run.changed.set()
        try:
            yield
        finally:
            self._alarms.pop(ring, None)

    async def together(self, count: int, branch: Callable[[int], Awaitable[T]], width: int) -> list[T]:
        """Run `count` branches, at most `width` at a time, and give their results in order."""
        results: dict[int, T] = {}
        numbers, working = iter(range(count)), min(count, width)

        async def work() -> None:
            nonlocal working
            for number in numbers:
                results[number] = await branch(number)
            await self._run.journal.commit()
            working -= 1
            if working:  # the last one hands its turn back to the caller
                self._stand_still()

        tasks = [asyncio.create_task(work()) for _ in range(working)]
        self._moving += max(0, working - 1)
        await gather_all(tasks)
        return [results[number] for number in range(count)]

    def _stand_still(self) -> None:
        self._moving -= 1
        if not self._moving:
            self._run.changed.set()

    def _wake(self) -> None:
        now = self._clock.now()
        for ring in [ring for ring, moment in self._alarms.items() if moment <= now]:
            del self._alarms[ring]
            ring()
        self.wake_at = min(self._alarms.values(), default=None)
        self._run.decisions_seen = len(self._run.journal.state.decisions)
        for woken in [woken for woken, ready in self._parked.items() if ready()]:
            del self._parked[woken]
            if not woken.done():
                self._moving += 1
                woken.set_result(None)

    async def _rest(self, delay: float | None) -> None:
        run, idle = self._run, not self._moving
        if delay is None:
            await run.changed.wait()
            return
        await run.journal.commit()  # a wait counts from when it began, even if this process dies
        # A clock that skips ahead must not do so under a step that is running.
        sleeper = asyncio.create_task(self._clock.sleep(delay) if idle else asyncio.sleep(delay))
        sleeper.add_done_callback(lambda _: None if sleeper.cancelled() else run.changed.set())
        try:
            await run.changed.wait()
            if sleeper.done():
                sleeper.result()
        finally:
            sleeper.cancel()
        if idle:
            run.journal.stage(Resumed(run_id=run.run_id))  # so that the wait is not counted as work
