"""Tools with which an agent schedules work for later."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from agentx.components import ToolContext, ToolError, ToolGroup, Toolset, tool
from agentx.core import InvalidArgument

from ..internals import (
    journal_of,
)
from .jobs import Job, JobStatus
from .ledger import Ledger
from .timing import due_time, zone

if TYPE_CHECKING:
    from .scheduler import Scheduler

_ACTIVE: tuple[JobStatus, ...] = ("scheduled", "queued", "running", "retrying", "blocked")


def scheduling_tools(scheduler: "Scheduler", ledger: Ledger, task: str, lane: str | None, max_jobs: int) -> Toolset:
    async def mine(context: ToolContext) -> list[Job]:
        """The owner's active jobs that an agent scheduled. The host's own are out of reach."""
        jobs = await scheduler.jobs(status=_ACTIVE, owner=context.owner, limit=None)
        return [job for job in jobs if job.origin and job.task == task]

    @tool(access="write", idempotent=True)
    async def schedule_job(
        context: ToolContext,
        input: str,
        delay_seconds: float | None = None,
        at: datetime | None = None,
        cron: str | None = None,
        timezone: str = "UTC",
    ) -> dict[str, Any]:
        """Schedule work to run by itself, once or repeatedly. Give at most one of delay_seconds, at and cron.

        Args:
            input: What to do. The job does not see this conversation, so include all that it needs.
            delay_seconds: Run once, this long from now.
            at: Run once at this ISO 8601 time.
            cron: Run repeatedly: minute, hour, day of month, month and weekday, as in "0 9 * * MON".
            timezone: For at and cron, such as Europe/Paris.
        """
        with _told_to_the_model():
            job = ledger.draft(f"job_{context.idempotency_key}", task, context.owner, lane)
            if cron is None:
                job = replace(job, due=due_time(delay_seconds, at and at.replace(tzinfo=at.tzinfo or zone(timezone))))
            elif len(cron.split()) != 5 or at or delay_seconds:
                raise ToolError("cron has five fields, and goes without delay_seconds and at.")
            else:
                job = replace(job, cron=cron, timezone=timezone)
            if sum(other.id != job.id for other in await mine(context)) >= max_jobs:
                raise ToolError(f"{max_jobs} jobs are active already. Cancel one first.")
            item = ledger.opening(task, input)
            return _shown(await ledger.add(replace(job, origin=context.session_id), item, context.metadata))

    @tool(access="read")
    async def list_jobs(context: ToolContext) -> list[dict[str, Any]]:
        """List the scheduled jobs that have not ended."""
        shown = []
        for job in await mine(context):
            async with ledger.open(job.id, job.owner) as (handle, _):
                shown.append(_shown(job) | {"input": journal_of(handle).first_input.text[:200]})
        return shown

    @tool(access="write", idempotent=True)
    async def cancel_job(context: ToolContext, id: str) -> dict[str, Any]:
        """Cancel a scheduled job."""
        if all(job.id != id for job in await mine(context)):
            raise ToolError(f"There is no active job {id!r}. Use list_jobs.")
        return _shown(await scheduler.cancel(id, owner=context.owner))

    return ToolGroup([schedule_job, list_jobs, cancel_job])


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except InvalidArgument as error:
        raise ToolError(str(error)) from error


def _shown(job: Job) -> dict[str, Any]:
    due = job.due and datetime.fromtimestamp(job.due, zone(job.timezone or "UTC")).isoformat(timespec="seconds")
    return {
        name: value
        for name, value in {"id": job.id, "status": job.status, "due": due, "cron": job.cron}.items()
        if value
    }
