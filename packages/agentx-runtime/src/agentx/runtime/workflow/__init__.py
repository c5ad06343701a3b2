"""Graphs of tools, models, agents and people that survive a crash and wait without holding a process."""

from .actions import Executor, execute
from .checks import Evidence
from .durable import Durable, DurableResult
from .graph import (
    Approval,
    Ask,
    Call,
    Collect,
    Delegate,
    Edge,
    Evaluate,
    Flow,
    Generate,
    Judge,
    Map,
    Node,
    Parallel,
    Subflow,
    Wait,
)
from .loading import load
from .problems import InvalidWorkflow, Problem
from .timeline import Clock
from .validation import validate
from .workflow import Workflow, WorkflowResult

__all__ = [
    "Approval",
    "Ask",
    "Call",
    "Clock",
    "Collect",
    "Delegate",
    "Durable",
    "DurableResult",
    "Edge",
    "Evaluate",
    "Evidence",
    "Executor",
    "Flow",
    "Generate",
    "InvalidWorkflow",
    "Judge",
    "Map",
    "Node",
    "Parallel",
    "Problem",
    "Subflow",
    "Wait",
    "Workflow",
    "WorkflowResult",
    "execute",
    "load",
    "validate",
]
