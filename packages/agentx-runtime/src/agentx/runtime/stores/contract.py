"""What the runtime needs from a place that keeps journals."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import SessionBusy, SessionNotFound

if TYPE_CHECKING:
    from ..journal.entries import Entry


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    """A session's line in a listing. `status`, `title` and `head` (the number of entries) follow from its journal."""

    id: str
    owner: str | None = None
    parent: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    status: str = "new"
    title: str = ""
    head: int = 0
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)


def summarize(status: str, title: str, entries: Sequence["Entry"]) -> tuple[str, str]:
    """A session's status and title after these entries."""
    for entry in entries:
        if entry.type == "stopped":
            status = entry.status
        elif entry.type in ("applied", "resumed"):
            status = "running"
        elif entry.type == "aborted" and status in ("running", "blocked"):
            status = "canceled"
        elif entry.type == "input" and not title:
            title = " ".join(entry.text[:200].replace("\0", " ").split())[:80]
    return status, title


class Store(Protocol):
    """Journals, and who executes each. A session is only visible to calls with its own `owner`.

    Any other owner gets `SessionNotFound`, as does any call but `info` on a session that does not exist.
    """

    defers_cancellation: bool = False
    """True if a call always finishes once begun. Otherwise the runtime shields each one, which costs a task."""

    async def create(
        self, info: SessionInfo, *, base: tuple[str, int] | None = None, entries: Sequence["Entry"] = ()
    ) -> SessionInfo:
        """Atomically add a session: the first n entries of `base`, then `entries`. Or update its metadata."""

    async def info(self, session_id: str, *, owner: str | None = None) -> SessionInfo | None:
        """Describe a session, or return None if the id is free."""

    async def read(self, session_id: str, after: int = 0, *, owner: str | None = None) -> list["Entry"]:
        """All entries but the first `after`."""

    async def append(
        self,
        session_id: str,
        entries: Sequence["Entry"],
        *,
        after: int,
        epoch: int | None = None,
        owner: str | None = None,
    ) -> list["Entry"]:
        """Add all of the entries or none, durably. Return those that others added between `after` and them.

        With an `epoch` that is no longer the current one, raise `OwnershipLost`.
        """

    async def acquire(self, session_id: str, *, owner: str | None = None, takeover: bool = False) -> tuple[int, int]:
        """Claim the session until `release` or this process's death. Return a new epoch and the number of entries.

        A `takeover` ends the claims on it and on every session below it.
        """

    async def release(self, session_id: str, epoch: int, *, head: int | None) -> bool:
        """Give up a claim, unless `head` is given and the journal has grown past it."""

    def watch(self, session_id: str, notify: Callable[[int], None]) -> Callable[[], None]:
        """Call `notify(head)`, from any thread, soon after this call and after every append. Return how to stop."""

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
        """Top-level sessions or those of `parent`, last updated before `before`, newest first."""

    async def delete(self, session_id: str, *, owner: str | None = None) -> None:
        """Remove a session, its subagents' sessions and media that nothing else uses. Its forks stay whole.

        Raise `SessionBusy` while it is being executed.
        """

    async def prune(
        self, *, older_than: float, statuses: Sequence[str] = ("completed", "canceled", "new")
    ) -> list[str]:
        """Delete every owner's sessions that have been idle for `older_than` seconds, and return their ids."""
        deleted = []
        for info in await self.sessions(all_owners=True, before=time.time() - older_than, limit=None):
            if info.status in statuses:
                with suppress(SessionBusy, SessionNotFound):
                    if await self.info(info.id, owner=info.owner) == info:  # it may have woken since the listing
                        await self.delete(info.id, owner=info.owner)
                        deleted.append(info.id)
        return deleted

    async def aclose(self) -> None:
        """Close files and connections, which ends this store's claims."""
        return
