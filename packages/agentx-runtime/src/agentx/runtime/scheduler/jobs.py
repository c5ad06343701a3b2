"""A job is a session. What it is and how it stands are read from its journal."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import SessionNotFound
from ..journal.entries import DURABLE, JOB, Entry, Pending, Stopped, Stored
from ..journal.log import Journal
from .timing import firing

JobStatus = Literal["scheduled", "queued", "running", "retrying", "blocked", "completed", "canceled", "dead"]
OVER = ("completed", "canceled", "dead")


class JobNotFound(SessionNotFound):
    """No such job, as far as this owner may know."""

    @classmethod
    def named(cls, session_id: str) -> "JobNotFound":
        return cls(f"There is no job {session_id!r} for this owner. Check the id, the store and owner=.")


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job as it stood when it was read. Its id is also its session's."""

    id: str
    task: str
    owner: str | None
    status: JobStatus
    due: float | None = None
    """When it goes on by itself, in seconds since the epoch."""
    lane: str | None = None
    cron: str | None = None
    timezone: str | None = None
    origin: str | None = None
    """The session whose agent scheduled it."""
    failures: int = 0
    error: str = ""
    pending: tuple[Pending, ...] = ()
    blockers: tuple[str, ...] = ()


def describe(journal: Journal) -> Job:
    info, state, now = journal.info, journal.state, time.time()
    if info.metadata.get(JOB) != info.id:  # forks and subagents inherit the metadata
        raise JobNotFound.named(info.id)
    values, run, note = state.values[JOB], state.run, current_note(journal)
    spec, due = values["spec"], None
    status: JobStatus
    if run and run.status == "completed" and not state.queue:
        status = "completed"
    elif "canceled" in values or (run.aborted if run else not state.queue):
        status = "canceled"
    elif spec["cron"]:
        status, due = "scheduled", firing(spec["cron"], spec["timezone"], now)
    elif note:
        status, due = note["status"], note.get("due")
    elif run is None:
        status, due = "scheduled", values["due"]
    elif run.status == "blocked" and not state.runnable():
        due = state.values[DURABLE].get("wake_at")
        status = "scheduled" if due and not state.pending else "blocked"
    else:  # a failed run is still its worker's, which is about to say what follows
        status = "running" if run.status in ("running", "failed") else "queued"
    if due is not None and due <= now:
        status, due = "queued", None
    return Job(
        id=info.id,
        owner=info.owner,
        **spec,
        status=status,
        due=due,
        failures=values.get("note", {}).get("failures", 0),
        error=note.get("error", ""),
        pending=tuple(state.pending.values()),
        blockers=run.stop.blockers if run and run.stop else (),
    )


def noted(status: JobStatus, **details: Any) -> Stored:
    """Sets the job's status until its run goes on."""
    return Stored(source=JOB, key="note", value={"status": status, **details})


def current_note(journal: Journal) -> dict[str, Any]:
    for entry in reversed(journal.entries):
        if entry.type in ("applied", "resumed"):
            break
        if isinstance(entry, Stored) and (entry.source, entry.key) == (JOB, "note"):
            return dict(entry.value)
    return {}


def listed_as(status: Literal["failed", "canceled"], why: str = "") -> Entry:
    """Sets the session's status in listings. It names no run, so it changes none."""
    return Stopped(run_id="", status=status, next_action=why)
