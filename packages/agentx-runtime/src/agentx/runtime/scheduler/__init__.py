"""Agents, workflows and objectives as durable jobs, on one machine or, with Temporal, on many."""

from typing import TYPE_CHECKING

from agentx.core.exports import on_demand

from .engine import Engine, Lease, Ticket
from .jobs import Job, JobNotFound, JobStatus
from .scheduler import Scheduler
from .sqlite import SQLiteEngine

if TYPE_CHECKING:
    from .temporal import TemporalEngine
else:
    __getattr__ = on_demand(__name__, {".temporal": ["TemporalEngine"]})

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
