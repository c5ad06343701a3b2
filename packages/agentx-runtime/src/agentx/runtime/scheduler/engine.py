"""What the scheduler needs from a backend. The journal holds a job's state, so an engine only wakes a worker."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Ticket:
    """All that an engine knows of a job."""

    id: str
    owner: str | None
    lane: str
    """Empty for none."""
    limit: int
    """How many of the lane's jobs may be with workers at once."""


@dataclass(frozen=True)
class Lease:
    """One worker's hold on a ticket."""

    seconds: float
    lost: int
    """How many leases in a row ran out before this one."""
    renew: Callable[[], Awaitable[bool]]
    """Extend it. False means that the ticket has been taken back."""


Handler = Callable[[Ticket, Lease], Awaitable[float | None]]
"""Does what the job needs now, and says when it needs a worker again. Times are seconds since the epoch."""


class Engine(Protocol):
    """Hands each ticket to one worker at a time, and to another if the lease runs out."""

    async def wake(self, ticket: Ticket, at: float) -> None:
        """Durably see to a call of the handler at that time or earlier. One that has begun does not count."""

    def serving(self, handler: Handler, concurrency: int) -> AbstractAsyncContextManager[None]:
        """Take tickets while entered. Leaving waits for the handlers under way."""

    async def aclose(self) -> None:
        """Close files and connections."""
