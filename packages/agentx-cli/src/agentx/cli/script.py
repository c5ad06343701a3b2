"""Running without a person: the answer goes to stdout, activity to stderr, and the outcome to the exit code."""

import argparse
import atexit
import gc
import shlex
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

from agentx.components import jsonable
from agentx.runtime import Event, Finished, Nested, Response, Result, Session, Store

from .choices import Choices
from .loglines import LogLines
from .terminal import json_line, one_line, printable, say, show_progress
from .wording import call_line, heading, request_in_full
from .workbench import Workbench

EXIT_CODES = {"completed": 0, "failed": 1, "blocked": 3, "canceled": 130}
_RESULT_FIELDS = ("status", "text", "session_id", "usage", "steps", "duration", "blockers", "pending", "next_action")


@asynccontextmanager
async def unattended(
    store: Store, session_id: str | None, choices: Choices, *, dev: bool
) -> AsyncIterator[Session[str]]:
    atexit.register(gc.freeze)  # all is closed by then, and collecting an SDK's classes takes a fifth of a short run
    with LogLines(lambda line: say(f"agentx: {line}")):
        async with aclosing(Workbench(choices.folder, store, dev=dev)) as bench:
            agent = bench.agent(choices)
            if bench.project.wants_trust:
                say(
                    "agentx: .agentx/ is not trusted, so only its restrictions apply. Read it, then run `agentx trust`."
                )
            async with agent.session(session_id, metadata=bench.pinned(choices).metadata) as session:
                yield session


async def report(response: Response[str], args: argparse.Namespace) -> int:
    """Show a run as it goes, and return its exit code. A failure is raised."""
    printer = _Printer()
    try:
        async for event in response.events():
            if args.json:
                print(json_line(_as_json(event)), flush=True)
            else:
                printer.show(event)
    finally:
        printer.end_line()
    result = await response.result()
    if result.status == "blocked":
        _explain_block(result, f" --store {shlex.quote(args.store)}" if args.store else "")
    return EXIT_CODES[result.status]


class _Printer:
    def __init__(self) -> None:
        self._mid_line = self._streamed = False
        self._said = self._held = self._progress = ""

    def show(self, event: Event) -> None:
        if event.type == "progress" and event.call_id is None:
            self._show_progress(event.text)
            return
        self._show_progress("")
        if event.type == "text_delta":
            self._streamed = True
            self._write(event.text)
        elif event.type == "replied":
            self._said = event.message.text
            self._write("" if self._streamed else self._said)
            self.end_line()
        elif event.type == "reset" and self._streamed:
            self.end_line()
            say(f"(the text above was abandoned: {event.reason})")
        elif event.type == "finished" and event.result.status == "completed" and event.result.text != self._said:
            self._write(event.result.text)
        elif line := _activity(event):
            say(line)

    def end_line(self) -> None:
        self._show_progress("")
        if self._mid_line:
            print(flush=True)
        self._mid_line = self._streamed = False
        self._held = ""

    def _show_progress(self, text: str) -> None:
        if (text or self._progress) and not self._mid_line:
            show_progress(text)
            self._progress = text

    def _write(self, text: str) -> None:
        text = self._held + text
        self._held = "\r" if text.endswith("\r") else ""  # it may be half of a line break
        if text := text.removesuffix("\r"):
            print(printable(text), end="", flush=True)
            self._mid_line = not text.endswith("\n")


def _activity(event: Event) -> str | None:
    if isinstance(event, Nested):
        line = _activity(event.event)
        return line and f"  {event.agent}: {line}"
    if event.type == "tool_started":
        return f"→ {call_line(event.call)}"
    if event.type == "tool_finished" and event.result.is_error:
        return f"✗ {event.result.name}: {one_line(event.result.text)}"
    return "(compacted the context)" if event.type == "compacted" else None


def _as_json(event: Event) -> Any:
    if isinstance(event, Finished):
        return jsonable({"type": event.type} | {name: getattr(event.result, name) for name in _RESULT_FIELDS})
    return jsonable(event)


def _explain_block(result: Result[str], store_flag: str) -> None:
    session = shlex.quote(result.session_id) + store_flag
    for pending in result.pending:
        say(f"{heading(pending)} [{pending.id}]\n  " + request_in_full(pending).replace("\n", "\n  "))
    if result.pending:
        flag = {"approval": "", "question": " --answer TEXT", "unknown_outcome": " --retry"}[result.pending[0].kind]
        say(f"agentx: blocked. To go on: agentx approve {session}{flag} && agentx resume {session}")
    elif result.blockers == ("step_limit",):
        say(f"agentx: blocked after {result.steps} model calls. To allow more: agentx resume {session} --steps N")
    else:
        say(f"agentx: blocked ({', '.join(result.blockers)}). {result.next_action} To go on: agentx resume {session}")
