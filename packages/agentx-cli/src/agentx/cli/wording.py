"""How calls, requests and figures are put to a person."""

import json

from agentx.components import ToolCall, Usage
from agentx.runtime import Pending

from .terminal import one_line

_SUBJECTS = ("command", "pattern", "path", "url", "task", "query", "name")


def call_line(call: ToolCall) -> str:
    """A call in brief: its tool, and what it acts on."""
    subject = next((call.arguments[name] for name in _SUBJECTS if isinstance(call.arguments.get(name), str)), None)
    if subject is None:
        subject = json.dumps(call.arguments, ensure_ascii=False) if call.arguments else ""
    return one_line(f"{call.name} {subject}")


def arguments_in_full(call: ToolCall) -> str:
    """Every argument, uncut. Pass it through `printable` to show it."""
    if call.name == "shell" and list(call.arguments) == ["command"]:
        return f"$ {call.arguments['command']}"
    shown = {name: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for name, v in call.arguments.items()}
    return "\n".join(f"{name}: {text}".replace("\n", "\n  ") for name, text in shown.items())


def heading(pending: Pending) -> str:
    return {
        "approval": f"Allow {pending.tool}?",
        "question": f"{pending.tool} asks",
        "unknown_outcome": f"{pending.tool} was cut off, and may or may not have taken effect",
    }[pending.kind]


def request_in_full(pending: Pending) -> str:
    return pending.question if pending.kind == "question" else arguments_in_full(pending.call)


def tokens(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1000:.1f}k".replace(".0k", "k")


def cost(usage: Usage) -> str:
    return "cost unknown" if usage.cost is None else f"${usage.cost:.{2 if usage.cost >= 1 or not usage.cost else 4}f}"
