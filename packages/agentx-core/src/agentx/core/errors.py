"""The root of the one exception tree.

AgentXError              execution_failed, unless a subclass says otherwise
├── InvalidArgument      invalid_argument
├── Canceled             canceled
├── DeadlineExceeded     deadline_exceeded
├── ClientClosed         client_closed
├── UnsupportedProfile   unsupported_profile
└── ShutdownFailed       shutdown_failed

Other packages add subclasses, but no codes.
"""

from typing import Any, Literal

ErrorCode = Literal[
    "invalid_argument",
    "canceled",
    "deadline_exceeded",
    "client_closed",
    "unsupported_profile",
    "execution_failed",
    "shutdown_failed",
]


class AgentXError(Exception):
    """A failure whose message is safe to display. A backend's own text stays in `__cause__`."""

    code: ErrorCode = "execution_failed"
    retryable: bool = False
    result: Any = None
    """What the run had done when it failed, if it had begun."""

    def __init__(self, message: str, *, code: ErrorCode | None = None, retryable: bool | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code
        if retryable is not None:
            self.retryable = retryable


class InvalidArgument(AgentXError, ValueError):
    """The call cannot work as it was made."""

    code = "invalid_argument"


class Canceled(AgentXError):
    """The work was stopped on request."""

    code = "canceled"


class DeadlineExceeded(AgentXError):
    """Time ran out. Retryable only if the work had not begun."""

    code = "deadline_exceeded"


class ClientClosed(AgentXError):
    """The client has begun to shut down."""

    code = "client_closed"


class UnsupportedProfile(AgentXError):
    """The execution profile is not the supported one."""

    code = "unsupported_profile"


class ShutdownFailed(AgentXError):
    """Shutdown did not finish. Calling it again is safe."""

    code = "shutdown_failed"
    retryable = True
