"""Who may send a request now. One throttle serves every run, loop and thread that shares a model."""

import asyncio
import math
import random
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass

from agentx.components import Emit, ModelError, Progress, RateLimited

from .settings import require_positive

LONGEST_WAIT = 60.0
_PATIENCE = 8
"""A queued request fails after this many cool-downs with no success between them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RateLimit:
    """Limits on one model, across all the runs that share it. Requests are spread evenly over the minute."""

    concurrency: int = 512
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None

    def __post_init__(self) -> None:
        require_positive(**{name: getattr(self, name) for name in self.__slots__})


def backoff(error: ModelError, failures: int) -> float:
    """Seconds to wait after this many earlier failures: the server's hint, or else a doubling pause."""
    if error.retry_after is not None:
        return min(error.retry_after, LONGEST_WAIT)
    first = 1.0 if isinstance(error, RateLimited) else 0.5
    return min(first * 2.0 ** min(failures, 10), LONGEST_WAIT / 2) * random.uniform(0.7, 1)


class Throttle:
    """A first-come queue. A 429 pauses it and halves its concurrency, and each success adds one back."""

    def __init__(self, limit: RateLimit, label: str) -> None:
        self._limit, self._label = limit, label
        self._per_request = 60 / (limit.requests_per_minute or math.inf)
        self._per_token = 60 / (limit.tokens_per_minute or math.inf)
        self._lock = threading.Lock()
        self._queue: OrderedDict[asyncio.Event, asyncio.AbstractEventLoop] = OrderedDict()
        self._active, self._width = 0, limit.concurrency
        self._cool_until = self._requests_until = self._tokens_until = 0.0
        self._cooldowns = 0

    async def enter(self, tokens: int, emit: Emit) -> None:
        """Wait for a turn to send about this many tokens. Every return needs a `leave`."""
        with self._lock:
            if not self._queue and not self._admit(tokens):
                return
            woken, cooldowns = asyncio.Event(), self._cooldowns
            self._queue[woken] = asyncio.get_running_loop()
        try:
            if (pause := self._cool_until - time.monotonic()) > 0:
                emit(Progress(f"{self._label} is limiting requests. Waiting {pause:.1f} s."))
            while True:
                with self._lock:
                    if self._cooldowns - cooldowns >= _PATIENCE:
                        raise RateLimited(f"{self._label} keeps limiting requests. Try again later.")
                    if not (delay := self._admit(tokens) if next(iter(self._queue)) is woken else math.inf):
                        return
                    woken.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if delay == math.inf else delay):
                        await woken.wait()
        finally:
            with self._lock:
                del self._queue[woken]
                self._wake()

    def leave(self, *, succeeded: bool, correction: int, limited: RateLimited | None) -> None:
        """`correction` is how many more tokens the request took than it entered with."""
        with self._lock:
            if limited:
                now = time.monotonic()
                # Requests that were sent together are refused together, and count once.
                self._cooldowns += now >= self._cool_until
                self._cool_until = max(self._cool_until, now + backoff(limited, max(0, self._cooldowns - 1)))
                self._width = max(1, min(self._width, self._active) // 2)
            elif succeeded:
                self._cooldowns, self._width = 0, min(self._width + 1, self._limit.concurrency)
            self._active -= 1
            self._tokens_until += correction * self._per_token
            self._wake()

    def _admit(self, tokens: int) -> float:
        """Take a turn and return zero, or return how long until one may be free."""
        if self._active >= self._width:
            return math.inf
        now = time.monotonic()
        if (delay := max(self._cool_until, self._requests_until, self._tokens_until) - now) > 0:
            return delay
        self._active += 1
        self._requests_until, self._tokens_until = now + self._per_request, now + tokens * self._per_token
        return 0

    def _wake(self) -> None:
        for woken, loop in self._queue.items():
            loop.call_soon_threadsafe(woken.set)
            break
