"""One running command. Threads watch it, so it belongs to no event loop."""

import asyncio
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from io import BufferedReader
from pathlib import Path
from typing import cast

from ..capture import Capture
from ..output import MAX_CHARS, noted
from ..processes import Lifeline

MAX_OUTPUT_BYTES = 256 * 2**20
GRACE = 1.0
"""Seconds between asking a command to end and killing it."""


class Job:
    def __init__(self, argv: Sequence[str], folder: Path, env: Mapping[str, str], timeout: float | None) -> None:
        # In a session of its own it has no terminal, so a prompt fails instead of waiting or reaching the host's.
        self._process = subprocess.Popen(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            self._lifeline = Lifeline(self._process.pid)
        except OSError:
            self._process.kill()
            raise
        self._output = Capture(MAX_CHARS // 3, MAX_CHARS * 2 // 3)
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()  # so that no waiter can cancel it
        self._timers: list[threading.Timer] = []
        self._why_stopped = ""
        self._left_processes = False
        if timeout:
            self._after(timeout, self.stop, f"Timed out after {timeout:g} s. Raise timeout, or use background=true.")
        threading.Thread(target=self._watch, name="agentx-job", daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._ended.done()

    @property
    def exit_code(self) -> int | None:
        """None while it runs, and if we stopped it."""
        return None if self.running or self._why_stopped else self._process.returncode

    def stop(self, why: str = "Killed.") -> None:
        if self._process.returncode is None and not self._why_stopped:
            self._why_stopped = why
            self._lifeline.signal(signal.SIGTERM)
            self._after(GRACE, self._process.kill)

    async def wait(self, seconds: float | None = None) -> None:
        ended = asyncio.wrap_future(self._ended)
        try:
            await asyncio.wait([ended], timeout=seconds)
        finally:
            ended.cancel()

    def report(self) -> str:
        """The output since the last report, and how the command stands."""
        running = self.running  # first, so that no output can come between the last take and "ended"
        head, missing, tail = self._output.take()
        gap = f"\n[{missing} characters left out. To see all, redirect the output to a file.]\n" if missing else ""
        state = "Still running." if running else self._why_stopped or f"Exit code {self._process.returncode}."
        left = self._left_processes and not (running or self._why_stopped)
        return noted(head + gap + tail, "What it left running was killed. Use background=true." * left, state)

    def _after(self, seconds: float, action: Callable[..., None], *arguments: str) -> None:
        timer = threading.Timer(seconds, action, arguments)
        timer.daemon = True
        self._timers.append(timer)
        timer.start()

    def _watch(self) -> None:
        def flooded() -> None:
            self.stop(f"Killed after {MAX_OUTPUT_BYTES >> 20} MB of output.")

        pipe = cast(BufferedReader, self._process.stdout)
        reader = threading.Thread(target=self._output.drain, args=(pipe, MAX_OUTPUT_BYTES, flooded), daemon=True)
        reader.start()
        self._process.wait()
        reader.join(GRACE / 4)  # children that are only finishing their output
        self._left_processes = reader.is_alive()
        self._lifeline.cut()
        reader.join(GRACE)  # not for ever: a daemon that left the session may hold the pipe
        for timer in self._timers:
            timer.cancel()
        self._ended.set_result(None)
