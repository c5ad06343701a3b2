"""How quickly each agentx command finishes and the chat responds, timed from outside. POSIX only."""

import asyncio
import fcntl
import json
import os
import pty
import runpy
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from agentx.components import Message
from agentx.components.testing import ScriptedModel, call
from agentx.providers.testing import StrictServer
from agentx.runtime import Agent, SQLiteStore

AGENTX = str(Path(sys.executable).with_name("agentx"))
ANSWER = "Here is **step {0}**:\n\n- read `file_{0}.py`\n- 修改配置\n\n```python\ndef step():\n    return {0}\n```"
APP = """
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent, Limits

def look(n: int) -> str:
    return f"Result {n}. " * 20

agent = Agent(ScriptedModel([]), tools=[look], limits=Limits(steps=None))
"""
Figure = tuple[str, float, float | None]
"""What was timed, its milliseconds, and its target."""


class Terminal:
    def __init__(self, *words: str) -> None:
        self._fd, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self._process = subprocess.Popen([AGENTX, *words], stdin=child, stdout=child, stderr=child)
        os.close(child)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._fd)

    def until(self, shown: str, typed: str = "") -> float:
        """Type, and return the milliseconds until the text is drawn."""
        began, seen = time.perf_counter(), b""
        os.write(self._fd, typed.encode())
        while shown.encode() not in seen:
            if not select.select([self._fd], [], [], 30)[0]:
                sys.exit(f"{shown!r} never appeared")
            seen = seen[-100:] + os.read(self._fd, 2**16)
        return (time.perf_counter() - began) * 1000

    def settle(self) -> None:
        while select.select([self._fd], [], [], 0.3)[0]:
            os.read(self._fd, 2**16)


def finish_time(*words: str, shows: str, times: int = 3) -> float:
    """The median milliseconds from start to exit, for a command that must print `shows`."""
    took = []
    for _ in range(times):
        began = time.perf_counter()
        done = subprocess.run([AGENTX, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        took.append((time.perf_counter() - began) * 1000)
        if done.returncode or shows not in done.stdout:
            sys.exit(f"agentx {' '.join(words)} did not print {shows!r}:\n{done.stderr[-2000:]}")
    return statistics.median(took)


def at_ten_times(name: str, usual: int, measure: Callable[[int], float]) -> list[Figure]:
    """Time must grow no faster than the job."""
    took = measure(usual)
    return [(name.format(usual), took, None), (name.format(10 * usual), measure(10 * usual), 10 * took)]


def run_time(server: StrictServer, steps: int) -> float:
    """Each step reads another file. The time includes the server's checks of every request."""
    for n in range(steps):
        Path(f"file_{n}.txt").write_text(f"Line {n}.\n" * 20)
    server.replies += [*(call("read_file", path=f"file_{n}.txt") for n in range(steps)), "All read"] * 3
    return finish_time("run", "--steps", str(steps + 1), "Read every file", shows="All read")


def list_time(sessions: int) -> float:
    async def fill() -> None:
        agent = Agent(ScriptedModel(["Done"] * sessions), store=SQLiteStore(path))
        for first in range(0, sessions, 100):
            await asyncio.gather(*(agent.run(f"Job {n}.", metadata=folder) for n in range(first, first + 100)))
        await agent.store.aclose()

    path, folder = f"list-{sessions}.db", {"agentx.cli": {"folder": os.getcwd()}}
    asyncio.run(fill())
    return finish_time("sessions", "list", "--store", path, shows=f"Job {sessions - 1}.")


def recorded_session() -> Iterator[Figure]:
    Path("app.py").write_text(APP)
    for steps in (200, 2000):
        model = ScriptedModel([*(call("look", n=n) for n in range(steps)), "All seen"])
        agent = runpy.run_path("app.py")["agent"].replace(model=model, store=SQLiteStore("recorded.db"))
        agent.run_sync("Look", session_id=f"s{steps}")
    for name, rest, shows in (
        ("sessions show", "s{} --store recorded.db", "All seen"),
        ("sessions export", "s{0} s{0}.jsonl --store recorded.db", ""),
        ("inspect", "s{} --store recorded.db", ".html"),
        ("replay", "app:agent s{}.jsonl", "Matches the record"),
    ):

        def measure(steps: int, line: str = f"{name} {rest}", shows: str = shows) -> float:
            return finish_time(*line.format(steps).split(), shows=shows)

        yield from at_ten_times(name + ": {:,} steps", 200, measure)


def start_times() -> tuple[float, float]:
    """From the start to a typed character on the screen, and to the session being open."""
    began = time.perf_counter()
    with Terminal() as terminal:
        terminal.until("for commands")
        terminal.until("Ω", "Ω")
        typed = time.perf_counter()
        terminal.until("openai-chat:bench")
        return (typed - began) * 1000, (time.perf_counter() - began) * 1000


async def store_session(path: str, messages: int) -> None:
    turns = ((Message.user(f"Do step {n}"), Message.assistant(ANSWER.format(n))) for n in range(messages // 2))
    agent = Agent(ScriptedModel(["Finished"]), store=SQLiteStore(path))
    history = [message for turn in turns for message in turn]
    await agent.run("Go on", history=history, metadata={"agentx.cli": {"folder": os.getcwd()}})
    await agent.store.aclose()


def long_session(server: StrictServer, messages: int) -> list[Figure]:
    asyncio.run(store_session(f"{messages}.db", messages))
    with Terminal("--continue", "--store", f"{messages}.db") as terminal:
        opened, keys, replies = terminal.until("Finished"), [], []
        for number in range(7):
            terminal.settle()
            keys.append(terminal.until(key := chr(ord("α") + number), key))
            server.replies.append(f"Reply{number}")
            replies.append(terminal.until(f"Reply{number}", "\r"))
    return [
        (f"{messages:,} messages: start to the last one on screen", opened, None),
        (f"{messages:,} messages: key press to screen", statistics.median(keys), 50),
        (f"{messages:,} messages: Enter to the reply on screen", statistics.median(replies), 300),
    ]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, StrictServer([]) as server:
        os.chdir(folder)
        os.environ.update(AGENTX_HOME=f"{folder}/home", TERM="xterm-256color")
        os.mkdir("home")
        entry = {"model": "openai-chat:bench", "base_url": server.url, "context_window": 2_000_000}
        Path("home/models.json").write_text(json.dumps({"bench": entry}))
        Path("home/settings.json").write_text(json.dumps({"model": "bench"}))
        typed, opened = map(statistics.median, zip(*(start_times() for _ in range(5)), strict=True))
        figures = [
            ("agentx --help", finish_time("--help", shows="sessions", times=11), 150),
            ("chat: start to a typed key on screen", typed, 600),
            ("chat: start to the session being open", opened, None),
            *long_session(server, 1000),
            *long_session(server, 10_000),
            *at_ten_times("run: {:,} steps", 20, lambda steps: run_time(server, steps)),
            *at_ten_times("sessions list: {:,} sessions", 1000, list_time),
            *recorded_session(),
        ]
    for name, took, target in figures:
        print(f"{name:52}{took:7.0f} ms" + (f"  (target {target:.0f}{', MISSED' * (took > target)})" if target else ""))
    return int(any(target and took > target for _, took, target in figures))


if __name__ == "__main__":
    sys.exit(main())
