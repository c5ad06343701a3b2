"""Server-sent events. A stream pulls from the journal at its reader's pace, so nothing queues up for a slow one."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from agentx.components import dump_json

from .errors import Refused
from .settings import Settings

_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
_TURN = 64


def frame(data: dict[str, Any], number: int | None = None) -> bytes:
    """One event. JSON escapes CR and LF, so no text can end it early; the others end a line for careless readers."""
    line = dump_json(data)
    if not line.isascii():
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return b"%bdata: %b\n\n" % (b"" if number is None else b"id: %d\n" % number, line)


class Streams:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held: Counter[str | None] = Counter()
        self._total = 0
        self._pumps: set[asyncio.Task[None]] = set()

    @contextmanager
    def slot(self, owner: str | None) -> Iterator[None]:
        """Count a connection that stays open."""
        if self._total >= self._settings.max_streams or self._held[owner] >= self._settings.max_per_owner:
            raise Refused(429, "Too many streams are open. Close some, or try again shortly.")
        self._total += 1
        self._held[owner] += 1
        try:
            yield
        finally:
            self._total -= 1
            self._held[owner] -= 1
            if not self._held[owner]:
                del self._held[owner]

    def response(self, frames: AsyncIterator[bytes]) -> ASGIApp:
        return lambda scope, receive, send: self._serve(frames, scope, receive, send)

    def end(self) -> None:
        for pump in self._pumps:
            pump.cancel()

    async def _serve(self, frames: AsyncIterator[bytes], scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, more: bool = True) -> None:
            async with asyncio.timeout(self._settings.client_timeout):
                await send({"type": "http.response.body", "body": body, "more_body": more})

        async def pump() -> None:
            sent = 0
            async for body in frames:
                await write(body)
                if not (sent := sent + 1) % _TURN:
                    await asyncio.sleep(0)  # a long replay must not hold up other requests

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(self._settings.keepalive)
                await write(b":\n\n")

        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        tasks = [asyncio.create_task(work) for work in (pump(), keep_alive(), disconnected(receive))]
        self._pumps.add(tasks[0])
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._pumps.discard(tasks[0])
            for task in tasks:
                task.cancel()
        try:
            for task in done:
                if not task.cancelled():
                    task.result()
            await write(b"", more=False)
        except OSError:  # the reader is gone, or too slow; it can reconnect where it was
            return


async def disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
