"""Agents, sessions, and the journal that makes them resumable."""

from .agent import Agent, RunOptions, Stream
from .compaction import Compaction
from .composition.agent_files import subagents_from
from .composition.catalog import catalog
from .composition.skills import Skill, Skills, skills
from .composition.subagents import delegate, subagent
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
from .stores.postgres import PostgresStore
from .stores.sqlite import SQLiteStore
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
