"""Asking the user to choose."""

from collections.abc import Mapping
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from .text import plain


async def pick(app: App[Any], heading: str, options: Mapping[str, str], detail: str = "") -> str:
    """The key of the chosen option, or "" for Esc."""
    chosen = await app.push_screen_wait(_Pick(heading, options, detail))
    return chosen or ""


class _Pick(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, heading: str, options: Mapping[str, str], detail: str) -> None:
        super().__init__()
        self._heading, self._options, self._detail = heading, options, detail

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = plain(self._heading), "Enter chooses, Esc cancels"
            if self._detail:
                yield VerticalScroll(Static(plain(self._detail)))
            yield OptionList(*map(plain, self._options.values()), compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).focus()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self._options)[event.option_index])
