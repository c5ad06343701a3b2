"""Everything that can happen in a session. These names and fields are the stored format."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from agentx.components import NO_USAGE, Content, Finish, Message, Reply, Text, ToolCall, ToolResult, Usage
from agentx.core import Status

from ..limits import Limits

Priority = Literal["now", "next", "later"]
START = "agentx.start"
"""The id of the only input to a workflow's or objective's session."""
DURABLE = "agentx.durable"
"""The source of a workflow's or objective's own values."""
JOB = "agentx.job"
"""The source of the scheduler's values, and the metadata key that holds a job's id."""


@dataclass(frozen=True, kw_only=True)
class Imported:
    """The conversation began elsewhere. Every call in it has a result."""

    messages: tuple[Message, ...]
    at: float = field(default_factory=time.time)
    type: Literal["imported"] = "imported"


@dataclass(frozen=True, kw_only=True)
class Input:
    """Input was accepted into the queue. A repeated id is ignored."""

    id: str
    content: tuple[Content, ...]
    priority: Priority = "next"
    history: tuple[Message, ...] = ()
    """Messages from elsewhere that go just before it."""
    at: float = field(default_factory=time.time)
    type: Literal["input"] = "input"

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


@dataclass(frozen=True, kw_only=True)
class Withdrawn:
    """Input was taken back. Ignored if it had been applied."""

    input_id: str
    at: float = field(default_factory=time.time)
    type: Literal["withdrawn"] = "withdrawn"


@dataclass(frozen=True, kw_only=True)
class Applied:
    """Input joined a run, or began one if `run_id` is new. Ignored if it had been withdrawn."""

    input_id: str
    run_id: str
    content: tuple[Content, ...] | None = None
    """What a hook changed it to; empty if a hook refused it."""
    at: float = field(default_factory=time.time)
    type: Literal["applied"] = "applied"


@dataclass(frozen=True, kw_only=True)
class Configured:
    """The model, instructions or tools are now these."""

    model: str
    instructions: str
    tools: tuple[dict[str, Any], ...]
    output_schema: dict[str, Any] | None = None
    at: float = field(default_factory=time.time)
    type: Literal["configured"] = "configured"


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """Live content that ends every request, until the next snapshot replaces it."""

    content: tuple[Content, ...]
    at: float = field(default_factory=time.time)
    type: Literal["snapshot"] = "snapshot"


@dataclass(frozen=True, kw_only=True)
class Noted:
    """The runtime or a hook told the model something."""

    content: tuple[Content, ...]
    reason: Literal["repair", "cut", "hook", "background"]
    call_id: str | None = None
    at: float = field(default_factory=time.time)
    type: Literal["noted"] = "noted"


@dataclass(frozen=True, kw_only=True)
class Replied:
    """The model finished a turn: one step."""

    message: Message
    usage: Usage
    finish: Finish = "stop"
    duration: float = 0
    at: float = field(default_factory=time.time)
    type: Literal["replied"] = "replied"


@dataclass(frozen=True, kw_only=True)
class Planned:
    """A workflow or objective wants a call made. It belongs to no conversation."""

    call: ToolCall
    at: float = field(default_factory=time.time)
    type: Literal["planned"] = "planned"


@dataclass(frozen=True, kw_only=True)
class ToolStarted:
    """A call is about to run, with the arguments that hooks and approvers left it."""

    call: ToolCall
    key: str
    repeatable: bool
    background: bool = False
    at: float = field(default_factory=time.time)
    type: Literal["tool_started"] = "tool_started"


@dataclass(frozen=True, kw_only=True)
class ToolFinished:
    """A call has its result, whether or not it ran."""

    result: ToolResult
    direct: bool = False
    duration: float = 0
    at: float = field(default_factory=time.time)
    type: Literal["tool_finished"] = "tool_finished"


@dataclass(frozen=True, kw_only=True)
class Pending:
    """Something waits for a person: an approval, a question, or a call whose outcome is unknown."""

    id: str
    kind: Literal["approval", "question", "unknown_outcome"]
    call: ToolCall
    question: str = ""
    schema: str = ""
    """A digest of the tool's schema, to which an approval is bound."""
    targets: tuple[str, ...] | None = None
    """What a remembered approval would cover; None if it cannot be remembered."""
    via: str | None = None
    """The call of this session whose subagent is the one waiting."""
    at: float = field(default_factory=time.time)
    type: Literal["pending"] = "pending"

    @property
    def tool(self) -> str:
        return self.call.name

    @property
    def arguments(self) -> dict[str, Any]:
        return self.call.arguments


