"""A model that says what the test tells it to."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from agentx.core import AgentXError

from ..encoding import jsonable
from ..events import Emit, ReasoningDelta, TextDelta
from ..messages import Message, Reasoning, Text, ToolCall
from ..model import Model, ModelRequest, Reply
from ..usage import Usage

Line = str | ToolCall | Sequence[str | Text | Reasoning | ToolCall] | Reply | Exception
Step = Line | Callable[[ModelRequest], Line | Awaitable[Line]]


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A tool call for a script."""
    return ToolCall("", name, jsonable(arguments))


class ScriptExhausted(AgentXError, AssertionError):
    """The model was asked for more replies than its script has."""


class ScriptedModel(Model):
    """Gives one reply per request: text, a call, a list of those, a `Reply`, an error, or a function of the request.

    Text is streamed word by word, `delay` seconds apart. Every reply reports `usage`.
    """

    def __init__(
        self,
        script: Iterable[Step],
        *,
        context_window: int | None = None,
        usage: Usage | None = None,
        delay: float = 0,
    ) -> None:
        self.requests: list[ModelRequest] = []
        self._script = iter(script)
        self._context_window = context_window
        self._usage = usage or Usage()
        self._delay = delay

    @property
    def name(self) -> str:
        return "scripted"

    @property
    def context_window(self) -> int | None:
        return self._context_window

    @property
    def priced(self) -> bool:
        return self._usage.cost is not None

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        self.requests.append(request)
        number, step = len(self.requests), next(self._script, None)
        if step is None:
            raise ScriptExhausted(f"The script has no reply for request {number}. Add one.")
        await asyncio.sleep(0)
        line = step(request) if callable(step) else step
        reply = self._reply(await line if inspect.isawaitable(line) else line, number)
        for part in reply.message.parts:
            if isinstance(part, Reasoning):
                emit(ReasoningDelta(part.text))
            elif isinstance(part, Text):
                for word in re.findall(r"\s*\S+|\s+", part.text):
                    emit(TextDelta(word))
                    if self._delay:
                        await asyncio.sleep(self._delay)
        return reply

    def _reply(self, line: Line, number: int) -> Reply:
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        items = [line] if isinstance(line, str | ToolCall) else line
        parts = [Text(item) if isinstance(item, str) else item for item in items]
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall) and not part.id:
                parts[index] = replace(part, id=f"call_{number}_{index}")
        return Reply(Message("assistant", tuple(parts)), self._usage)
