"""The SQLite store's tables and queries. Every method runs inside a transaction on the store's thread."""

import json
import sqlite3
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agentx.components import dump_json

from ..errors import OwnershipLost, SessionBusy, SessionNotFound
from ..journal import codec
from ..journal.entries import Entry
from .contract import SessionInfo, summarize
from .presence import Presence
from .rows import INFO, OUST, checked_entries, session_info
from .watchers import Watchers

APPLICATION = int.from_bytes(b"AgtX")
# An entry's `place` is its session's key in the high 32 bits and its number in the low ones, so it needs no index.
# A fork stores only its own entries; the first `base_at` are read from session `base`.
_SCHEMA = (
    """CREATE TABLE sessions (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT, parent TEXT, metadata TEXT NOT NULL,
        status TEXT NOT NULL, title TEXT NOT NULL, head INTEGER NOT NULL, created REAL NOT NULL, updated REAL NOT NULL,
        epoch INTEGER NOT NULL DEFAULT 0, holder TEXT, base INTEGER, base_at INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX sessions_by_parent ON sessions (parent, owner, updated)",
    "CREATE INDEX sessions_by_base ON sessions (base) WHERE base IS NOT NULL",
    "CREATE TABLE entries (place INTEGER PRIMARY KEY, crc INTEGER NOT NULL, body BLOB NOT NULL)",
    "CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TABLE blob_uses (place INTEGER, hash TEXT, PRIMARY KEY (place, hash)) WITHOUT ROWID",
    "CREATE INDEX blob_uses_by_hash ON blob_uses (hash)",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {codec.FORMAT}",
)


class _Row(NamedTuple):
    key: int
    owner: str | None
    status: str
    title: str
    head: int
    epoch: int
    holder: str | None


class Tables:
    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = db, path
        self._presence = Presence(path.with_name(f"{path.name}-owners"))
        self.claims: dict[str, int] = {}
        self.abandoned: set[tuple[str, int]] = set()
        """Claims that the disk would not let us give up, which other processes still respect."""
        self.watchers = Watchers()
        self.data_version: int | None = None

    def prepare(self) -> None:
        """Create the tables in an empty database, and refuse one in a newer format."""
        if self._value("PRAGMA application_id") != APPLICATION:
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                if not self._value("SELECT count(*) FROM sqlite_master"):
                    for statement in _SCHEMA:
                        self._db.execute(statement)
        codec.check_format(self._value("PRAGMA user_version"), str(self._path))

    def close(self) -> None:
        self._presence.withdraw()

    def poll(self) -> None:
        """Tell watchers about other processes' appends, and try again to give up abandoned claims."""
        if self.watchers and (version := self._value("PRAGMA data_version")) != self.data_version:
            self.data_version = version
            query = "SELECT id, head FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
            for session_id, head in self._db.execute(query, [json.dumps(self.watchers.ids())]).fetchall():
                self.watchers.notify(session_id, head)
        for claim in list(self.abandoned):
            with suppress(OwnershipLost):
                self.release(*claim, None)
            self.abandoned.discard(claim)

    def create(self, info: SessionInfo, base: tuple[str, int] | None, entries: Sequence[Entry]) -> SessionInfo:
        metadata = dump_json(dict(info.metadata)).decode()
        if self.info(info.id, info.owner) is None:
            source = self._row(base[0], info.owner) if base else None
            key, head = (source.key, min(base[1], source.head)) if source and base else (None, 0)
            values = (info.id, info.owner, info.parent, metadata, info.status, info.title, head, info.created)
            insert = f"INSERT INTO sessions ({INFO}, base, base_at) VALUES (?,?,?,?,?,?,?,?,?,?,?)"
            self._db.execute(insert, (*values, info.updated, key, head))
            if entries:
                self.append(info.id, entries, head, None, info.owner)
        elif info.metadata:
            self._db.execute("UPDATE sessions SET metadata = ? WHERE id = ?", (metadata, info.id))
        return self.select("id = ?", [info.id])[0]

    def info(self, session_id: str, owner: str | None) -> SessionInfo | None:
        found = self.select("id = ?", [session_id])
        if found and found[0].owner != owner:
            raise SessionNotFound.named(session_id)
        return found[0] if found else None

    def select(self, where: str, values: Sequence[Any]) -> list[SessionInfo]:
        rows = self._db.execute(f"SELECT {INFO} FROM sessions WHERE {where}", values)
        return [session_info(row, self._path) for row in rows]

    def read(self, session_id: str, after: int, owner: str | None) -> list[Entry]:
        row = self._row(session_id, owner)
        rows: list[tuple[int, int, bytes]] = []
        blobs: dict[str, bytes] = {}
        key: int | None = row.key
        last = row.head
        while key is not None and last > after:
            span = ((key << 32) + after + 1, (key << 32) + last)
            query = "SELECT place & 0xFFFFFFFF, crc, CAST(body AS BLOB) FROM entries WHERE place BETWEEN ? AND ?"
            rows[:0] = self._db.execute(query, span).fetchall()
            query = "SELECT hash FROM blob_uses WHERE place BETWEEN ? AND ?"
            blobs.update(self._db.execute(f"SELECT hash, CAST(data AS BLOB) FROM blobs WHERE hash IN ({query})", span))
            link = self._db.execute("SELECT base, base_at FROM sessions WHERE key = ?", [key]).fetchone()
            key, base_at = link or (None, 0)
            last = min(last, base_at)
        return checked_entries(rows, blobs, after, row.head, f"session {session_id!r} in {self._path}")

    def append(
        self, session_id: str, entries: Sequence[Entry], after: int, epoch: int | None, owner: str | None
    ) -> tuple[list[Entry], int]:
        row = self._row(session_id, owner)
        if epoch is not None and (row.epoch, row.holder) != (epoch, self._presence.name):
            raise OwnershipLost.named(session_id)
        foreign = self.read(session_id, after, owner) if row.head > after else []
        for place, entry in enumerate(entries, (row.key << 32) + row.head + 1):
            blobs: dict[str, bytes] = {}
            body = codec.encode(entry, blobs)
            self._db.execute("INSERT INTO entries VALUES (?,?,?)", (place, zlib.crc32(body), body))
            for digest, data in blobs.items():
                self._db.execute("INSERT OR IGNORE INTO blobs VALUES (?,?)", (digest, data))
                self._db.execute("INSERT INTO blob_uses VALUES (?,?)", (place, digest))
        head = row.head + len(entries)
        update = "UPDATE sessions SET status = ?, title = ?, head = ?, updated = ? WHERE key = ?"
        self._db.execute(update, (*summarize(row.status, row.title, entries), head, time.time(), row.key))
        return foreign, head

    def acquire(self, session_id: str, owner: str | None, takeover: bool) -> tuple[int, int]:
        row = self._row(session_id, owner)
        if takeover:
            self._db.execute(OUST.format("", "?"), [session_id])
        else:
            self._require_idle(session_id, row)
        update = "UPDATE sessions SET epoch = ?, holder = ? WHERE key = ?"
        self._db.execute(update, (row.epoch + 1, self._presence.announce(), row.key))
        self.claims[session_id] = row.epoch + 1
        return row.epoch + 1, row.head

    def release(self, session_id: str, epoch: int, head: int | None) -> bool:
        query = "SELECT head FROM sessions WHERE id = ? AND epoch = ? AND holder = ?"
        current = self._value(query, session_id, epoch, self._presence.name)
        if current is None:
            raise OwnershipLost.named(session_id)
        if head not in (None, current):
            return False
        self._db.execute("UPDATE sessions SET holder = NULL WHERE id = ?", [session_id])
        return True

    def delete(self, session_id: str, owner: str | None) -> None:
        row = self._row(session_id, owner)
        self._require_idle(session_id, row)
        for child in self.select("parent = ? AND owner IS ?", [session_id, owner]):
            self.delete(child.id, owner)
        start = row.key << 32
        base, base_at = self._db.execute("SELECT base, base_at FROM sessions WHERE key = ?", [row.key]).fetchone()
        for fork, shared in self._db.execute("SELECT key, base_at FROM sessions WHERE base = ?", [row.key]).fetchall():
            for table, columns in (("entries", "crc, body"), ("blob_uses", "hash")):
                copy = f"INSERT INTO {table} SELECT place + ?, {columns} FROM {table} WHERE place BETWEEN ? AND ?"
                self._db.execute(copy, ((fork << 32) - start, start, start + shared))
            rebase = "UPDATE sessions SET base = ?, base_at = ? WHERE key = ?"
            self._db.execute(rebase, (base, min(base_at, shared), fork))
        span = (start, start + row.head)
        hashes = self._db.execute("SELECT DISTINCT hash FROM blob_uses WHERE place BETWEEN ? AND ?", span).fetchall()
        for table in ("entries", "blob_uses"):
            self._db.execute(f"DELETE FROM {table} WHERE place BETWEEN ? AND ?", span)
        unused = "NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob_uses.hash = blobs.hash)"
        self._db.executemany(f"DELETE FROM blobs WHERE hash = ? AND {unused}", hashes)
        self._db.execute("DELETE FROM sessions WHERE key = ?", [row.key])

    def _require_idle(self, session_id: str, row: _Row) -> None:
        if row.holder is None:
            return
        ours = row.holder == self._presence.name
        if self.claims.get(session_id) == row.epoch if ours else self._presence.alive(row.holder):
            raise SessionBusy.named(session_id)

    def _row(self, session_id: str, owner: str | None) -> _Row:
        query = "SELECT key, owner, status, title, head, epoch, holder FROM sessions WHERE id = ? AND owner IS ?"
        row = self._db.execute(query, (session_id, owner)).fetchone()
        if row is None:
            raise SessionNotFound.named(session_id)
        return _Row(*row)

    def _value(self, query: str, *values: Any) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None
