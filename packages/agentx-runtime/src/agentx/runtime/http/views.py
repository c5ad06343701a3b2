"""What callers see of events and sessions. A field is hidden unless it is listed here."""

from collections.abc import Collection
from dataclasses import fields, is_dataclass
from typing import Any

from agentx.components import (
    File,
    Image,
    Message,
    Progress,
    Reasoning,
    ReasoningDelta,
    Reply,
    Reset,
    Text,
    TextDelta,
    ToolCall,
    ToolResult,
    Usage,
)

from ..events import Event, Nested
from ..journal import entries as e
from ..result import Result
from .settings import Detail

# For each class, the fields that are always shown, and those that need a detail to be exposed.
_SHOWN: dict[type, tuple[str, dict[str, Detail]]] = {
    TextDelta: ("text", {}),
    ReasoningDelta: ("text", {}),
    Reset: ("reason", {}),
    Progress: ("text call_id fraction", {}),
    Nested: ("call_id agent event", {}),
    Text: ("text", {"opaque": "provider_state"}),
    Reasoning: ("text", {"opaque": "provider_state"}),
    Image: ("media_type", {}),
    File: ("media_type name", {}),
    ToolCall: ("id name arguments", {"opaque": "provider_state"}),
    ToolResult: ("call_id name is_error", {"content": "tool_results", "data": "host_data"}),
    Message: ("role parts", {"origin": "provider_state"}),
    Reply: ("message", {}),
    Usage: (" ".join(each.name for each in fields(Usage)), {}),
    e.Imported: ("", {"messages": "host_data"}),
    e.Input: ("id content priority", {}),
    e.Withdrawn: ("input_id", {}),
    e.Applied: ("input_id run_id", {"content": "host_data"}),
    e.Configured: ("", dict.fromkeys(("model", "instructions", "tools", "output_schema"), "instructions")),
    e.Snapshot: ("", {"content": "host_data"}),
    e.Noted: ("reason call_id", {"content": "instructions"}),
    e.Replied: ("message usage finish duration", {}),
    e.ToolStarted: ("call background", {"key": "host_data"}),
    e.ToolFinished: ("result duration", {}),
    e.Pending: ("id kind call question via", {}),
    e.Decided: ("pending_id verdict text arguments result remember by", {}),
    e.Spent: ("usage call_id", {"reply": "tool_results"}),
    e.Stored: ("", dict.fromkeys(("source", "key", "value", "deleted"), "host_data")),
    e.Compacted: ("tier", {"summary": "tool_results"}),
    e.Aborted: ("run_id", {}),
    e.Stopped: ("run_id status text blockers next_action", {}),
    e.Resumed: ("run_id", {}),
    e.Forked: ("source", {}),
}


class View:
    def __init__(self, expose: Collection[Detail]) -> None:
        self.expose = frozenset(expose)
        self._names = {
            kind: [*always.split(), *(name for name, detail in optional.items() if detail in expose)]
            for kind, (always, optional) in _SHOWN.items()
        }

    def hides(self, value: object) -> bool:
        """Whether to leave a delta or a part out altogether. Entries are only emptied, so ids have no gaps."""
        if isinstance(value, Nested):
            return self.hides(value.event)
        return isinstance(value, Reasoning | ReasoningDelta) and "reasoning" not in self.expose

    def event(self, event: Event) -> dict[str, Any]:
        shown: dict[str, Any] = self._show(event)
        return shown

    def result(self, result: Result[Any]) -> dict[str, Any]:
        names = ("run_id", "status", "text", "blockers", "pending", "next_action", "usage", "steps", "duration")
        return {name: self._show(getattr(result, name)) for name in names}

    def _show(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return [self._show(item) for item in value if not self.hides(item)]
        if not is_dataclass(value):
            return value
        shown = {name: getattr(value, name) for name in ("type", "at") if hasattr(value, name)}
        shown |= {name: self._show(getattr(value, name)) for name in self._names.get(type(value), ())}
        if isinstance(value, Image | File):
            shown["size"] = len(value.data)
        elif isinstance(value, e.ToolStarted) and "host_data" not in self.expose:
            del shown["call"]["arguments"]  # a hook may have added to what the model wrote
        elif isinstance(value, e.Noted) and value.reason == "background":
            shown.pop("content", None)  # a tool's result, which has its own entry
        return shown