@dataclass(frozen=True, kw_only=True)
class Decided:
    """A person's word on a `Pending`. Only the first counts."""

    pending_id: str
    verdict: Literal["approve", "deny", "answer", "result", "retry"]
    text: str = ""
    arguments: dict[str, Any] | None = None
    result: ToolResult | None = None
    remember: bool = False
    by: str | None = None
    at: float = field(default_factory=time.time)
    type: Literal["decided"] = "decided"


@dataclass(frozen=True, kw_only=True)
class Spent:
    """A model call outside the conversation (a tool's or a summary's), or a subagent's running totals."""

    usage: Usage = NO_USAGE
    steps: int = 0
    tool_calls: int = 0
    call_id: str | None = None
    request: str | None = None
    """A digest, by which a rerun of the call finds `reply`."""
    reply: Reply | None = None
    child: str | None = None
    at: float = field(default_factory=time.time)
    type: Literal["spent"] = "spent"


@dataclass(frozen=True, kw_only=True)
class Stored:
    """A journaled value was set or deleted."""

    source: str
    key: str
    value: Any = None
    deleted: bool = False
    at: float = field(default_factory=time.time)
    type: Literal["stored"] = "stored"


@dataclass(frozen=True, kw_only=True)
class Compacted:
    """The context shrank: results were clipped to so many characters, then `summary` replaced the first `cut` messages.

    The current run's inputs are kept. The originals stay in the journal.
    """

    tier: Literal["preview", "trim", "summary", "drop"]
    clipped: dict[str, int] = field(default_factory=dict)
    cut: int = 0
    summary: str = ""
    tokens_before: int = 0
    at: float = field(default_factory=time.time)
    type: Literal["compacted"] = "compacted"


@dataclass(frozen=True, kw_only=True)
class Aborted:
    """Someone asked for the run to be canceled."""

    run_id: str
    at: float = field(default_factory=time.time)
    type: Literal["aborted"] = "aborted"


@dataclass(frozen=True, kw_only=True)
class Stopped:
    """The run ended or paused. Any but a completed one can be resumed."""

    run_id: str
    status: Status
    text: str = ""
    blockers: tuple[str, ...] = ()
    next_action: str = ""
    at: float = field(default_factory=time.time)
    type: Literal["stopped"] = "stopped"


@dataclass(frozen=True, kw_only=True)
class Resumed:
    """The run goes on, under new limits if any are given."""

    run_id: str
    limits: Limits | None = None
    revives: bool = False
    """It was asked for after an abort. Otherwise an abort that got in ahead of it stands."""
    at: float = field(default_factory=time.time)
    type: Literal["resumed"] = "resumed"


@dataclass(frozen=True, kw_only=True)
class Forked:
    """What came before is shared with another session. Its queue and approvals are not."""

    source: str
    at: float = field(default_factory=time.time)
    type: Literal["forked"] = "forked"


Entry = (
    Imported
    | Input
    | Withdrawn
    | Applied
    | Configured
    | Snapshot
    | Noted
    | Replied
    | Planned
    | ToolStarted
    | ToolFinished
    | Pending
    | Decided
    | Spent
    | Stored
    | Compacted
    | Aborted
    | Stopped
    | Resumed
    | Forked
)
