"""How quickly the agentx command starts and responds, timed from outside through a pseudo-terminal. POSIX only."""

import asyncio
import fcntl
import json
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

from agentx.components import Message
from agentx.components.testing import ScriptedModel
from agentx.providers.testing import StrictServer
from agentx.runtime import Agent, SQLiteStore

AGENTX = str(Path(sys.executable).with_name("agentx"))
ANSWER = "Here is **step {0}**:\n\n- read `file_{0}.py`\n- 修改配置\n\n```python\ndef step():\n    return {0}\n```"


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


def help_time() -> float:
    began = time.perf_counter()
    subprocess.run([AGENTX, "--help"], check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - began) * 1000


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


def long_session(server: StrictServer, messages: int) -> list[tuple[str, float, float | None]]:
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
            ("agentx --help", statistics.median(help_time() for _ in range(11)), 150),
            ("chat: start to a typed key on screen", typed, 600),
            ("chat: start to the session being open", opened, None),
            *long_session(server, 1000),
            *long_session(server, 10_000),
        ]
    for name, took, target in figures:
        print(f"{name:52}{took:7.0f} ms" + (f"  (target {target}{', MISSED' * (took > target)})" if target else ""))
    return int(any(target and took > target for _, took, target in figures))


if __name__ == "__main__":
    sys.exit(main())
