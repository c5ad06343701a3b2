"""Agents, sessions, and the journal that makes them resumable."""

from typing import TYPE_CHECKING

from agentx.core.exports import on_demand

from .agent import Agent, RunOptions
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
from .stream import Stream

if TYPE_CHECKING:
    from .composition.agent_files import subagents_from
    from .composition.catalog import catalog
    from .composition.skills import Skill, Skills, skills
    from .composition.subagents import delegate, subagent
    from .export_file import Export, read_export
    from .stores.postgres import PostgresStore
    from .transfer import export_session, import_session, read_session
else:
    __getattr__ = on_demand(
        __name__,
        {
            ".composition.agent_files": ["subagents_from"],
            ".composition.catalog": ["catalog"],
            ".composition.skills": ["Skill", "Skills", "skills"],
            ".composition.subagents": ["delegate", "subagent"],
            ".export_file": ["Export", "read_export"],
            ".stores.postgres": ["PostgresStore"],
            ".transfer": ["export_session", "import_session", "read_session"],
        },
    )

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
