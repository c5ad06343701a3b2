"""Keeping a job's journal and its ticket in step. The scheduler, its workers and its tools all go through this."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

from agentx.core import InvalidArgument

from ..agent import Agent
from ..errors import SessionNotFound
from ..handle import SessionHandle
from ..inputs import new_input, stored_metadata
from ..internals import journal_of
from ..journal.entries import JOB, Input, Stored
from ..names import check_name
from ..stores.contract import SessionInfo, Store
from ..workflow import Durable
from .engine import Engine, Ticket
from .jobs import Job, JobNotFound, describe
from .timing import firing

Task: TypeAlias = Agent[Any, Any] | Durable[Any]
MAX_ID = 200


@dataclass(frozen=True)
class Ledger:
    store: Store
    engine: Engine
    tasks: Mapping[str, Task]
    lanes: Mapping[str, int]

    def task(self, name: str) -> Task:
        if name not in self.tasks:
            raise InvalidArgument(f"There is no task {name!r}. This scheduler has: {', '.join(self.tasks) or 'none'}.")
        return self.tasks[name]

    def opening(self, name: str, input: Any) -> Input:
        task = self.task(name)
        return new_input(input) if isinstance(task, Agent) else task.opening(input)[0]

    def draft(self, id: str, task: str, owner: str | None, lane: str | None) -> Job:
        check_name("A job's id", id)
        if len(id) > MAX_ID:
            raise InvalidArgument(f"A job's id is at most {MAX_ID} characters.")
        if owner is not None:
            check_name("An owner", owner)
        if lane is not None and lane not in self.lanes:
            raise InvalidArgument(f"There is no lane {lane!r}. This scheduler has: {', '.join(self.lanes) or 'none'}.")
        return Job(id=id, task=task, owner=owner, lane=lane, status="queued")

    async def add(self, job: Job, item: Input, metadata: Mapping[str, Any] | None) -> Job:
        """The journal comes first and the engine second, so repeating a call that was cut between them completes it."""
        if job.timezone is not None:
            firing(job.cron or "", job.timezone, time.time())
        spec = {name: getattr(job, name) for name in ("task", "lane", "cron", "timezone", "origin")}
        # Listed as "queued" and not as "new", which `prune` would delete.
        info = SessionInfo(
            id=job.id, owner=job.owner, metadata=stored_metadata(metadata) | {JOB: job.id}, status="queued"
        )
        entries = (Stored(source=JOB, key="spec", value=spec), Stored(source=JOB, key="due", value=job.due), item)
        try:
            if not await self.store.info(job.id, owner=job.owner):
                await self.store.create(info, entries=entries)
            async with self.open(job.id, job.owner) as (handle, found):
                journal = journal_of(handle)
        except SessionNotFound:
            raise InvalidArgument(f"The id {job.id!r} is taken. Choose another.") from None
        stored = (journal.state.values[JOB]["spec"], journal.first_input.content, journal.info.metadata)
        same = stored == (spec, item.content, info.metadata)
        if job.cron and found.cron and (not same or found.status == "canceled"):
            with suppress(SessionNotFound):  # another process is making the same change
                await self.store.delete(job.id, owner=job.owner)
            return await self.add(job, item, metadata)
        if not same:
            raise InvalidArgument(f"The id {job.id!r} was used for a different job. Choose another.")
        await self.follow_up(found)
        return found

    @asynccontextmanager
    async def open(self, id: str, owner: str | None) -> AsyncIterator[tuple[SessionHandle, Job]]:
        try:
            async with SessionHandle(self.store, id, owner=owner) as handle:
                yield handle, describe(journal_of(handle))
        except SessionNotFound:
            raise JobNotFound.named(id) from None

    @asynccontextmanager
    async def changing(self, id: str, owner: str | None) -> AsyncIterator[tuple[SessionHandle, Job]]:
        async with self.open(id, owner) as (handle, job):
            yield handle, job
            await self.follow_up(describe(journal_of(handle)))

    async def follow_up(self, job: Job) -> None:
        if job.due is not None or job.status in ("queued", "running"):
            await self.wake(job, job.due or time.time())

    async def wake(self, job: Job, at: float) -> None:
        lane = "" if job.cron else job.lane or ""
        await self.engine.wake(Ticket(job.id, job.owner, lane, self.lanes.get(lane, 1)), at)
