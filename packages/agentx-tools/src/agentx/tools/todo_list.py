"""`todos()`: a to-do list that lives in the session's journal."""

from dataclasses import dataclass
from typing import Any, Literal

from agentx.components import ToolContext, ToolError, ToolGroup, ToolOutput, Toolset, jsonable, output, tool

MAX_ITEMS = 100
MAX_ITEM_CHARS = 300
_MARKS = {"pending": " ", "in_progress": ">", "done": "x"}


@dataclass(frozen=True)
class Todo:
    text: str
    status: Literal["pending", "in_progress", "done"] = "pending"


# It changes nothing outside the session, so it counts as reading: it never asks, and works in plan mode.
@tool(access="read", source="todos")
async def todo_write(context: ToolContext, items: list[Todo]) -> ToolOutput:
    """Replace your to-do list. Keep it up to date in work of several steps."""
    if len(items) > MAX_ITEMS or not all(0 < len(item.text.strip()) <= MAX_ITEM_CHARS for item in items):
        raise ToolError(f"Give at most {MAX_ITEMS} items, each of 1 to {MAX_ITEM_CHARS} characters.")
    context.state["items"] = jsonable(items)
    return _shown(context.state["items"])


@tool(access="read", source="todos")
async def todo_read(context: ToolContext) -> ToolOutput:
    """Show your to-do list."""
    return _shown(context.state.get("items", []))


def todos() -> Toolset:
    """Tools for a to-do list of the session's own. It survives a restart and compaction."""
    return ToolGroup([todo_write, todo_read])


def _shown(items: list[dict[str, Any]]) -> ToolOutput:
    text = "\n".join(f"[{_MARKS[item['status']]}] {item['text']}" for item in items)
    return output(text or "The list is empty.", data={"items": items})
