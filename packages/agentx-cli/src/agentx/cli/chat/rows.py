"""What the transcript holds. Rows are plain data, and only those near the screen get a widget."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from textual.content import Content

from ..terminal import one_line
from .text import clipped, diff, markdown, plain

if TYPE_CHECKING:
    from agentx.components import ToolCall, ToolResult


@dataclass(eq=False)
class Row:
    text: str = ""
    expanded: bool = False
    collapsible: ClassVar[bool] = False

    def draw(self, width: int) -> Content:
        return plain(clipped(self.text))


class Note(Row):
    """A word from the program."""


class Problem(Row):
    """Something that went wrong."""


class Said(Row):
    """The user's message."""


class Answer(Row):
    def draw(self, width: int) -> Content:
        return markdown(self.text, width)


class Thought(Row):
    collapsible = True

    def draw(self, width: int) -> Content:
        return plain(f"▾ Thinking\n{clipped(self.text)}" if self.expanded else "▸ Thinking")


@dataclass(eq=False, kw_only=True)
class Call(Row):
    call: "ToolCall"
    result: "ToolResult | None" = None
    steps: list[str] = field(default_factory=list)
    """What its subagent has done so far. `text` is the tool's own latest word on its progress."""
    collapsible = True

    @property
    def change(self) -> str:
        data = self.result and self.result.data
        return str(data.get("diff") or "") if isinstance(data, dict) else ""

    def draw(self, width: int) -> Content:
        from ..wording import arguments_in_full, call_line

        result = self.result
        mark = (
            ("…", "$text-warning")
            if not result
            else ("✗", "$text-error")
            if result.is_error
            else ("✓", "$text-success")
        )
        head = Content.assemble("▾ " if self.expanded else "▸ ", mark, " ", plain(call_line(self.call)))
        if not self.expanded:
            news = [*self.steps[-3:], self.text] if not result else [result.text] if result.is_error else []
            lines = [head, *(plain(f"    {one_line(line)}", "dim") for line in news if line)]
            return Content("\n").join(line.truncate(width, ellipsis=True) for line in lines)
        if self.change:
            body = diff(clipped(self.change))
        elif result and self.call.name == "todo_write":
            head, body = Content.assemble("▾ ", mark, " To do"), plain(clipped(result.text))
        else:
            details = [arguments_in_full(self.call), "\n".join(self.steps), result.text if result else self.text]
            body = plain("\n".join(clipped(part.rstrip()) for part in details if part), "dim")
        lines = [folded for line in body.split() for folded in line.fold(max(width - 4, 2))]
        return Content("\n    ").join([head.truncate(width, ellipsis=True), *lines])
