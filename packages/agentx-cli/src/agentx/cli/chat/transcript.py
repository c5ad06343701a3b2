"""The scrolling conversation."""

from typing import ClassVar

from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from .rows import Note, Problem, Row

WINDOW = 60
"""Rows that have widgets. The cost of a key press or a delta follows this, not the session's length."""


class RowView(Widget):
    BINDINGS: ClassVar[list[BindingType]] = [("enter,space", "toggle_row")]

    def __init__(self, row: Row) -> None:
        super().__init__(classes=type(row).__name__.lower())
        self.row, self.can_focus = row, row.collapsible
        self._drawn: tuple[int, Content] | None = None

    def redraw(self) -> None:
        self._drawn = None
        self.refresh(layout=True)

    def render(self) -> Content:
        return self._at(self.size.width)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._at(width).get_height(self.styles.get_rules(), width)

    def focus_on_click(self) -> bool:
        return False

    def on_click(self) -> None:
        self.action_toggle_row()

    def action_toggle_row(self) -> None:
        if self.row.collapsible:
            self.row.expanded = not self.row.expanded
            self.redraw()

    def _at(self, width: int) -> Content:
        if not self._drawn or self._drawn[0] != width:
            self._drawn = width, self.row.draw(max(width, 10))
        return self._drawn[1]


class Transcript(VerticalScroll, can_focus=False):
    """Change `rows` through its methods. The screen catches up a few times a second, however fast they change."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self._views: dict[Row, RowView] = {}
        self._changed: set[Row] = set()
        self._end: int | None = None
        """Where the window ends while the user is reading earlier rows."""
        self._due = False

    def on_mount(self) -> None:
        self.anchor()

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self.changed(row)

    def note(self, text: str) -> None:
        self.add(Note(text))

    def problem(self, text: str) -> None:
        self.add(Problem(text))

    def drop(self, rows: list[Row]) -> None:
        if rows:
            self.rows = [row for row in self.rows if row not in rows]
            self.changed(*rows)

    def clear(self) -> None:
        self.rows = []
        self.to_latest()

    def changed(self, *rows: Row) -> None:
        self._changed.update(rows)
        if not self._due:
            self._due = True
            self.set_timer(0.04, self._catch_up)

    def to_latest(self) -> None:
        self._end = None
        self.anchor()
        self.changed()

    def toggle_all(self) -> None:
        shown = [row for row in self._views if row.collapsible]
        expand = not all(row.expanded for row in shown)
        for row in shown:
            row.expanded = expand
        self.changed(*shown)

    def action_page_up(self) -> None:
        super().action_page_up() if self.scroll_y > 0 else self._slide(-1)

    def action_page_down(self) -> None:
        super().action_page_down() if self.scroll_y < self.max_scroll_y else self._slide(1)

    def on_mouse_scroll_up(self) -> None:
        if self.scroll_y <= 0:
            self._slide(-1)

    def on_mouse_scroll_down(self) -> None:
        if self.scroll_y >= self.max_scroll_y:
            self._slide(1)

    def _slide(self, direction: int) -> None:
        """Move the window by a third, keeping the rows that are on screen where they are."""
        end = self._end or len(self.rows)
        moved = min(max(end + direction * WINDOW // 3, WINDOW), len(self.rows))
        if moved == end or not self._views:
            return
        self._end = moved if moved < len(self.rows) else None
        edge = self.children[0 if direction < 0 else -1]
        self.release_anchor()
        self._catch_up()
        self.call_after_refresh(self.scroll_to_widget, edge, animate=False, center=True)

    def _catch_up(self) -> None:
        self._due = False
        end = self._end or len(self.rows)
        wanted = self.rows[max(end - WINDOW, 0) : end]
        for row in self._views.keys() - set(wanted):
            self._views.pop(row).remove()
        previous: RowView | None = None
        for row in wanted:
            if row not in self._views:
                self._views[row] = RowView(row)
                self.mount(self._views[row], after=previous, before=0 if not previous and self.children else None)
            elif row in self._changed:
                self._views[row].redraw()
            previous = self._views[row]
        self._changed.clear()
