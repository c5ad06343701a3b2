"""Where this process left off in long sessions, so that a turn does not read and encode the conversation again."""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

from .entries import Entry
from .state import State

LONG = 50  # entries
MAX_SESSIONS = 100
MAX_BYTES = 64 * 2**20


class Bookmark(NamedTuple):
    """Shares nothing that changes with any open journal."""

    entries: list[Entry]
    state: State
    memo: dict[Any, Any]
    size: int
    """Of the entries as JSON."""


_bookmarks: dict[Hashable, Bookmark] = {}
_lock = threading.Lock()


def take(key: Hashable) -> Bookmark | None:
    with _lock:
        return _bookmarks.pop(key, None)


def leave(key: Hashable, bookmark: Bookmark) -> None:
    """Past either limit, the oldest are dropped."""
    if bookmark.size > MAX_BYTES:
        return
    with _lock:
        _bookmarks[key] = bookmark
        while len(_bookmarks) > MAX_SESSIONS or sum(each.size for each in _bookmarks.values()) > MAX_BYTES:
            del _bookmarks[next(iter(_bookmarks))]
