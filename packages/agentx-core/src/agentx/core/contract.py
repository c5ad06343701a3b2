"""What passes between a host, the client and an engine."""

from dataclasses import dataclass
from typing import Literal, Protocol

from .errors import AgentXError

Status = Literal["completed", "blocked", "canceled", "failed"]


@dataclass(frozen=True, kw_only=True)
class ExecutionProfile:
    """How a run is executed. The defaults are the only accepted values."""

    activation: str = "off"
    control_mode: str = "tool"
    execution_intensity: str = "l2_bounded_tool_loop"
    driver: str = "open_tool_loop"
    result_policy: str = "runner_final_reply"
    lifecycle: str = "synchronous_run"


@dataclass(frozen=True)
class RunRequest:
    """One input for one session. Without a `session_id`, the engine starts a new session."""

    input: str
    session_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class AdapterResult:
    """An engine's account of a run, with the status in its own words."""

    status: str = ""
    reply: str = ""
    run_id: str = ""
    session_id: str = ""
    blockers: tuple[str, ...] = ()
    next_action: str = ""


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """The outcome of `Client.run`."""

    run_id: str
    session_id: str
    status: Status
    reply: str
    evidence: tuple[str, ...]
    blockers: tuple[str, ...]
    next_action: str
    profile: ExecutionProfile


class ExecutionAdapter(Protocol):
    """An engine behind a `Client`."""

    async def run(self, request: RunRequest) -> AdapterResult | None:
        """Execute one request. The client never overlaps two."""

    async def shutdown(self) -> None:
        """Stop and free everything. It may be called while `run` is under way."""

    def classify_error(self, error: Exception) -> AgentXError | None:
        """Describe an error from `run` in words that are safe to display, or return None if it is unknown."""
