"""The input box, with history and completion."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import Static, TextArea

from ..terminal import printable
from .history import History
from .text import plain

_SHOWN = 6
_WORD = re.compile(r'\A/\S*\Z|(?<![\w.])@(?:"[^"\n]*|[^\s"]*)\Z', re.ASCII)


class Prompt(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, menu: Static) -> None:
        super().__init__(placeholder="Ask anything. / for commands, @ for files.", highlight_cursor_line=False)
        self.cursor_blink = False
        self.complete: Callable[[str], dict[str, str]] = lambda word: {}
        """Gives what may stand for a `/` or `@` word, each with a description."""
        self._menu, self._chosen, self._recalled = menu, 0, ""
        self._typed = History()

    def put(self, text: str) -> None:
        self._recalled = self.text = printable(text)
        self.move_cursor(self.document.end)

    def on_paste(self, event: events.Paste) -> None:
        event.text = printable(re.sub("\r\n?", "\n", event.text))

    def on_text_area_changed(self) -> None:
        self._chosen = 0
        self._show_menu()

    def on_key(self, event: events.Key) -> None:
        key, (word, options) = event.key, self._options()
        edge = self.navigator.is_first_wrapped_line if key == "up" else self.navigator.is_last_wrapped_line
        if options and key in ("up", "down"):
            self._chosen = (self._chosen + (1 if key == "down" else -1)) % len(options)
            self._show_menu()
        elif options and (key == "tab" or (key == "enter" and (self._chosen or word not in options))):
            choice = list(options)[self._chosen % len(options)]
            row, column = self.cursor_location
            self.replace(choice + " " * (choice[-1] != "/"), (row, column - len(word)), (row, column))
        elif key in ("up", "down") and edge(self.cursor_location):
            self.put(self._typed.step(1 if key == "up" else -1, self.text))
        elif key in ("ctrl+j", "shift+enter", "alt+enter"):
            self.insert("\n")
        elif key == "enter" and self.text.endswith("\\") and self.cursor_at_end_of_text:
            self.put(self.text[:-1] + "\n")
        elif key == "enter":
            if text := self.text.strip():
                if len(text) > 1:  # not the letter that answers a request
                    self._typed.add(text)
                self.post_message(self.Submitted(text))
            self.put("")
        else:
            return
        event.prevent_default()
        event.stop()

    def _options(self) -> tuple[str, dict[str, str]]:
        found = _WORD.search(self.get_text_range((0, 0), self.cursor_location)[-300:])
        return (found[0], self.complete(found[0])) if found and self.text != self._recalled else ("", {})

    def _show_menu(self) -> None:
        lines = [
            Content.assemble(plain(f"{name:14}", "reverse" * (number == self._chosen)), " ", plain(about, "dim"))
            for number, (name, about) in enumerate(self._options()[1].items())
            if max(self._chosen - _SHOWN + 1, 0) <= number < max(self._chosen + 1, _SHOWN)
        ]
        if lines or self._menu.display:
            self._menu.update(Content("\n").join(lines))
            self._menu.display = bool(lines)
