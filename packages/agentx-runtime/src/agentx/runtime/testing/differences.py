"""Where a run left its record, as a diff that a person can read."""

import difflib
import hashlib
import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

from agentx.components import Message, Part, Reasoning, Text, ToolCall, ToolResult
from agentx.core import AgentXError

_MAX_LINES = 80


class Divergence(AgentXError, AssertionError):
    """Today's code did something other than the record. `kind` says in what, and `step` when."""

    def __init__(self, kind: str, step: int, recorded: str, today: str, where: str = "") -> None:
        self.kind, self.step = kind, step
        diff = difflib.unified_diff(_lines(recorded), _lines(today), "recorded", "today", lineterm="")
        shown = list(islice(diff, _MAX_LINES)) + (["..."] if next(diff, None) else [])
        super().__init__("\n".join([f"Step {step}{where} differs from the record in its {kind}:", *shown]))


def _lines(text: str) -> list[str]:
    """Long lines are folded, so that a change in one can be seen."""
    lines = text.replace("\r", "\\r").split("\n")
    return [line[start : start + 160] for line in lines for start in range(0, len(line) or 1, 160)]


def show_json(value: Any) -> str:
    return json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)


def show(messages: Iterable[Message]) -> str:
    """What the model would read. Host data is left out."""
    return "\n".join(f"{message.role}: {_show_part(part)}" for message in messages for part in message.parts)


def _show_part(part: Part) -> str:
    if isinstance(part, Text | Reasoning):
        return part.text
    if isinstance(part, ToolCall):
        return f"{part.name}({json.dumps(part.arguments, ensure_ascii=False)})"
    if isinstance(part, ToolResult):
        return "\n".join([f"{part.name} {'failed' if part.is_error else 'returned'}", *map(_show_part, part.content)])
    return f"[{part.media_type} {hashlib.sha256(part.data).hexdigest()[:12]}]"
