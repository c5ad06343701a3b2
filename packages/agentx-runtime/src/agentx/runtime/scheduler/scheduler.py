"""Submitting jobs, and everything that can be asked of or done to one."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Concatenate, Self, TypeAlias, get_args

from agentx.components import Prompt, Toolset, jsonable
from agentx.core import AgentXError, DeadlineExceeded, InvalidArgument

from ..agent import Agent
from ..errors import SessionNotFound
from ..handle import SessionHandle, check_name, new_input
from ..journal.entries import Input, Priority, Stored, Withdrawn
from ..journal.records import RunRecord
from ..limits import Limits
from ..result import Result, result_of
from ..session import _stored
from ..stores.contract import SessionInfo, Store
from ..stores.sqlite import SQLiteStore
from ..workflow import Durable
from .engine import Engine, Ticket
from .jobs import JOB, OVER, Job, JobNotFound, JobStatus, describe, first_input, listed_as, noted
from .sqlite import SQLiteEngine
from .timing import due_time, firing

Task: TypeAlias = Agent[Any, Any] | Durable[Any]
MAX_ID = 200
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
        job = self._draft(f"job_{secrets.token_hex(10)}" if id is None else id, task, owner, lane)
        return await self._add(replace(job, due=due_time(delay, at)), self._opening(task, input), metadata)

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
        job = replace(self._draft(id, task, owner, lane), cron=cron, timezone=timezone)
        return await self._add(job, self._opening(task, input), metadata)

    async def status(self, id: str, *, owner: str | None = None) -> Job:
        async with self._open(id, owner) as (_, job):
            return job

    async def result(self, id: str, *, owner: str | None = None, timeout: float | None = None) -> Result[Any]:
        """Wait until the job completes, is canceled or needs a person. A dead job raises its error."""
        try:
            async with asyncio.timeout(timeout), self._open(id, owner) as (handle, job):
                if job.cron:
                    raise InvalidArgument(f"{id!r} is a schedule. Its firings are jobs named {id}@TIME.")
                handle._journal.watch()
                while (job := describe(handle._journal)).status not in (*OVER, "blocked"):
                    await handle._news.wait()
        except TimeoutError:
            raise DeadlineExceeded(f"Job {id!r} has no result after {timeout} s. It goes on.") from None
        task, state = self._task(job.task), handle._journal.state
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
        async with self._open(id, owner) as (handle, job):
            journal = handle._journal
            if job.status != "completed":
                queued = (Withdrawn(input_id=item.id) for item in handle.queue)
                await journal.commit(Stored(source=JOB, key="canceled", value=True), *queued, fenced=False)
                await handle.abort()
                run = journal.state.run
                if job.status != "canceled" and not (run and (run.aborted or run.status == "completed")):
                    await journal.commit(listed_as("canceled"), fenced=False)
                await self._wake(job, time.time())  # so that the engine forgets it
            return describe(journal)

    async def steer(
        self, id: str, prompt: Prompt, *, priority: Priority = "next", key: str | None = None, owner: str | None = None
    ) -> Job:
        """Add input to an agent's job, as `session.send` would."""
        async with self._changing(id, owner) as (handle, job):
            if job.cron or (job.status in OVER and key not in handle._journal.state.inputs):
                raise InvalidArgument(
                    f"Job {id!r} is {'a schedule' if job.cron else job.status}, so it takes no input."
                )
            await handle.post(prompt, priority=priority, key=key)
        return describe(handle._journal)

    async def resume(self, id: str, *, limits: Limits | None = None, owner: str | None = None) -> Job:
        """Queue a dead, retrying or blocked job now, with a fresh count of failures and any new limits."""
        async with self._changing(id, owner) as (handle, job):
            if job.status == "canceled":
                raise InvalidArgument(f"Job {id!r} was canceled. Submit a new one.")
            if job.status in ("dead", "retrying", "blocked") or (limits and job.status == "queued"):
                await handle._journal.commit(noted("queued", limits=jsonable(limits)), fenced=False)
        return describe(handle._journal)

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

        return scheduling_tools(self, task, lane, max_jobs)

    def worker(self, *, concurrency: int = 32, grace: float = 30) -> AbstractAsyncContextManager[None]:
        """Run jobs while entered. Leaving hands them back at a safe point, waiting up to `grace` seconds for one."""
        from .worker import Worker

        if not (concurrency > 0 and grace >= 0):
            raise InvalidArgument("concurrency must be above 0, and grace cannot be negative.")
        return Worker(self, grace).running(concurrency)

    async def aclose(self) -> None:
        """Close the tasks, the engine, and the store if it was given as a path."""
        async with AsyncExitStack() as stack:
            for part in (*[self.store][: self._owns_store], self.engine, *self.tasks.values()):
                stack.push_async_callback(part.aclose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _task(self, name: str) -> Task:
        if name not in self.tasks:
            raise InvalidArgument(f"There is no task {name!r}. This scheduler has: {', '.join(self.tasks) or 'none'}.")
        return self.tasks[name]

    def _opening(self, name: str, input: Any) -> Input:
        task = self._task(name)
        return new_input(input, "next", None) if isinstance(task, Agent) else task.opening(input)[0]

    def _draft(self, id: str, task: str, owner: str | None, lane: str | None) -> Job:
        check_name("A job's id", id)
        if len(id) > MAX_ID:
            raise InvalidArgument(f"A job's id is at most {MAX_ID} characters.")
        if owner is not None:
            check_name("An owner", owner)
        if lane is not None and lane not in self.lanes:
            raise InvalidArgument(f"There is no lane {lane!r}. This scheduler has: {', '.join(self.lanes) or 'none'}.")
        return Job(id=id, task=task, owner=owner, lane=lane, status="queued")

    async def _add(self, job: Job, item: Input, metadata: Mapping[str, Any] | None) -> Job:
        """The journal comes first and the engine second, so repeating a call that was cut between them completes it."""
        if job.timezone is not None:
            firing(job.cron or "", job.timezone, time.time())
        spec = {name: getattr(job, name) for name in ("task", "lane", "cron", "timezone", "origin")}
        # Listed as "queued" and not as "new", which `prune` would delete.
        info = SessionInfo(id=job.id, owner=job.owner, metadata=_stored(metadata) | {JOB: job.id}, status="queued")
        entries = (Stored(source=JOB, key="spec", value=spec), Stored(source=JOB, key="due", value=job.due), item)
        try:
            if not await self.store.info(job.id, owner=job.owner):
                await self.store.create(info, entries=entries)
            async with self._open(job.id, job.owner) as (handle, found):
                journal = handle._journal
        except SessionNotFound:
            raise InvalidArgument(f"The id {job.id!r} is taken. Choose another.") from None
        stored = (journal.state.values[JOB]["spec"], first_input(journal).content, journal.info.metadata)
        same = stored == (spec, item.content, info.metadata)
        if job.cron and found.cron and (not same or found.status == "canceled"):
            with suppress(SessionNotFound):  # another process is making the same change
                await self.store.delete(job.id, owner=job.owner)
            return await self._add(job, item, metadata)
        if not same:
            raise InvalidArgument(f"The id {job.id!r} was used for a different job. Choose another.")
        await self._follow_up(found)
        return found

    @asynccontextmanager
    async def _open(self, id: str, owner: str | None) -> AsyncIterator[tuple[SessionHandle, Job]]:
        try:
            async with SessionHandle(self.store, id, owner=owner) as handle:
                yield handle, describe(handle._journal)
        except SessionNotFound:
            raise JobNotFound.named(id) from None

    @asynccontextmanager
    async def _changing(self, id: str, owner: str | None) -> AsyncIterator[tuple[SessionHandle, Job]]:
        async with self._open(id, owner) as (handle, job):
            yield handle, job
            await self._follow_up(describe(handle._journal))

    async def _decide(
        self,
        id: str,
        owner: str | None,
        method: Callable[Concatenate[SessionHandle, ...], Awaitable[None]],
        *values: Any,
        **options: Any,
    ) -> Job:
        async with self._changing(id, owner) as (handle, _):
            await method(handle, *values, **options)
        return describe(handle._journal)

    async def _follow_up(self, job: Job) -> None:
        if job.due is not None or job.status in ("queued", "running"):
            await self._wake(job, job.due or time.time())

    async def _wake(self, job: Job, at: float) -> None:
        lane = "" if job.cron else job.lane or ""
        await self.engine.wake(Ticket(job.id, job.owner, lane, self.lanes.get(lane, 1)), at)
