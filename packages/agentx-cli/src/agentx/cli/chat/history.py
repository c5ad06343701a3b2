"""What the user has typed before, for the up and down keys."""

import json
from collections import deque
from contextlib import suppress

from ..home import append_private, home

KEPT = 1000


class History:
    def __init__(self) -> None:
        self._path = home() / "history.jsonl"
        self._items: list[str] = []
        self._back, self._draft = 0, ""
        with suppress(OSError), self._path.open(encoding="utf-8", errors="replace") as file:
            for line in deque(file, KEPT):
                with suppress(ValueError):  # a line that a crash cut short
                    self._items.append(str(json.loads(line)))

    def add(self, text: str) -> None:
        self._back = 0
        if self._items[-1:] != [text]:
            self._items.append(text)
            with suppress(OSError):  # the session store reports a full or read-only disk
                append_private(self._path, json.dumps(text))

    def step(self, back: int, current: str) -> str:
        """The text one step back (1) or forward (-1). What was being typed is the newest."""
        if not self._back:
            self._draft = current
        self._back = min(max(self._back + back, 0), len(self._items))
        return self._items[-self._back] if self._back else self._draft
