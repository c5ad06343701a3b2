"""Journals in one file, shared by the processes of one machine."""

import asyncio
import os
import sqlite3
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import StoreError
from ..journal.entries import Entry
from .contract import SessionInfo, Store
from .rows import listing
from .sqlite_tables import APPLICATION, Tables
from .sqlite_thread import SQLiteThread, connect, explain


class SQLiteStore(Store):
    """Every append is synced to disk before it returns. The file must be on a local disk."""

    defers_cancellation = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        db = connect(self.path, APPLICATION)
        self._tables = tables = Tables(db, self.path)
        self._thread = SQLiteThread(db, self.path, poll=tables.poll, close=tables.close)
        self._stop = weakref.finalize(self, self._thread.stop)
        try:
            tables.prepare()
        except sqlite3.Error as error:
            raise explain(error, self.path) from error

    async def create(
        self, info: SessionInfo, *, base: tuple[str, int] | None = None, entries: Sequence[Entry] = ()
    ) -> SessionInfo:
        return await self._thread.submit(lambda: self._tables.create(info, base, entries), write=True)

    async def info(self, session_id: str, *, owner: str | None = None) -> SessionInfo | None:
        return await self._thread.submit(lambda: self._tables.info(session_id, owner), write=False)

    async def read(self, session_id: str, after: int = 0, *, owner: str | None = None) -> list[Entry]:
        return await self._thread.submit(lambda: self._tables.read(session_id, after, owner), write=False)

    async def append(
        self,
        session_id: str,
        entries: Sequence[Entry],
        *,
        after: int,
        epoch: int | None = None,
        owner: str | None = None,
    ) -> list[Entry]:
        foreign, head = await self._thread.submit(
            lambda: self._tables.append(session_id, entries, after, epoch, owner), write=True
        )
        self._tables.watchers.notify(session_id, head)
        return foreign

    async def acquire(self, session_id: str, *, owner: str | None = None, takeover: bool = False) -> tuple[int, int]:
        return await self._thread.submit(lambda: self._tables.acquire(session_id, owner, takeover), write=True)

    async def release(self, session_id: str, epoch: int, *, head: int | None) -> bool:
        released = True
        try:
            released = await self._thread.submit(lambda: self._tables.release(session_id, epoch, head), write=True)
        except StoreError:
            self._tables.abandoned.add((session_id, epoch))
            raise
        finally:
            # Even if the disk refused the write, this process must be able to claim the session again.
            if released and self._tables.claims.get(session_id) == epoch:
                del self._tables.claims[session_id]
        return released

    def watch(self, session_id: str, notify: Callable[[int], None]) -> Callable[[], None]:
        self._thread.start()
        stop = self._tables.watchers.add(session_id, notify)
        self._tables.data_version = None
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
        where, values = listing("?", owner, all_owners, status, parent, before)
        query = f"{where} LIMIT coalesce(?, -1)", [*values, limit]
        return await self._thread.submit(lambda: self._tables.select(*query), write=False)

    async def delete(self, session_id: str, *, owner: str | None = None) -> None:
        await self._thread.submit(lambda: self._tables.delete(session_id, owner), write=True)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._stop)
