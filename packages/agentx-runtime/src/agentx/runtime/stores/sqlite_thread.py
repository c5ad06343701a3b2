"""A SQLite connection on a thread of its own, so that neither the disk nor a lock stalls an event loop."""

import asyncio
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..errors import DamagedJournal, StoreError

T = TypeVar("T")
LOCK_WAIT = 30
POLL = 0.05
_BATCH = 256


class _Job(NamedTuple):
    work: Callable[[], Any]
    write: bool
    future: asyncio.Future[Any]


class _Uncancellable(asyncio.Future[Any]):
    def cancel(self, msg: Any = None) -> bool:
        return False


def connect(path: Path, application: int) -> sqlite3.Connection:
    """Open a database that only its owner can read, and that syncs every commit. Another program's is not touched."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Exclusive, because closing a descriptor of a file that is open already would drop this process's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        db = sqlite3.connect(path, timeout=LOCK_WAIT, isolation_level=None, check_same_thread=False)
        foreign = "SELECT 1 FROM sqlite_master, pragma_application_id WHERE application_id != ?"
        if db.execute(foreign, [application]).fetchall():
            db.close()
            raise StoreError(f"{path} is another program's database. Give the store a file of its own.")
        deadline = time.monotonic() + LOCK_WAIT
        while True:
            try:
                db.execute("PRAGMA journal_mode=WAL")
                break
            except sqlite3.OperationalError as error:  # this switch ignores the busy timeout
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        db.execute("PRAGMA synchronous=FULL")
        db.execute("PRAGMA wal_autocheckpoint=128")  # a log that is reused syncs faster than one that grows
    except (OSError, sqlite3.Error) as error:
        raise explain(error, path) from error
    return db


def explain(error: Exception, path: Path) -> StoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        advice = "the disk is full or failing. Free some space, then resume; everything acknowledged is saved"
        return StoreError(f"Could not write to {path}: {advice}.", retryable=True)
    if code == sqlite3.SQLITE_CORRUPT:
        return DamagedJournal(f"{path} is damaged. Restore a backup.")
    if code == sqlite3.SQLITE_BUSY:
        return StoreError(f"Another process has kept {path} locked for {LOCK_WAIT} s. Stop it.", retryable=True)
    return StoreError(f"Could not use {path}: {getattr(error, 'strerror', None) or error}. Check the path and file.")


class SQLiteThread:
    """Runs jobs in order, each in a transaction. Writes that queue up share one commit, and so one sync."""

    def __init__(
        self, db: sqlite3.Connection, path: Path, *, poll: Callable[[], None], close: Callable[[], None]
    ) -> None:
        self._db, self._path, self._poll, self._close = db, path, poll, close
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._closed = False
        self._pid = os.getpid()

    async def submit(self, work: Callable[[], T], *, write: bool) -> T:
        """A job cannot be called back, so a cancellation takes effect at the caller's next `await` instead."""
        future = _Uncancellable()
        self.start()
        self._jobs.put(_Job(work, write, future))
        try:
            await future
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
                task.cancel()
        value: T = future.result()
        return value

    def start(self) -> None:
        if self._closed or self._pid != os.getpid():
            raise StoreError(f"The store at {self._path} is closed, or was opened before a fork. Create a new one.")
        if self._thread is None:
            with self._starting:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._serve, name="agentx-sqlite", daemon=True)
                    self._thread.start()

    def stop(self) -> None:
        """Finish the queued jobs and close."""
        if self._closed or self._pid != os.getpid():
            return
        self._closed = True
        self._jobs.put(None)
        if self._thread is None:
            self._serve()
        elif self._thread is not threading.current_thread():
            self._thread.join()

    def _serve(self) -> None:
        next_poll, stopping = time.monotonic() + POLL, False
        while not stopping:
            batch: list[_Job] = []
            with suppress(queue.Empty):
                job = self._jobs.get(timeout=POLL)
                while job is not None:
                    batch.append(job)
                    if len(batch) == _BATCH or self._jobs.empty():
                        break
                    job = self._jobs.get()
                stopping = job is None
            job = None  # an idle thread must not keep its last job, and so its store, alive
            self._run([item for item in batch if not item.write], "BEGIN")
            self._run([item for item in batch if item.write], "BEGIN IMMEDIATE")
            if time.monotonic() >= next_poll:
                next_poll = time.monotonic() + POLL
                with suppress(sqlite3.Error):
                    self._poll()
        self._close()
        self._db.close()

    def _run(self, jobs: list[_Job], begin: str) -> None:
        if not jobs:
            return
        try:
            self._db.execute(begin)
            values = [self._attempt(job, alone=len(jobs) == 1) for job in jobs]
            self._db.execute("COMMIT")
        except Exception as error:
            with suppress(sqlite3.Error):
                self._db.execute("ROLLBACK")
            if isinstance(error, sqlite3.Error | OSError):
                cause, error = error, explain(error, self._path)
                error.__cause__ = cause
            values = [error] * len(jobs)
        for job, value in zip(jobs, values, strict=True):
            with suppress(RuntimeError):  # its loop has closed
                job.future.get_loop().call_soon_threadsafe(_deliver, job.future, value)

    def _attempt(self, job: _Job, *, alone: bool) -> Any:
        if alone:
            return job.work()
        self._db.execute("SAVEPOINT job")
        try:
            value = job.work()
        except (sqlite3.Error, OSError):
            raise
        except Exception as error:
            self._db.execute("ROLLBACK TO job")
            value = error
        self._db.execute("RELEASE job")
        return value


def _deliver(future: asyncio.Future[Any], value: Any) -> None:
    if isinstance(value, Exception):
        future.set_exception(value)
    else:
        future.set_result(value)
