"""What a worker does with a ticket, on any engine: read the journal, and do what the job needs now."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from agentx.core import AgentXError, Canceled

from ..errors import OwnershipLost, SessionBusy, SessionNotFound, StoreError
from ..hooks import resolved
from ..internals import (
    journal_of,
    owner_of,
)
from ..journal.entries import JOB, Entry
from ..journal.log import Journal
from ..limits import Limits
from ..session import Session
from ..stores.contract import SessionInfo
from .engine import Lease, Ticket
from .jobs import Job, current_note, describe, listed_as, noted
from .ledger import Ledger
from .timing import firing

if TYPE_CHECKING:
    from .scheduler import Scheduler

log = logging.getLogger("agentx.scheduler")
MAX_LOST = 5
MAX_BACKOFF = 3600
_AFTER_FAULT = 5
_RUNNABLE = ("queued", "running")


class Worker:
    def __init__(self, scheduler: "Scheduler", ledger: Ledger, grace: float) -> None:
        self._scheduler, self._ledger, self._grace = scheduler, ledger, grace
        self._draining = False
        self._cutoffs: set[asyncio.Timeout] = set()
        self._sessions: set[Session[Any]] = set()

    @asynccontextmanager
    async def running(self, concurrency: int) -> AsyncIterator[None]:
        pausing: list[asyncio.Task[None]] = []
        try:
            async with self._scheduler.engine.serving(self._handle, concurrency):
                try:
                    yield
                finally:
                    self._draining = True
                    pausing += [asyncio.create_task(session.pause()) for session in self._sessions]
                    for cutoff in self._cutoffs:
                        _cut(cutoff, self._grace)
        finally:
            await asyncio.gather(*pausing)

    async def _handle(self, ticket: Ticket, lease: Lease) -> float | None:
        if self._draining:
            return time.time()
        try:
            async with asyncio.timeout(None) as cutoff:
                self._cutoffs.add(cutoff)
                renewing = asyncio.create_task(_keep(ticket, lease, cutoff))
                try:
                    return await self._attend(ticket, lease)
                finally:
                    renewing.cancel()
                    self._cutoffs.discard(cutoff)
        except (TimeoutError, OwnershipLost):
            return time.time()
        except SessionNotFound:
            log.warning("Job %s is not in this worker's store, so it is dropped", ticket.id)
            return None
        except Exception:  # of the store or the engine, so it does not count against the job
            log.exception("Could not attend to job %s; trying again in %s s", ticket.id, _AFTER_FAULT)
            return time.time() + _AFTER_FAULT

    async def _attend(self, ticket: Ticket, lease: Lease) -> float | None:
        journal = Journal(self._scheduler.store, SessionInfo(id=ticket.id, owner=ticket.owner))
        try:
            await journal.load()
            job = describe(journal)
            if job.cron and job.status == "scheduled":
                await self._fire(job, journal)
                return job.due
            if job.status in _RUNNABLE:
                error = await self._run(journal.info, job, lease)
                await journal.refresh()
                job = describe(journal)
                if job.status in _RUNNABLE and (error or self._draining):
                    await _claim(journal.acquire, ticket.id, lease)
                    await journal.commit(*self._setback(job, error, current_note(journal).get("limits")))
                    job = describe(journal)
            return time.time() if job.status in _RUNNABLE else job.due
        finally:
            await journal.release()
            await journal.close()

    async def _fire(self, schedule: Job, journal: Journal) -> None:
        """Submit the latest firing. Its id is its time, so a second attempt adds nothing."""
        at = firing(schedule.cron or "", schedule.timezone or "", time.time(), past=True)
        if at > journal.info.created:
            name = f"{schedule.id}@{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"
            job = replace(schedule, id=name, cron=None, timezone=None, due=at)
            await self._ledger.add(job, journal.first_input, journal.info.metadata)

    async def _run(self, info: SessionInfo, job: Job, lease: Lease) -> AgentXError | None:
        """Execute the session for as long as it has work. Return the error that it failed with, if any."""
        scheduler = self._scheduler
        if lease.lost >= MAX_LOST:
            return AgentXError(f"{lease.lost} workers in a row died or froze while running it.")
        if job.task not in scheduler.tasks:  # another worker may be newer
            return AgentXError(f"The worker has no task {job.task!r}.", retryable=True)
        try:
            deps = await resolved(scheduler.deps(info)) if scheduler.deps else None
        except Exception as error:
            log.exception("The deps factory failed for job %s", job.id)
            return AgentXError(f"The deps factory failed with {type(error).__name__}.", retryable=True)
        try:
            async with scheduler.tasks[job.task].session(job.id, owner=job.owner, deps=deps) as session:
                await _claim(owner_of(session).claim, job.id, lease)
                if not self._draining and describe(journal_of(session)).status in _RUNNABLE:
                    await self._execute(session)
        except (OwnershipLost, StoreError):
            raise
        except AgentXError as error:
            return error
        return owner_of(session).error

    async def _execute(self, session: Session[Any]) -> None:
        limits = current_note(journal_of(session)).get("limits")
        response = await session.resume(limits=Limits(**limits) if limits else None)
        self._sessions.add(session)
        try:
            if self._draining:
                await session.pause()
            with suppress(Canceled):  # paused, or withdrawn
                async for event in response.events():
                    if event.type in ("applied", "resumed"):
                        break
                if "canceled" in journal_of(session).state.values[JOB]:  # it came when there was no run to abort
                    await session.abort()
                await owner_of(session).idle()
                if not owner_of(session).error:
                    await response.result()
        finally:
            self._sessions.discard(session)

    def _setback(self, job: Job, error: AgentXError | None, limits: Any) -> list[Entry]:
        if error is None:
            return [noted("queued", failures=job.failures, limits=limits)]
        details = {"failures": job.failures + 1, "error": str(error), "limits": limits}
        if not error.retryable or job.failures >= self._scheduler.retries:
            log.error("Job %s is dead: %s", job.id, error, exc_info=error.__cause__)
            return [noted("dead", **details), listed_as("failed", str(error))]
        wait = min(self._scheduler.backoff * 2 ** min(job.failures, 30), MAX_BACKOFF) * random.uniform(1, 1.25)
        wait = max(wait, min(getattr(error, "retry_after", None) or 0, MAX_BACKOFF))
        log.warning("Job %s failed, and is retried in %.0f s: %s", job.id, wait, error)
        return [noted("retrying", due=time.time() + wait, **details)]


async def _claim(acquire: Callable[..., Awaitable[None]], job_id: str, lease: Lease) -> None:
    """Claim the session, and only then check the lease: whoever gets the job after that check fences this worker."""
    try:
        await acquire(takeover=False)
    except SessionBusy:  # its last worker is frozen, unless that is us
        if not await lease.renew():
            raise OwnershipLost.named(job_id) from None
        await acquire(takeover=True)
    if not await lease.renew():
        raise OwnershipLost.named(job_id)


async def _keep(ticket: Ticket, lease: Lease, cutoff: asyncio.Timeout) -> None:
    while True:
        await asyncio.sleep(lease.seconds / 4)
        try:
            if not await lease.renew():
                log.warning("Job %s was given to another worker", ticket.id)
                return _cut(cutoff, 0)
        except AgentXError as error:
            log.warning("Could not renew the lease on job %s: %s", ticket.id, error)


def _cut(cutoff: asyncio.Timeout, delay: float) -> None:
    if not cutoff.expired():
        cutoff.reschedule(asyncio.get_running_loop().time() + delay)
