"""Agents, sessions, and the journal that makes them resumable."""

from importlib import import_module
from typing import TYPE_CHECKING

from .agent import Agent, RunOptions, Stream
from .compaction import Compaction
from .errors import DamagedJournal, OwnershipLost, QueueFull, RunIncomplete, SessionBusy, SessionNotFound, StoreError
from .events import Event, Finished, Nested
from .handle import SessionHandle
from .hooks import Approve, Approver, Continue, Decision, Deny, Hook, Stop
from .journal.entries import Entry, Pending, Priority
from .limits import Limits
from .permissions import Permissions
from .response import Response
from .result import Result
from .session import Session
from .stores.contract import SessionInfo, Store
from .stores.memory import MemoryStore
from .stores.sqlite import SQLiteStore

if TYPE_CHECKING:
    from .composition.agent_files import subagents_from
    from .composition.catalog import catalog
    from .composition.skills import Skill, Skills, skills
    from .composition.subagents import delegate, subagent
    from .stores.postgres import PostgresStore
    from .transfer import Export, export_session, import_session, read_export, read_session

__all__ = [
    "Agent",
    "Approve",
    "Approver",
    "Compaction",
    "Continue",
    "DamagedJournal",
    "Decision",
    "Deny",
    "Entry",
    "Event",
    "Export",
    "Finished",
    "Hook",
    "Limits",
    "MemoryStore",
    "Nested",
    "OwnershipLost",
    "Pending",
    "Permissions",
    "PostgresStore",
    "Priority",
    "QueueFull",
    "Response",
    "Result",
    "RunIncomplete",
    "RunOptions",
    "SQLiteStore",
    "Session",
    "SessionBusy",
    "SessionHandle",
    "SessionInfo",
    "SessionNotFound",
    "Skill",
    "Skills",
    "Stop",
    "Store",
    "StoreError",
    "Stream",
    "catalog",
    "delegate",
    "export_session",
    "import_session",
    "read_export",
    "read_session",
    "skills",
    "subagent",
    "subagents_from",
]

_LATER = {
    "subagents_from": ".composition.agent_files",
    "catalog": ".composition.catalog",
    "Skill": ".composition.skills",
    "Skills": ".composition.skills",
    "skills": ".composition.skills",
    "delegate": ".composition.subagents",
    "subagent": ".composition.subagents",
    "PostgresStore": ".stores.postgres",
    "Export": ".transfer",
    "export_session": ".transfer",
    "import_session": ".transfer",
    "read_export": ".transfer",
    "read_session": ".transfer",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """What most programs never use loads on demand, which shortens every start."""
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LATER[name], __name__), name)
