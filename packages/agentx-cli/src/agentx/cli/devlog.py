"""The developer log: a line of JSON for each request, response, tool call and compaction."""

import os
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from agentx.components import Message, ModelRequest, Reply, RunContext, jsonable
from agentx.runtime import Event, Hook, Nested

from .home import append_private, home
from .terminal import json_line

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|AUTHORIZATION", re.IGNORECASE)
_KEY_SHAPE = r"\b(?:sk-[\w-]{16,}|AIza[\w-]{30,}|gh[pousr]_\w{30,})|(?<=Bearer )[\w.~+/=-]{8,}"
_SHORTEST_KEY = 6
_LOGGED = ("tool_started", "tool_finished", "pending", "decided", "compacted", "stopped")


class DevLog(Hook):
    """A request is written as what it adds to the one before it, so the log grows only as the conversation does."""

    def __init__(self, keys: Callable[[], Iterable[str]]) -> None:
        self.path = home() / "dev.log"
        self._keys = keys
        self._last: dict[str, ModelRequest] = {}
        self._find_secrets()

    def before_model(self, context: RunContext, request: ModelRequest) -> None:
        self._find_secrets()
        last = self._last.get(context.session_id)
        self._last[context.session_id] = request
        if last and (last.instructions, last.tools) == (request.instructions, request.tools):
            kept, head = _shared(last.messages, request.messages), {}
        else:
            tools = [{"name": s.name, "description": s.description, "parameters": s.parameters} for s in request.tools]
            kept, head = 0, {"instructions": request.instructions, "tools": tools}
        self._write(context, {"type": "request", **head, "earlier_messages": kept, "messages": request.messages[kept:]})

    def after_model(self, context: RunContext, reply: Reply) -> None:
        self._write(context, {"type": "response", **jsonable(reply)})

    def event(self, context: RunContext, event: Event) -> None:
        inner = event
        while isinstance(inner, Nested):
            inner = inner.event
        if inner.type in _LOGGED:
            self._write(context, jsonable(event))

    def _find_secrets(self) -> None:
        known = {*self._keys(), *(value for name, value in os.environ.items() if _SECRET_NAME.search(name))}
        long = sorted((key for key in known if len(key) >= _SHORTEST_KEY), key=len, reverse=True)
        self._secrets = re.compile("|".join([*map(re.escape, long), _KEY_SHAPE]))

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            media = value.get("type") in ("image", "file") and "media_type" in value
            return {name: "[media]" if media and name == "data" else self._redacted(v) for name, v in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        return self._secrets.sub("[redacted]", value) if isinstance(value, str) else value

    def _write(self, context: RunContext, record: dict[str, Any]) -> None:
        line = json_line(self._redacted(jsonable({"at": time.time(), "session": context.session_id, **record})))
        append_private(self.path, line)


def _shared(before: Sequence[Message], after: Sequence[Message]) -> int:
    pairs = enumerate(zip(before, after, strict=False))
    return next((index for index, (old, new) in pairs if old is not new), min(len(before), len(after)))
