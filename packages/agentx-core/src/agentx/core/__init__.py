"""The narrow contract between a host and any agent engine."""

from .client import Client
from .contract import AdapterResult, ExecutionAdapter, ExecutionProfile, RunRequest, RunResult, Status
from .errors import (
    AgentXError,
    Canceled,
    ClientClosed,
    DeadlineExceeded,
    ErrorCode,
    InvalidArgument,
    ShutdownFailed,
    UnsupportedProfile,
)

__all__ = [
    "AdapterResult",
    "AgentXError",
    "Canceled",
    "Client",
    "ClientClosed",
    "DeadlineExceeded",
    "ErrorCode",
    "ExecutionAdapter",
    "ExecutionProfile",
    "InvalidArgument",
    "RunRequest",
    "RunResult",
    "ShutdownFailed",
    "Status",
    "UnsupportedProfile",
]
