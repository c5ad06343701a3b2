"""The two timeouts of one request, on one timer: a timer per read would cost more than decoding a delta."""

import asyncio
import math
from collections.abc import Coroutine
from time import monotonic
from typing import Any

from .failures import Silent


class Watchdog:
    def __init__(self, timeout: float | None, idle_timeout: float | None) -> None:
        self._heard = monotonic()
        self._deadline, self._idle = self._heard + (timeout or math.inf), idle_timeout or math.inf
        self._scope = asyncio.timeout(None)
        self._timer: asyncio.TimerHandle | None = None

    def alive(self) -> None:
        self._heard = monotonic()

    async def guard(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            async with self._scope:
                self._check()
                await work
        except TimeoutError:
            raise Silent("timeout" if monotonic() >= self._deadline else "idle_timeout") from None
        finally:
            if self._timer:
                self._timer.cancel()

    def _check(self) -> None:
        left = min(self._deadline, self._heard + self._idle) - monotonic()
        if left <= 0:
            self._scope.reschedule(0)
        elif left < math.inf:
            self._timer = asyncio.get_running_loop().call_later(left, self._check)
