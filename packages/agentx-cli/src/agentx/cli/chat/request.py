"""The panel for what waits on the user. It never takes the keyboard, so no half-typed message can approve a call."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from .text import plain

if TYPE_CHECKING:
    from agentx.runtime import Pending


def answers(pending: "Pending") -> dict[str, str]:
    """The letters that decide a request, with what each does."""
    if pending.kind == "question":
        return {}
    if pending.kind == "unknown_outcome":
        return {"r": "run it again", "n": "go on without it"}
    return {"y": "once", **({} if pending.targets is None else {"a": "for this session"}), "n": "deny"}


class RequestPanel(Vertical):
    pending: "Pending | None" = None

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(id="detail"), can_focus=False)
        yield Static(id="answers")

    def show(self, pending: "Pending", heading: str, detail: Content) -> None:
        self.pending, self.display = pending, True
        lines = detail.plain.count("\n") + 1
        self.border_title = plain(heading)
        self.border_subtitle = f"{lines} lines, PgUp and PgDn scroll" if lines > 8 or len(detail) > 500 else ""
        self.query_one("#detail", Static).update(detail)
        self.query_one(VerticalScroll).scroll_home(animate=False)
        offered = [f"[@click=app.say('{key}')][b]{key}[/b] {does}[/]" for key, does in answers(pending).items()]
        how = "[dim]then Enter; or say what to do[/]" if offered else "[dim]Type your answer.[/]"
        self.query_one("#answers", Static).update("   ".join([*offered, how]))

    def hide(self) -> None:
        self.pending, self.display = None, False
