"""Proof that a process is alive: a file lock, which the system drops when the process dies."""

import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path


class Presence:
    """Each lock is an empty SQLite database, since SQLite locks the same way on every platform."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name: str | None = None
        self._lock: sqlite3.Connection | None = None

    @property
    def name(self) -> str | None:
        return self._name

    def announce(self) -> str:
        """Take our lock if we have not yet, and sweep up after the dead. Callers must exclude each other."""
        if self._name is None:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            for file in self._folder.iterdir():
                if not self.alive(file.name):
                    with suppress(OSError):
                        file.unlink()
            name = uuid.uuid4().hex
            (self._folder / name).touch(mode=0o600)
            self._lock = sqlite3.connect(self._folder / name, isolation_level=None, check_same_thread=False)
            self._lock.execute("PRAGMA journal_mode=OFF")
            self._lock.execute("BEGIN EXCLUSIVE")
            self._name = name
        return self._name

    def alive(self, name: str) -> bool:
        try:
            with closing(sqlite3.connect(f"{(self._folder / name).as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
                probe.execute("PRAGMA user_version")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
        return False

    def withdraw(self) -> None:
        if self._lock and self._name:
            self._lock.close()
            with suppress(OSError):
                (self._folder / self._name).unlink()
            self._lock = self._name = None
