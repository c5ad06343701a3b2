"""One event loop's connections to PostgreSQL: a few for statements, and one whose life proves ours."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from agentx.core import AgentXError, InvalidArgument

from ..errors import OwnershipLost, SessionBusy, SessionNotFound, StoreError
from ..journal import codec
from . import postgres_schema as sql
from .watchers import Watchers

Connection = psycopg.AsyncConnection[tuple[Any, ...]]
POLL = 0.05
RECONNECT = 10
# Both ends notice in about 25 s that the other's machine has gone.
_DEFAULTS = {
    "application_name": "agentx",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_SETTINGS = """
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET idle_session_timeout = 0; SET lock_timeout = '30s'; SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_REFUSALS = {"AX001": SessionNotFound.named, "AX002": SessionBusy.named, "AX003": OwnershipLost.named}


@dataclass(frozen=True)
class Address:
    """Where the database is. Only `name` is ever shown."""

    name: str
    options: Mapping[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        options: dict[str, Any] | None = None
        with suppress(psycopg.Error):  # its message would quote the URL
            options = conninfo_to_dict(url)
        host, port, database = ((options or {}).get(part, "") for part in ("host", "port", "dbname"))
        # An unescaped @ or / moves part of a password into these.
        if options is None or "@" in host + database or not re.fullmatch(r"[\d,]*", port):
            raise InvalidArgument(
                "That is not a PostgreSQL URL. Use postgresql://user:password@host:port/database, "
                "and percent-encode any @, / or % in the password."
            )
        name = f"PostgreSQL at {host or 'the default host'}{port and ':'}{port}/{database}"
        return cls(name, _DEFAULTS | options | {"client_encoding": "utf8"})

    async def connect(self) -> Connection:
        connection = await Connection.connect(autocommit=True, **self.options)
        try:
            await connection.execute(_SETTINGS)
        except BaseException:
            await connection.close()
            raise
        return connection

    def explain(self, error: psycopg.Error) -> AgentXError:
        if refusal := _REFUSALS.get(error.sqlstate or ""):
            return refusal(error.diag.message_primary or "")
        if isinstance(error, errors.DiskFull):
            advice = "its disk is full. Free some space, then resume; everything acknowledged is saved"
        elif isinstance(error, errors.InsufficientPrivilege):
            advice = "permission was denied. The user must be able to create the schema `agentx`, or own it"
        elif error.sqlstate is None or error.sqlstate.startswith(("08", "57")):
            advice = "the connection failed. Check the URL, the password and the server, then resume"
        else:
            advice = f"it answered {type(error).__name__}. This error's __cause__ has the details"
        return StoreError(f"Could not use {self.name}: {advice}.", retryable=isinstance(error, errors.OperationalError))


class Link:
    def __init__(self, address: Address, size: int) -> None:
        self._address = address
        self._slots = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._closed = False
        self.holder = token()
        self.abandoned: dict[int, str] = {}
        """Claims that the server may still count as ours, by epoch. They are given up as soon as it answers."""

    async def query(self, statement: str, values: Sequence[Any] | Mapping[str, Any]) -> list[tuple[Any, ...]]:
        """Run a statement that is safe to repeat. If its connection breaks, it is sent again on a new one."""
        deadline = time.monotonic() + RECONNECT
        async with self._slots:
            while True:
                connection = None
                try:
                    connection = self._idle.pop() if self._idle else await self._address.connect()
                    return await (await connection.execute(statement, values, binary=True)).fetchall()
                except psycopg.Error as error:
                    if (connection and not connection.broken) or time.monotonic() > deadline:
                        raise self._address.explain(error) from error
                finally:
                    if connection and not self._closed and connection.info.transaction_status.name == "IDLE":
                        self._idle.append(connection)
                    elif connection:
                        await connection.close()
                await asyncio.sleep(0 if connection else 0.2)

    async def announce(self) -> Connection:
        """Open the connection that holds our lock, and make or check the tables."""
        connection = await self._address.connect()
        try:
            if await _value(connection, "SELECT to_regclass('agentx.format')") is None:
                with suppress(errors.UniqueViolation, errors.DuplicateSchema, errors.DuplicateTable):  # a rival won
                    await connection.execute(sql.SCHEMA)
            codec.check_format(await _value(connection, "SELECT version FROM agentx.format"), self._address.name)
            await connection.execute("SELECT pg_advisory_lock(%s)", [self.holder])
        except BaseException:
            await connection.close()
            raise
        return connection

    async def attend(self, connection: Connection, watchers: Watchers) -> None:
        """Until cancelled: tell watchers of others' appends, and take our lock again if the connection breaks."""
        try:
            while True:
                await asyncio.sleep(POLL)
                try:
                    if connection.closed:
                        connection = await self.announce()
                    for epoch, session_id in list(self.abandoned.items()):
                        await connection.execute(sql.ABANDON, [session_id, epoch])
                        del self.abandoned[epoch]
                    if watchers:
                        heads = await connection.execute(sql.HEADS, [watchers.ids()])
                        for session_id, head in await heads.fetchall():
                            watchers.notify(session_id, head)
                except (psycopg.Error, StoreError):
                    await asyncio.sleep(0.2)
        finally:
            self._closed = True
            for each in (connection, *self._idle):
                await each.close()


@asynccontextmanager
async def open_link(address: Address, size: int, watchers: Watchers) -> AsyncIterator[Link]:
    link = Link(address, size)
    try:
        connection = await link.announce()
    except psycopg.Error as error:
        raise address.explain(error) from error
    task = asyncio.create_task(link.attend(connection, watchers))
    try:
        await asyncio.sleep(0)  # a task that has not begun would not close the connection
        yield link
    finally:
        if not task.cancelling():  # a loop's end has cancelled it, and a second time would cut psycopg's clean-up
            task.cancel()
        await asyncio.wait([task])


def token() -> int:
    """A number that nobody else has, as a `bigint`."""
    return secrets.randbits(62) | 1 << 62


async def _value(connection: Connection, statement: str) -> Any:
    return (await (await connection.execute(statement)).fetchall())[0][0]
