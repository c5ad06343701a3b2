"""Submitting jobs, and everything that can be asked of or done to one."""

import asyncio
import os
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Concatenate, Self, get_args

from agentx.components import Prompt, Toolset, jsonable
from agentx.core import AgentXError, DeadlineExceeded, InvalidArgument

from ..agent import Agent
from ..errors import SessionNotFound
from ..handle import SessionHandle
from ..internals import (
    journal_of,
    next_event,
)
from ..journal.entries import JOB, Priority, Stored, Withdrawn
from ..journal.records import RunRecord
from ..limits import Limits
from ..names import check_name
from ..result import Result, result_of
from ..stores.contract import SessionInfo, Store
from ..stores.sqlite import SQLiteStore
from ..tasks import close_all
from ..workflow import Durable
from .engine import Engine
from .jobs import OVER, Job, JobStatus, describe, listed_as, noted
from .ledger import Ledger, Task
from .sqlite import SQLiteEngine
from .timing import due_time

_ALL: tuple[JobStatus, ...] = get_args(JobStatus)
_ENDED = {"completed": "completed", "canceled": "canceled", "dead": "failed"}
_UNENDED = ("queued", "running", "blocked", "failed", "canceled")


class Scheduler:
    """The same object submits jobs and, inside `worker()`, runs them. Any number of processes may do either.

    `store` holds the jobs' journals in place of the tasks' own stores; a path means a `SQLiteStore`.
    `deps` builds a job's dependencies from its `SessionInfo` each time a worker takes it up, and may be async.
    `lanes` limits how many jobs of each lane run at once, across all workers.
    A retryable failure is retried `retries` times, after `backoff` seconds and then twice as long each time.
    """

    def __init__(
        self,
        store: Store | str | os.PathLike[str],
        tasks: Mapping[str, Task] | None = None,
        *,
        engine: Engine | None = None,
        deps: Callable[[SessionInfo], Any] | None = None,
        lanes: Mapping[str, int] | None = None,
        retries: int = 3,
        backoff: float = 5,
    ) -> None:
        self.deps, self.lanes, self.retries, self.backoff = deps, dict(lanes or {}), retries, backoff
        for lane, limit in self.lanes.items():
            check_name("A lane's name", lane)
            if not (isinstance(limit, int) and limit > 0):
                raise InvalidArgument(f"The limit of lane {lane!r} must be a whole number above 0.")
        if not (retries >= 0 and backoff >= 0):
            raise InvalidArgument("retries and backoff cannot be negative.")
        if isinstance(store, str) and "://" in store:
            raise InvalidArgument("A store is a file's path or a Store. For a database, pass PostgresStore(url).")
        self.store: Store = SQLiteStore(store) if isinstance(store, str | os.PathLike) else store
        self._owns_store = self.store is not store
        if engine is None:
            if not isinstance(self.store, SQLiteStore):
                raise InvalidArgument("The embedded queue lives beside a SQLiteStore. With this store, pass engine=.")
            engine = SQLiteEngine(f"{self.store.path}-jobs")
        self.engine = engine
        self.tasks: dict[str, Task] = {}
        self._ledger = Ledger(self.store, engine, self.tasks, self.lanes)
        for name, task in (tasks or {}).items():
            self.register(name, task)

    def register(self, name: str, task: Task) -> None:
        """Add an agent, a workflow or an objective under the name that jobs know it by."""
        check_name("A task's name", name)
        if not isinstance(task, Agent | Durable):
            raise InvalidArgument(f"A task is an Agent, a Workflow or an Objective, not {type(task).__name__}.")
        waits = {} if isinstance(task, Agent) else {"max_wait": 0}  # a waiting job holds no worker
        self.tasks[name] = task.replace(store=self.store, **waits)

    async def submit(
        self,
        task: str,
        input: Any = None,
        *,
        id: str | None = None,
        owner: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        lane: str | None = None,
        delay: float | timedelta | None = None,
        at: datetime | None = None,
    ) -> Job:
        """Store a job: a prompt for an agent, or JSON for the others. Repeating an `id` returns the job that has it."""
        job = self._ledger.draft(f"job_{secrets.token_hex(10)}" if id is None else id, task, owner, lane)
        return await self._ledger.add(
            replace(job, due=due_time(delay, at)), self._ledger.opening(task, input), metadata
        )

    async def schedule(
        self,
        task: str,
        input: Any = None,
        *,
        id: str,
        cron: str,
        timezone: str = "UTC",
        owner: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        lane: str | None = None,
    ) -> Job:
        """Submit a job at each time that `cron` names, until `cancel(id)`. This replaces a schedule of that id."""
        job = replace(self._ledger.draft(id, task, owner, lane), cron=cron, timezone=timezone)
        return await self._ledger.add(job, self._ledger.opening(task, input), metadata)

    async def status(self, id: str, *, owner: str | None = None) -> Job:
        async with self._ledger.open(id, owner) as (_, job):
            return job

    async def result(self, id: str, *, owner: str | None = None, timeout: float | None = None) -> Result[Any]:
        """Wait until the job completes, is canceled or needs a person. A dead job raises its error."""
        try:
            async with asyncio.timeout(timeout), self._ledger.open(id, owner) as (handle, job):
                if job.cron:
                    raise InvalidArgument(f"{id!r} is a schedule. Its firings are jobs named {id}@TIME.")
                journal_of(handle).watch()
                while (job := describe(journal_of(handle))).status not in (*OVER, "blocked"):
                    await next_event(handle)
        except TimeoutError:
            raise DeadlineExceeded(f"Job {id!r} has no result after {timeout} s. It goes on.") from None
        task, state = self._ledger.task(job.task), journal_of(handle).state
        if isinstance(task, Durable) and state.run:
            result: Result[Any] = task.result_of(state, id)
        else:
            output = task.output_type if isinstance(task, Agent) else None
            result = result_of(state, state.run or RunRecord("", 0), id, output)
        if job.status == "dead":
            error = AgentXError(f"Job {id!r} is dead: {job.error}")
            error.result = result
            raise error
        return replace(result, status="canceled", blockers=(), next_action="") if job.status == "canceled" else result

    async def jobs(
        self,
        *,
        status: JobStatus | Collection[JobStatus] = _ALL,
        owner: str | None = None,
        all_owners: bool = False,
        limit: int | None = 100,
    ) -> list[Job]:
        """Jobs and schedules, most recently active first."""
        wanted = {status} if isinstance(status, str) else set(status)
        if not wanted <= set(_ALL):
            raise InvalidArgument(f"A job's status is one of {', '.join(_ALL)}.")
        candidates: list[SessionInfo] = []
        for listed in {name for each in wanted for name in ([_ENDED[each]] if each in _ENDED else _UNENDED)}:
            candidates += await self.store.sessions(owner=owner, all_owners=all_owners, status=listed, limit=None)
        found: dict[str, Job] = {}
        for info in sorted(candidates, key=lambda info: -info.updated):
            if len(found) != limit and info.metadata.get(JOB) == info.id:
                with suppress(SessionNotFound):
                    if (job := await self.status(info.id, owner=info.owner)).status in wanted:
                        found[job.id] = job
        return list(found.values())

    async def dead_letters(self, *, owner: str | None = None, all_owners: bool = False) -> list[Job]:
        """The jobs that were given up on. `resume` puts one back."""
        return await self.jobs(status="dead", owner=owner, all_owners=all_owners, limit=None)

    async def cancel(self, id: str, *, owner: str | None = None) -> Job:
        """Stop a job wherever it is, or end a schedule. A job that has completed stays so."""
        async with self._ledger.open(id, owner) as (handle, job):
            journal = journal_of(handle)
            if job.status != "completed":
                queued = (Withdrawn(input_id=item.id) for item in handle.queue)
                await journal.commit(Stored(source=JOB, key="canceled", value=True), *queued, fenced=False)
                await handle.abort()
                run = journal.state.run
                if job.status != "canceled" and not (run and (run.aborted or run.status == "completed")):
                    await journal.commit(listed_as("canceled"), fenced=False)
                await self._ledger.wake(job, time.time())  # so that the engine forgets it
            return describe(journal)

    async def steer(
        self, id: str, prompt: Prompt, *, priority: Priority = "next", key: str | None = None, owner: str | None = None
    ) -> Job:
        """Add input to an agent's job, as `session.send` would."""
        async with self._ledger.changing(id, owner) as (handle, job):
            if job.cron or (job.status in OVER and key not in journal_of(handle).state.inputs):
                raise InvalidArgument(
                    f"Job {id!r} is {'a schedule' if job.cron else job.status}, so it takes no input."
                )
            await handle.post(prompt, priority=priority, key=key)
        return describe(journal_of(handle))

    async def resume(self, id: str, *, limits: Limits | None = None, owner: str | None = None) -> Job:
        """Queue a dead, retrying or blocked job now, with a fresh count of failures and any new limits."""
        async with self._ledger.changing(id, owner) as (handle, job):
            if job.status == "canceled":
                raise InvalidArgument(f"Job {id!r} was canceled. Submit a new one.")
            if job.status in ("dead", "retrying", "blocked") or (limits and job.status == "queued"):
                await journal_of(handle).commit(noted("queued", limits=jsonable(limits)), fenced=False)
        return describe(journal_of(handle))

    async def approve(self, id: str, pending_id: str, *, owner: str | None = None, **options: Any) -> Job:
        """`SessionHandle.approve`, after which the job goes on."""
        return await self._decide(id, owner, SessionHandle.approve, pending_id, **options)

    async def deny(
        self, id: str, pending_id: str, reason: str = "", *, owner: str | None = None, **options: Any
    ) -> Job:
        """`SessionHandle.deny`, after which the job goes on."""
        return await self._decide(id, owner, SessionHandle.deny, pending_id, reason, **options)

    async def answer(self, id: str, pending_id: str, text: str, *, owner: str | None = None, **options: Any) -> Job:
        """`SessionHandle.answer`, after which the job goes on."""
        return await self._decide(id, owner, SessionHandle.answer, pending_id, text, **options)

    async def settle(self, id: str, pending_id: str, result: Any, *, owner: str | None = None, **options: Any) -> Job:
        """`SessionHandle.settle`, after which the job goes on."""
        return await self._decide(id, owner, SessionHandle.settle, pending_id, result, **options)

    async def retry(self, id: str, pending_id: str, *, owner: str | None = None, **options: Any) -> Job:
        """`SessionHandle.retry`, after which the job goes on."""
        return await self._decide(id, owner, SessionHandle.retry, pending_id, **options)

    def tools(self, task: str, *, lane: str | None = None, max_jobs: int = 20) -> Toolset:
        """Lets an agent schedule, list and cancel jobs of one task, with its own session's owner and metadata."""
        from .tools import scheduling_tools

        return scheduling_tools(self, self._ledger, task, lane, max_jobs)

    def worker(self, *, concurrency: int = 32, grace: float = 30) -> AbstractAsyncContextManager[None]:
        """Run jobs while entered. Leaving hands them back at a safe point, waiting up to `grace` seconds for one."""
        from .worker import Worker

        if not (concurrency > 0 and grace >= 0):
            raise InvalidArgument("concurrency must be above 0, and grace cannot be negative.")
        return Worker(self, self._ledger, grace).running(concurrency)

    async def aclose(self) -> None:
        """Close the tasks, the engine, and the store if it was given as a path."""
        await close_all((*[self.store][: self._owns_store], self.engine, *self.tasks.values()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _decide(
        self,
        id: str,
        owner: str | None,
        method: Callable[Concatenate[SessionHandle, ...], Awaitable[None]],
        *values: Any,
        **options: Any,
    ) -> Job:
        async with self._ledger.changing(id, owner) as (handle, _):
            await method(handle, *values, **options)
        return describe(journal_of(handle))
