"""The open session: what the user's words do to it, and what of it is on the screen."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from textual.content import Content

from agentx.components import PathPolicy, ToolError
from agentx.core import AgentXError, Canceled
from agentx.runtime import Pending, Response, Session

from ..choices import Choices
from ..terminal import one_line
from ..wording import cost, heading, request_in_full, tokens
from ..workbench import Workbench
from .mentions import with_attachments
from .narrator import Narrator
from .request import answers
from .text import diff, plain

if TYPE_CHECKING:
    from .app import ChatApp

_SPELLED = {"yes": "y", "no": "n", "always": "a", "retry": "r"}


class Conversation:
    session: Session[str]

    def __init__(self, app: "ChatApp", bench: Workbench, choices: Choices) -> None:
        self.app, self.bench, self.choices = app, bench, choices
        self.policy = PathPolicy(bench.project.folder, exclude=bench.project.hidden)
        self._narrator = Narrator(app.transcript)
        self._following: asyncio.Task[None] | None = None
        self._saved = choices

    async def open(self, session_id: str | None, choices: Choices) -> None:
        """Switch to a stored session, or (None) a new one. A run that a crash cut off goes on."""
        choices = replace(self.bench.pinned(choices), short_files=None)
        agent = await asyncio.to_thread(self.bench.agent, choices)  # it may import an SDK
        session = await agent.session(session_id, metadata=choices.metadata).__aenter__()
        await self.close()
        self.session, self.choices, self._saved = session, choices, choices
        self._narrator = Narrator(self.app.transcript)
        self.app.transcript.clear()
        for entry in (entries := session.entries):
            self._narrator.show(entry)
        self._following = asyncio.create_task(self._follow(len(entries)))
        self.watch(self._following)
        await self.refresh()
        decided = any(entry.type == "decided" for entry in entries[-1:]) and not session.pending
        if session.status == "running" or decided or (session.queue and not session.pending):
            self.watch(self._resume())

    async def close(self) -> None:
        """Stop the run, if there is one. The journal stays fit to continue."""
        if following := self._following:
            self._following = None
            following.cancel()
            await asyncio.wait([following])
            await self.session.__aexit__(asyncio.CancelledError)
            await self.session.agent.release(self.session.id)

    async def choose(self, choices: Choices) -> None:
        """Change the model or the permissions from the next step on, keeping the conversation."""
        self.session.agent = await asyncio.to_thread(self.bench.agent, choices)
        self.choices = choices
        await self._save_choices()
        await self.refresh()

    async def say(self, text: str, asked: Pending | None) -> None:
        """Decide the request that was on screen, or else send a message, which steers a run that is under way."""
        session, letter = self.session, _SPELLED.get(text.lower(), text.lower())
        if asked and asked.kind == "question":
            await session.answer(asked.id, text, by="terminal")
        elif not (asked and letter in answers(asked)):
            self.watch((await session.send(with_attachments(text, self.policy))).result())
            return await self._save_choices()
        elif letter == "n":
            await session.deny(asked.id, by="terminal")
        elif letter == "r":
            await session.retry(asked.id, by="terminal")
        else:
            await session.approve(asked.id, remember=letter == "a", by="terminal")
        return self.watch(self._resume())

    def watch(self, work: Awaitable[object]) -> None:
        """Let work go on while the user types, and show its error unless the journal already has."""

        async def watched() -> None:
            try:
                await work
            except AgentXError as error:
                if error.result is None and not isinstance(error, Canceled):
                    self.app.transcript.problem(str(error))

        self.app.run_worker(watched())

    async def refresh(self) -> None:
        """Bring the status bar and the request panel up to date."""
        session, panel = self.session, self.app.request
        pending = next(iter(session.pending), None)
        self._show_status()
        if pending is None:
            panel.hide()
        elif pending != panel.pending:
            panel.show(pending, heading(pending), await self._detail(pending))

    async def _resume(self) -> None:
        response: Response[str] = await self.session.resume()
        await response.result()

    async def _follow(self, after: int) -> None:
        async for number, event in self.session.follow(after):
            progress = self._narrator.progress
            self._narrator.show(event)
            if number or progress != self._narrator.progress:
                await self.refresh()

    async def _save_choices(self) -> None:
        if self._saved != self.choices and (info := await self.bench.store.info(self.session.id)):
            await self.bench.store.create(replace(info, metadata=self.choices.metadata))
            self._saved = self.choices

    async def _detail(self, pending: Pending) -> Content:
        if pending.kind == "approval":
            with suppress(ToolError):  # the call would fail, so its arguments are all there is to show
                if change := await self.bench.toolkit.files.preview(pending.tool, pending.arguments):
                    return diff(change)
        return plain(request_in_full(pending))

    def _show_status(self) -> None:
        session, agent = self.session, self.session.agent
        window, used = agent.model.context_window, session.context_tokens
        mode = agent.permissions.mode if agent.permissions else "default"
        figures = [
            *([] if mode == "default" else [mode]),
            *(["dev"] if self.bench.dev else []),
            f"{tokens(used)}/{tokens(window)} ({used / window:.0%})" if window else f"{tokens(used)} tokens",
            cost(session.usage),
        ]
        activity = [f"Queued: {one_line(item.text)}" for item in session.queue[-3:]]
        if session.status == "running" and not session.pending:
            activity.append(f"{one_line(self._narrator.progress) or 'Working…'}  (type to steer, Esc to interrupt)")
        self.app.show_status(agent.model.name, " · ".join(figures), "\n".join(activity))
