"""Agents, workflows and objectives as durable jobs, on one machine or, with Temporal, on many."""

from typing import TYPE_CHECKING, Any

from .engine import Engine, Lease, Ticket
from .jobs import Job, JobNotFound, JobStatus
from .scheduler import Scheduler
from .sqlite import SQLiteEngine

if TYPE_CHECKING:
    from .temporal import TemporalEngine

__all__ = [
    "Engine",
    "Job",
    "JobNotFound",
    "JobStatus",
    "Lease",
    "SQLiteEngine",
    "Scheduler",
    "TemporalEngine",
    "Ticket",
]


def __getattr__(name: str) -> Any:
    if name != "TemporalEngine":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .temporal import TemporalEngine

    return TemporalEngine
