"""Journals in PostgreSQL, shared by any number of machines."""

import asyncio
import json
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

from agentx.components import PerLoop, dump_json
from agentx.core import InvalidArgument

from ..errors import OwnershipLost, SessionBusy, SessionNotFound, StoreError
from ..journal import codec
from ..journal.entries import Entry
from . import postgres_schema as sql
from .contract import SessionInfo, Store, summarize
from .rows import INFO, checked_entries, listing, session_info
from .watchers import Watchers

_STATUSES = ("running", "blocked", "")  # the last stands for any other
_DYING = 0.05  # seconds for the server to notice that an owner has just been killed


class PostgresStore(Store):
    """Keeps its tables in the schema `agentx`. Each event loop opens up to `connections` and one more, as needed."""

    def __init__(self, url: str, *, connections: int = 10) -> None:
        try:
            from .postgres_link import Address, open_link, token
        except ImportError as error:
            raise InvalidArgument("PostgresStore needs psycopg. Install agentx-runtime[postgres].") from error
        if connections < 1:
            raise InvalidArgument("PostgresStore needs connections=1 or more.")
        address = Address.parse(url)
        self._name, self._token, self._watchers = address.name, token, Watchers()
        self._links = PerLoop(partial(open_link, address, connections, self._watchers))
        self._opening: set[asyncio.Task[None]] = set()

    def __repr__(self) -> str:
        return f"<PostgresStore: {self._name}>"

    async def create(
        self, info: SessionInfo, *, base: tuple[str, int] | None = None, entries: Sequence[Entry] = ()
    ) -> SessionInfo:
        batch, metadata = self._batch(entries), dump_json(dict(info.metadata)).decode()
        row = (info.id, info.owner, info.parent, metadata, info.status, info.title, info.created, info.updated)
        values = (*row, *(base or (None, 0)), bool(batch[-1]), info.id, info.owner, info.updated, *batch)
        await self._query(sql.CREATE, values)
        if created := await self.info(info.id, owner=info.owner):
            return created
        raise SessionNotFound.named(info.id)

    async def info(self, session_id: str, *, owner: str | None = None) -> SessionInfo | None:
        found = await self._select("id = %s", [session_id])
        if found and found[0].owner != owner:
            raise SessionNotFound.named(session_id)
        return found[0] if found else None

    async def read(self, session_id: str, after: int = 0, *, owner: str | None = None) -> list[Entry]:
        return await self._read(session_id, owner, after, None)

    async def append(
        self,
        session_id: str,
        entries: Sequence[Entry],
        *,
        after: int,
        epoch: int | None = None,
        owner: str | None = None,
    ) -> list[Entry]:
        link = await self._links.get()
        if epoch in link.abandoned:
            raise StoreError(f"An earlier write to {self._name} failed. Resume the session.", retryable=True)
        try:
            values = (session_id, owner, after, epoch, time.time(), *self._batch(entries))
            [(before,)] = await link.query(sql.APPEND, values)
            foreign = await self._read(session_id, owner, after, before) if before > after else []
        except StoreError:
            if epoch is not None:  # the entries may have been saved, so this owner must not send them again
                link.abandoned[epoch] = session_id
            raise
        self._watchers.notify(session_id, before + len(entries))
        return foreign

    async def acquire(self, session_id: str, *, owner: str | None = None, takeover: bool = False) -> tuple[int, int]:
        link, epoch = await self._links.get(), self._token()
        values = (session_id, owner, epoch, link.holder, takeover, list(link.abandoned))
        try:
            with suppress(SessionBusy):
                return epoch, (await link.query(sql.ACQUIRE, values))[0][0]
            await asyncio.sleep(_DYING)
            return epoch, (await link.query(sql.ACQUIRE, values))[0][0]
        except (StoreError, asyncio.CancelledError):
            link.abandoned[epoch] = session_id
            raise

    async def release(self, session_id: str, epoch: int, *, head: int | None) -> bool:
        link = await self._links.get()
        try:
            rows = await link.query(sql.RELEASE, (head, session_id, epoch))
        except (StoreError, asyncio.CancelledError):
            link.abandoned[epoch] = session_id
            raise
        if not rows:
            raise OwnershipLost.named(session_id)
        return bool(rows[0][0])

    def watch(self, session_id: str, notify: Callable[[int], None]) -> Callable[[], None]:
        if self._links.peek() is None:
            self._opening.add(task := asyncio.create_task(self._open()))
            task.add_done_callback(self._opening.discard)
        return self._watchers.add(session_id, notify)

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
        where, values = listing("%s", owner, all_owners, status, parent, before)
        return await self._select(f"{where} LIMIT %s", [*values, limit])

    async def delete(self, session_id: str, *, owner: str | None = None) -> None:
        await self._query(sql.DELETE, (session_id, owner))

    async def aclose(self) -> None:
        """Close the connections, which ends this store's claims. They reopen if the store is used again."""
        await self._links.aclose()

    async def _open(self) -> None:
        with suppress(StoreError):  # the next call reports it
            await self._links.get()

    async def _query(self, statement: str, values: Any) -> list[tuple[Any, ...]]:
        return await (await self._links.get()).query(statement, values)

    async def _select(self, where: str, values: Sequence[Any]) -> list[SessionInfo]:
        rows = await self._query(f"SELECT {INFO} FROM agentx.sessions WHERE {where}", values)
        return [session_info(row, self._name) for row in rows]

    async def _read(self, session_id: str, owner: str | None, after: int, upto: int | None) -> list[Entry]:
        rows = await self._query(sql.READ, {"id": session_id, "owner": owner, "after": after, "upto": upto})
        head = next(row[1] for row in rows if row[0] == 0)
        if head is None:
            raise SessionNotFound.named(session_id)
        entries = sorted((row[1:4] for row in rows if row[0] == 1), key=itemgetter(0))
        blobs = {row[4]: row[3] for row in rows if row[0] == 2}
        return checked_entries(entries, blobs, after, head, f"session {session_id!r} in {self._name}")

    def _batch(self, entries: Sequence[Entry]) -> tuple[Any, ...]:
        """The entries as arguments of `agentx.append`, with what they make of each status that the session may have."""
        bodies, blobs, users, used = [], {}, [], []
        for number, entry in enumerate(entries, 1):
            own: dict[str, bytes] = {}
            bodies.append(codec.encode(entry, own))
            blobs.update(own)
            users += [number] * len(own)
            used += list(own)
        statuses = json.dumps({status: summarize(status, "-", entries)[0] or None for status in _STATUSES})
        title, crcs = summarize("", "", entries)[1], [zlib.crc32(body) for body in bodies]
        return self._token(), statuses, title, crcs, bodies, list(blobs), list(blobs.values()), users, used
