"""Journals that last as long as the process."""

import itertools
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import OwnershipLost, SessionBusy, SessionNotFound
from .contract import SessionInfo, Store, summarize
from .watchers import Watchers

if TYPE_CHECKING:
    from ..journal.entries import Entry

TEMPORARY = "tmp_"


@dataclass
class _Row:
    info: SessionInfo
    entries: list["Entry"]
    status: str
    title: str
    updated: float
    epoch: int | None = None

    def describe(self) -> SessionInfo:
        return replace(self.info, status=self.status, title=self.title, head=len(self.entries), updated=self.updated)


class Anchor:
    """An unnamed session lives for as long as something refers to its anchor."""


class MemoryStore(Store):
    """With `keep_unnamed=False`, as in an agent's default store, an unnamed session is freed with its result."""

    defers_cancellation = True

    def __init__(self, *, keep_unnamed: bool = True) -> None:
        self.keep_unnamed = keep_unnamed
        self._rows: dict[str, _Row] = {}
        self._children: dict[str, set[str]] = {}
        self._anchored: set[str] = set()
        self._epochs = itertools.count(1)
        self._watchers = Watchers()
        self._lock = threading.RLock()  # reentrant, since the collector may free an anchor at any point

    def anchor(self, session_id: str) -> Anchor:
        """Tie a session's life to the returned object."""
        anchor = Anchor()
        self._anchored.add(session_id)
        weakref.finalize(anchor, self._free, session_id).atexit = False
        return anchor

    def keep(self, session_id: str) -> None:
        """Undo `anchor`: the host has named this session, so it stays."""
        self._anchored.discard(session_id)

    async def create(
        self, info: SessionInfo, *, base: tuple[str, int] | None = None, entries: Sequence["Entry"] = ()
    ) -> SessionInfo:
        with self._lock:
            if info.id in self._rows:
                row = self._row(info.id, info.owner)
                row.info = replace(row.info, metadata=info.metadata or row.info.metadata)
                return row.describe()
            shared = self._row(base[0], info.owner).entries[: base[1]] if base else []
            status, title = summarize(info.status, info.title, entries)
            self._rows[info.id] = _Row(info, [*shared, *entries], status, title, info.updated)
            if info.parent:
                self._children.setdefault(info.parent, set()).add(info.id)
            return self._rows[info.id].describe() if base or entries else info

    async def info(self, session_id: str, *, owner: str | None = None) -> SessionInfo | None:
        return self._row(session_id, owner).describe() if session_id in self._rows else None

    async def read(self, session_id: str, after: int = 0, *, owner: str | None = None) -> list["Entry"]:
        return self._row(session_id, owner).entries[after:]

    async def append(
        self,
        session_id: str,
        entries: Sequence["Entry"],
        *,
        after: int,
        epoch: int | None = None,
        owner: str | None = None,
    ) -> list["Entry"]:
        with self._lock:
            row = self._row(session_id, owner)
            if epoch is not None and epoch != row.epoch:
                raise OwnershipLost.named(session_id)
            foreign = row.entries[after:]
            row.entries += entries
            row.status, row.title = summarize(row.status, row.title, entries)
            row.updated = time.time()
        self._watchers.notify(session_id, len(row.entries))
        return foreign

    async def acquire(self, session_id: str, *, owner: str | None = None, takeover: bool = False) -> tuple[int, int]:
        with self._lock:
            row = self._row(session_id, owner)
            if takeover:
                for member in self._family(row):
                    member.epoch = None
            elif row.epoch is not None:
                raise SessionBusy.named(session_id)
            row.epoch = next(self._epochs)
            return row.epoch, len(row.entries)

    async def release(self, session_id: str, epoch: int, *, head: int | None) -> bool:
        with self._lock:
            row = self._rows.get(session_id)
            if row is None or row.epoch != epoch:
                raise OwnershipLost.named(session_id)
            if head is None or head == len(row.entries):
                row.epoch = None
            return row.epoch is None

    def watch(self, session_id: str, notify: Callable[[int], None]) -> Callable[[], None]:
        stop = self._watchers.add(session_id, notify)
        if row := self._rows.get(session_id):
            notify(len(row.entries))
        return stop

    async def sessions(
        self,
        *,
        owner: str | None = None,
        all_owners: bool = False,
        status: str | None = None,
        parent: str | None = None,
        before: float | None = None,
        limit: int | None = 100,
    ) -> list[SessionInfo]:
        rows = [
            row
            for row in list(self._rows.values())
            if (all_owners or row.info.owner == owner)
            and row.info.parent == parent
            and status in (None, row.status)
            and (before is None or row.updated < before)
        ]
        return [row.describe() for row in sorted(rows, key=lambda row: -row.updated)[:limit]]

    async def delete(self, session_id: str, *, owner: str | None = None) -> None:
        with self._lock:
            for row in self._family(self._row(session_id, owner)):
                if row.epoch is not None:
                    raise SessionBusy.named(row.info.id)
            self._remove(session_id)

    def _row(self, session_id: str, owner: str | None) -> _Row:
        row = self._rows.get(session_id)
        if row is None or row.info.owner != owner:
            raise SessionNotFound.named(session_id)
        return row

    def _family(self, root: _Row) -> list[_Row]:
        family = [root]
        for row in family:
            children = (self._rows[child] for child in self._children.get(row.info.id, ()))
            family += [child for child in children if child.info.owner == root.info.owner]
        return family

    def _remove(self, session_id: str) -> None:
        with self._lock:
            for row in self._family(self._rows[session_id]) if session_id in self._rows else ():
                del self._rows[row.info.id]
                if parent := row.info.parent:
                    self._children[parent].discard(row.info.id)
                    if not self._children[parent]:
                        del self._children[parent]

    def _free(self, session_id: str) -> None:
        if session_id in self._anchored:
            self._anchored.discard(session_id)
            self._remove(session_id)
