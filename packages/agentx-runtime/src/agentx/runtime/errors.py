"""Errors of sessions and stores.

AgentXError
├── RunIncomplete      an answer was asked of a run that blocked or was canceled
├── SessionNotFound    invalid_argument; also for a session of another owner
├── SessionBusy        retryable
├── QueueFull          retryable
├── OwnershipLost
└── StoreError
    └── DamagedJournal
"""

from agentx.core import AgentXError, InvalidArgument


class RunIncomplete(AgentXError):
    """The run has no final answer. `.result` says why."""


class SessionNotFound(InvalidArgument):
    """No such session, as far as this owner may know."""

    @classmethod
    def named(cls, session_id: str) -> "SessionNotFound":
        return cls(f"There is no session {session_id!r} for this owner. Check the id, the store and owner=.")


class SessionBusy(AgentXError):
    """Someone else is executing the session."""

    retryable = True

    @classmethod
    def named(cls, session_id: str) -> "SessionBusy":
        return cls(
            f"Session {session_id!r} is busy: it is being executed elsewhere. "
            "Wait, send it input with session.send(), or resume it with takeover=True."
        )


class QueueFull(AgentXError):
    """Too many inputs are waiting."""

    retryable = True


class OwnershipLost(AgentXError):
    """Another process has taken the session over, so this one may no longer write."""

    @classmethod
    def named(cls, session_id: str) -> "OwnershipLost":
        return cls(f"Session {session_id!r} was taken over by another process, which now continues it.")


class StoreError(AgentXError):
    """The store could not read or write."""


class DamagedJournal(StoreError):
    """A stored record is damaged, or in a newer format than this version reads."""
