"""A span of work that a deadline or a journal entry can cut short."""

import asyncio
from collections.abc import Callable
from types import TracebackType
from typing import Self

from .guards import seconds_left
from .run import Run


class Interrupted(Exception):
    """The work in a window was cancelled: by its own timeout if `timed_out`."""

    def __init__(self, timed_out: bool) -> None:
        self.timed_out = timed_out


class Window:
    """An abort always cuts it. A `soft` one is also cut by urgent input and by the run's time limit."""

    def __init__(
        self, run: Run, *, soft: bool, timeout: float | None = None, until: Callable[[], object] | None = None
    ) -> None:
        self._run, self.soft, self.timeout, self._until = run, soft, timeout, until
        self._timer = asyncio.timeout(None)
        self._own_deadline = self._fired = False

    async def __aenter__(self) -> Self:
        await self._timer.__aenter__()
        self._run.windows.add(self)
        self.arm()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._run.windows.discard(self)
        try:
            await self._timer.__aexit__(kind, error, trace)
        except TimeoutError:
            raise Interrupted(self._own_deadline and not self._fired) from None

    def arm(self, *, paused: bool = False) -> None:
        """Start the clock afresh, or stop it."""
        if self._fired or self._timer.expired():
            return
        left = seconds_left(self._run) if self.soft else None
        self._own_deadline = self.timeout is not None and (left is None or self.timeout <= left)
        delay = self.timeout if self._own_deadline else left
        self._timer.reschedule(None if paused or delay is None else asyncio.get_running_loop().time() + delay)
        self.review()

    def review(self) -> None:
        if self._fired or self._timer.expired():
            return
        reason = self._run.interruption()
        if reason == "abort" or (reason and self.soft) or (self._until and self._until()):
            self._fired = True
            self._timer.reschedule(0)
