"""The parent's side of the worker.

In this process the engine would hold the GIL while it loads, write to the terminal, and be impossible to interrupt.
"""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..protocols.codec import Json


class Engine:
    """One worker process, which any event loop may use."""

    def __init__(self, source: str) -> None:
        self.loaded: Json | None = None
        self.ended: Json | None = None
        self._ids = itertools.count()
        self._listeners: dict[int, Callable[[Json], object]] = {}
        self._lock, self._writing = threading.Lock(), threading.Lock()
        started: Future[subprocess.Popen[bytes]] = Future()
        self._reader = threading.Thread(target=self._run, args=(source, started), daemon=True)
        self._reader.start()
        self._process = started.result()

    def stop(self) -> None:
        self._process.kill()
        if threading.current_thread() is not self._reader:
            self._reader.join()

    async def exchange(self, request: Callable[[Json], Json]) -> AsyncGenerator[Json, None]:
        """News of the loading, and then the events of one reply. `request` is given what the loading found."""
        loop, id = asyncio.get_running_loop(), next(self._ids)
        inbox: asyncio.Queue[Json] = asyncio.Queue()
        with self._lock:
            self._listeners[id] = lambda news: loop.call_soon_threadsafe(inbox.put_nowait, news)
            if known := self.ended or self.loaded:
                inbox.put_nowait(known)
        try:
            while "done" not in (news := await inbox.get()):
                if "ready" in news:
                    self._send({"id": id, "request": request(news)})
                else:
                    yield news
        finally:
            with self._lock:
                del self._listeners[id]
            if self.loaded:
                self._send({"id": id})

    def _send(self, order: Json) -> None:
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):  # the reader reports a worker that has died
            self._process.stdin.write(json.dumps(order).encode() + b"\n")
            self._process.stdin.flush()

    def _run(self, source: str, started: "Future[subprocess.Popen[bytes]]") -> None:
        # Started here, because on Linux the worker dies with the thread that started it.
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), source]
        options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
        options["env"] = {"RUST_LOG": "error", "HF_HUB_DISABLE_TELEMETRY": "1", **os.environ}
        try:
            with tempfile.TemporaryFile() as log, subprocess.Popen(command, stderr=log, **options) as process:
                started.set_result(process)
                for line in process.stdout or ():
                    self._tell(json.loads(line) if line.endswith(b"\n") else {})
                status = process.wait()
                log.seek(0)
                self._tell({"error": f"Exit status {status}: {log.read()[-2000:]!r}", "stage": "exit"})
        except OSError as error:
            if not started.done():
                started.set_exception(error)

    def _tell(self, news: Json) -> None:
        with self._lock:
            if "ready" in news:
                self.loaded = news
            elif "error" in news and "id" not in news:
                self.ended = self.ended or news
            for id, listener in self._listeners.items():
                if news and news.get("id", id) == id:
                    with suppress(RuntimeError):  # its loop has closed
                        listener(news)
