"""The embedded engine: a table of tickets, shared by the processes of one machine."""

import asyncio
import logging
import math
import os
import secrets
import sqlite3
import time
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from agentx.core import InvalidArgument

from ..errors import StoreError
from ..journal.codec import check_format
from ..stores.sqlite_thread import SQLiteThread, connect, explain
from .engine import Engine, Handler, Lease, Ticket

log = logging.getLogger("agentx.scheduler")
_APPLICATION = int.from_bytes(b"AgtQ")
_POLL = 0.1
# While a worker holds a ticket, `due` is infinite unless the ticket is woken again.
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS lanes (name TEXT PRIMARY KEY, size INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS tickets (
        id TEXT PRIMARY KEY, owner TEXT, lane TEXT NOT NULL, due REAL NOT NULL,
        holder TEXT, expires REAL, lost INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX IF NOT EXISTS waiting ON tickets (lane, due) WHERE holder IS NULL;
    CREATE INDEX IF NOT EXISTS held ON tickets (lane, expires) WHERE holder IS NOT NULL;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = 1;
    COMMIT;
"""
_EXPIRED = "holder IS NOT NULL AND expires < ?"


class SQLiteEngine(Engine):
    """A job goes to another worker once its own has been silent for `lease` seconds."""

    def __init__(self, path: str | os.PathLike[str], *, lease: float = 30) -> None:
        if not 0 < lease < math.inf:
            raise InvalidArgument("A lease must be above 0 seconds.")
        self.path, self.lease = Path(path).expanduser().resolve(), lease
        self._db = db = connect(self.path, _APPLICATION)
        self._thread = SQLiteThread(db, self.path, poll=lambda: None, close=lambda: None)
        self._stop = weakref.finalize(self, self._thread.stop)
        self._nudges: set[Callable[[], object]] = set()
        try:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                db.executescript(_SCHEMA)
            check_format(db.execute("PRAGMA user_version").fetchone()[0], str(self.path))
        except sqlite3.Error as error:
            raise explain(error, self.path) from error

    async def wake(self, ticket: Ticket, at: float) -> None:
        def write() -> None:
            self._db.execute("INSERT OR REPLACE INTO lanes VALUES (?,?)", (ticket.lane, ticket.limit))
            self._db.execute(
                "INSERT INTO tickets (id, owner, lane, due) VALUES (?,?,?,?) ON CONFLICT (id) DO UPDATE "
                "SET due = min(due, excluded.due), owner = excluded.owner, lane = excluded.lane",
                (ticket.id, ticket.owner, ticket.lane, at),
            )

        await self._thread.submit(write, write=True)
        for nudge in tuple(self._nudges):
            nudge()

    @asynccontextmanager
    async def serving(self, handler: Handler, concurrency: int) -> AsyncIterator[None]:
        held: set[asyncio.Task[None]] = set()
        news, stopping = asyncio.Event(), False

        async def take() -> None:
            while not stopping:
                news.clear()
                try:
                    for ticket, holder, lost in await self._take(concurrency - len(held)):
                        task = asyncio.create_task(self._attend(handler, ticket, holder, lost))
                        held.add(task)
                        task.add_done_callback(held.discard)
                        task.add_done_callback(lambda _: news.set())
                except StoreError as error:
                    log.error("Could not take jobs: %s", error)
                    await asyncio.sleep(1)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL):
                        await news.wait()

        nudge = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        self._nudges.add(nudge)
        taking = asyncio.create_task(take())
        try:
            yield
        finally:
            self._nudges.discard(nudge)
            stopping = True
            news.set()
            await taking
            await asyncio.gather(*held)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._stop)

    async def _take(self, room: int) -> list[tuple[Ticket, str, int]]:
        def look() -> bool:
            expired = self._db.execute(f"SELECT 1 FROM tickets WHERE {_EXPIRED}", [time.time()]).fetchall()
            return bool(expired or self._ready(1))

        def take() -> list[tuple[Ticket, str, int]]:
            now, holder = time.time(), secrets.token_hex(8)
            self._db.execute(f"UPDATE tickets SET holder = NULL, due = 0, lost = lost + 1 WHERE {_EXPIRED}", [now])
            ready = self._ready(room)
            rows = [(holder, now + self.lease, math.inf, ticket.id) for _, ticket, _ in ready]
            self._db.executemany("UPDATE tickets SET holder = ?, expires = ?, due = ? WHERE id = ?", rows)
            return [(ticket, holder, lost) for _, ticket, lost in ready]

        if room and await self._thread.submit(look, write=False):  # an idle worker takes no write lock
            return await self._thread.submit(take, write=True)
        return []

    def _ready(self, room: int) -> list[tuple[float, Ticket, int]]:
        """The tickets that have been due longest, of those whose lanes have room."""
        found = []
        lanes = "SELECT *, (SELECT count(*) FROM tickets WHERE lane = name AND holder IS NOT NULL) FROM lanes"
        query = "SELECT due, id, owner, lost FROM tickets WHERE holder IS NULL AND lane = ? AND due <= ? ORDER BY due"
        for lane, size, busy in self._db.execute(lanes).fetchall():
            rows = self._db.execute(f"{query} LIMIT ?", (lane, time.time(), max(0, size - busy) if lane else room))
            found += [(due, Ticket(id, owner, lane, size), lost) for due, id, owner, lost in rows]
        return sorted(found, key=lambda row: row[0])[:room]

    async def _attend(self, handler: Handler, ticket: Ticket, holder: str, lost: int) -> None:
        def update(changes: str, value: float) -> bool:
            query = f"UPDATE tickets SET {changes} WHERE id = ? AND holder = ?"
            return bool(self._db.execute(query, (value, ticket.id, holder)).rowcount)

        async def renew() -> bool:
            return await self._thread.submit(lambda: update("expires = ?", time.time() + self.lease), write=True)

        def finish() -> None:
            if update("holder = NULL, lost = 0, due = min(due, ?)", again or math.inf):
                self._db.execute("DELETE FROM tickets WHERE id = ? AND due = ?", (ticket.id, math.inf))

        again = await handler(ticket, Lease(self.lease, lost, renew))
        try:
            await self._thread.submit(finish, write=True)
        except StoreError as error:
            log.error("Could not hand back job %s, so its lease will run out: %s", ticket.id, error)
