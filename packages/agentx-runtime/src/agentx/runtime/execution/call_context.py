"""The `ToolContext` of one attempt at one call."""

import asyncio
import hashlib
import threading
import time
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

from agentx.components import Message, Model, ModelRequest, Progress, Reply, ToolError, dump_json

from ..journal.entries import Pending, Spent, ToolStarted
from .consult import consult
from .gate import Launch, new_id
from .guards import over_limit
from .model_call import discard, respond
from .run import Run
from .window import Window


class Suspended(BaseException):
    """The call cannot go on yet, and stays open. Not an `Exception`, so that a tool's own handlers let it through."""


class CallContext:
    def __init__(self, run: Run, launch: Launch, started: ToolStarted, window: Window) -> None:
        self.run, self.record, self.window = run, launch.record, window
        self._started, self._spec = started, launch.tool.spec
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        # What earlier attempts obtained, each given out once more.
        self._answered = [item for item in self.record.questions if item.id in run.journal.state.decisions]
        self._replies = list(self.record.replies)

    @property
    def session_id(self) -> str:
        return self.run.session_id

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def deps(self) -> Any:
        return self.run.deps

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.run.metadata

    @property
    def owner(self) -> str | None:
        return self.run.owner

    @property
    def call_id(self) -> str:
        return self._started.call.id

    @property
    def idempotency_key(self) -> str:
        return self._started.key

    @property
    def state(self) -> MutableMapping[str, Any]:
        return self.run.state_of(self._spec.source or self._spec.name)

    def state_of(self, source: str) -> MutableMapping[str, Any]:
        return self.run.state_of(source)

    def progress(self, text: str, fraction: float | None = None) -> None:
        event = Progress(text, self.call_id, fraction)
        if threading.get_ident() == self._thread:
            self.run.emit(event)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self.run.emit, event)

    async def ask(self, question: str) -> str:
        state = self.run.journal.state
        if pending := next((item for item in self._answered if item.question == question), None):
            self._answered.remove(pending)
        else:
            pending = Pending(id=new_id(), kind="question", call=self._started.call, question=question)
            await self.wait_for([pending])
        decision = state.decisions[pending.id]
        if decision.verdict == "deny":
            raise ToolError(f"The user declined to answer. {decision.text}".strip())
        return decision.text

    async def wait_for(self, requests: Sequence[Pending]) -> None:
        """Return once one of the requests is decided in this process, or suspend the call."""
        journal = self.run.journal
        await journal.commit(*(item for item in requests if item.id not in journal.state.pending))
        self.window.arm(paused=True)
        await consult(self.run, requests)
        if not any(item.id in journal.state.decisions for item in requests):
            raise Suspended
        await journal.commit(replace(self._started, at=journal.entries[-1].at))  # it is about to act again
        self.window.arm()

    async def wait_for_child(self, requests: Sequence[Pending]) -> None:
        """`wait_for` a subagent's requests, which become this session's."""
        await self.wait_for([replace(item, via=self.call_id, at=time.time()) for item in requests])

    async def generate(self, request: ModelRequest | str, model: Model | None = None) -> Reply:
        run = self.run
        request = ModelRequest(messages=[Message.user(request)]) if isinstance(request, str) else request
        digest = _digest(request)
        for spent in self._replies:
            if spent.request == digest and spent.reply:
                self._replies.remove(spent)
                return spent.reply
        if stop := over_limit(run):
            raise ToolError(f"The model was not called: {', '.join(stop.blockers)} reached.")
        with run.reserved_step():
            reply = await respond(run, model or run.agent.model, request, discard)
        if reply is None:
            raise ToolError("A hook stopped the model call.")
        run.journal.stage(Spent(usage=reply.usage, steps=1, call_id=self.call_id, request=digest, reply=reply))
        run.report_spending()
        await run.journal.commit()
        return reply


def _digest(request: ModelRequest) -> str:
    asked = [request.instructions, request.messages, request.output_schema, [tool.name for tool in request.tools]]
    return hashlib.sha256(dump_json(asked)).hexdigest()[:16]
