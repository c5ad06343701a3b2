"""The sessions that a host has open. They outlive the requests that opened them for as long as they execute."""

import asyncio
import contextvars
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from ..agent import Agent
from ..errors import SessionBusy, SessionNotFound
from ..events import Signal
from ..hooks import resolved
from ..internals import (
    journal_of,
    owner_of,
    work_of,
)
from ..journal.entries import JOB, Entry
from ..names import check_name, new_session_id
from ..session import Session
from ..stores.contract import SessionInfo
from .callers import Caller
from .errors import Refused, log
from .settings import Settings

HOSTED = "agentx.http"
"""The metadata key that names the agent for which a host created a session."""
_Key = tuple[str | None, str]


@dataclass
class _Open:
    ready: asyncio.Future[Session[Any]] = field(default_factory=asyncio.Future)
    users: int = 0
    left: Signal = field(default_factory=Signal)


class Sessions:
    """All requests about one session share one `Session`, so that every stream gets its deltas."""

    def __init__(self, agent: Agent[Any, Any], deps: Callable[[SessionInfo], Any] | None, settings: Settings) -> None:
        self.agent, self._deps, self._settings = agent, deps, settings
        self._open: dict[_Key, _Open] = {}
        self._keepers: set[asyncio.Task[None]] = set()
        self._running: Counter[_Key] = Counter()
        self._runs_of: Counter[str | None] = Counter()
        self.draining = False

    async def create(
        self, caller: Caller, key: str | None, client: dict[str, Any] | None = None, entries: Sequence[Entry] = ()
    ) -> SessionInfo:
        """What a client sends stays under its own key, so that it cannot pose as the host's metadata."""
        session_id, store = self.new_id(caller, key), self.agent.store
        metadata = {**caller.metadata, **({"client": client} if client else {}), HOSTED: self.agent.name}
        info = SessionInfo(id=session_id, owner=caller.owner, metadata=metadata)
        return (key and await store.info(session_id, owner=caller.owner)) or await store.create(info, entries=entries)

    def new_id(self, caller: Caller, key: str | None) -> str:
        """Ids are shared by all owners, so callers never choose one: they could probe for, or take, another's."""
        if key is None:
            return new_session_id()
        return "s_" + hashlib.sha256(ascii((self.agent.name, caller.owner, key)).encode()).hexdigest()[:32]

    @asynccontextmanager
    async def use(self, owner: str | None, session_id: str) -> AsyncIterator[Session[Any]]:
        check_name("A session id", session_id)
        key = owner, session_id
        if (held := self._open.get(key)) is None:
            held = self._open[key] = _Open()
            # In a context of its own: the session will serve other requests than this one.
            keeper = asyncio.create_task(self._keep(key, held), context=contextvars.Context())
            self._keepers.add(keeper)
            keeper.add_done_callback(self._keepers.discard)
        held.users += 1
        try:
            yield await asyncio.shield(held.ready)
        finally:
            held.users -= 1
            held.left.fire()

    def require_ours(self, session: Session[Any]) -> None:
        """A store may be shared, and this agent must not be let loose on another's work."""
        metadata = session.metadata
        if metadata.get(JOB) == session.id or metadata.get(HOSTED, self.agent.name) != self.agent.name:
            raise Refused(409, "The session belongs to a job or to another agent, so here it can only be read.")

    @asynccontextmanager
    async def starting(self, session: Session[Any]) -> AsyncIterator[None]:
        """Surrounds whatever may make a session execute, and counts it against the limits until it stops."""
        owner = journal_of(session).info.owner
        key = owner, session.id
        if self.draining:
            raise Refused(503, "The host is shutting down. Try again.")
        if key not in self._running:
            if len(self._running) >= self._settings.max_runs or self._runs_of[owner] >= self._settings.max_per_owner:
                raise Refused(429, "Too many sessions are running. Try again shortly.")
            self._runs_of[owner] += 1
        self._running[key] += 1

        def stopped(_: object = None) -> None:
            self._running[key] -= 1
            if not self._running[key]:
                del self._running[key]
                self._runs_of -= Counter([owner])

        try:
            yield
        finally:
            if task := owner_of(session).task:
                task.add_done_callback(stopped)
            else:
                stopped()

    async def carry_on(self, session: Session[Any]) -> None:
        """Resume the session if it has work and nobody is doing it."""
        if journal_of(session).state.runnable() and not owner_of(session).task:
            with suppress(SessionBusy):
                async with self.starting(session):
                    await session.resume()

    async def adopt(self, session: Session[Any]) -> None:
        """Continue what a stopped or dead host left. A fork waits to be told what to do."""
        entries = journal_of(session).entries
        if HOSTED in session.metadata and entries and entries[-1].type != "forked":
            with suppress(Refused):
                self.require_ours(session)
                await self.carry_on(session)

    async def recover(self) -> None:
        for info in await self.agent.store.sessions(all_owners=True, status="running", limit=None):
            if info.metadata.get(HOSTED) == self.agent.name and (info.owner, info.id) not in self._running:
                try:
                    async with self.use(info.owner, info.id) as session:
                        await self.adopt(session)
                except Exception:
                    log.exception("Could not continue session %s", info.id)

    async def pause(self) -> None:
        """Refuse new work, and give each run `grace` seconds to reach a point where another host can take it up."""
        self.draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings.grace):
                while True:
                    ready = [held.ready.result() for held in self._open.values() if held.ready.done()]
                    await asyncio.gather(*(session.pause() for session in ready))
                    if not self._running:
                        break
                    await asyncio.sleep(0.01)  # a request that was under way may have started a run

    async def aclose(self) -> None:
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def _keep(self, key: _Key, held: _Open) -> None:
        owner, session_id = key
        try:
            info = await self.agent.store.info(session_id, owner=owner)
            if info is None or info.parent:  # a subagent's session is only its parent's to run
                raise SessionNotFound.named(session_id)
            deps = await resolved(self._deps(info)) if self._deps else None
            async with self.agent.session(session_id, owner=owner, deps=deps) as session:
                held.ready.set_result(session)
                while (work := work_of(session)) or held.users:
                    await (asyncio.wait([work]) if work else held.left.wait())
                del self._open[key]
        except Exception as error:
            if held.ready.done():
                log.exception("Could not close session %s", session_id)
            else:
                held.ready.set_exception(error)
                held.ready.exception()  # its users may all have left
        finally:
            held.ready.cancel()
            if self._open.get(key) is held:
                del self._open[key]
