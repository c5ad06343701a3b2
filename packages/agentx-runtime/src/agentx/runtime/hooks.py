"""Places where a host can watch a run, change it, answer in its place, or stop it."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from agentx.components import Content, Message, ModelRequest, Prompt, Reply, RunContext, ToolCall, ToolOutput

from .journal.entries import Pending

if TYPE_CHECKING:
    from .events import Event

T = TypeVar("T")
Returns: TypeAlias = T | Awaitable[T]


@dataclass(frozen=True)
class Stop:
    """Block the run. The reason becomes its `next_action`."""

    reason: str


@dataclass(frozen=True)
class Continue:
    """Do not finish yet: tell the model this."""

    prompt: Prompt


@dataclass(frozen=True)
class Approve:
    """Let a call run: with other `arguments` if given, and from now on in this session if `remember`."""

    arguments: dict[str, Any] | None = None
    remember: bool = False
    by: str | None = None


@dataclass(frozen=True)
class Deny:
    """Refuse a call. The model is told the reason."""

    reason: str = ""
    by: str | None = None


Decision = Approve | Deny | bool | str | None
"""Text answers a question. None leaves the request waiting."""
Approver = Callable[[Pending], Returns[Decision]]


class Hook:
    """Override what you need, with sync or async methods. Returning None changes nothing.

    A guard that raises blocks what it guards. `session_start`, `session_end`, `tool_failure`, `compaction` and `event`
    are only logged if they raise. Model and tool hooks, and `around`, also apply inside subagents.
    """

    def session_start(self, context: RunContext) -> Returns[None]:
        """A session was opened."""
        return None

    def session_end(self, context: RunContext) -> Returns[None]:
        """A session is being closed."""
        return None

    def user_input(self, context: RunContext, content: tuple[Content, ...]) -> Returns[Prompt | Stop | None]:
        """Input is about to enter the conversation."""
        return None

    def before_model(self, context: RunContext, request: ModelRequest) -> Returns[ModelRequest | Reply | Stop | None]:
        """A request is about to be sent. A changed request is not journaled; a `Reply` stands in for the model's."""
        return None

    def after_model(self, context: RunContext, reply: Reply) -> Returns[Reply | Stop | None]:
        """A reply has streamed, and is about to be journaled."""
        return None

    def before_tool(self, context: RunContext, call: ToolCall) -> Returns[ToolCall | ToolOutput | Deny | Stop | None]:
        """A call is about to be checked against the permissions. Only its arguments can be changed."""
        return None

    def after_tool(self, context: RunContext, call: ToolCall, output: ToolOutput) -> Returns[ToolOutput | Stop | None]:
        """A call has run, and its output is about to be journaled."""
        return None

    def tool_failure(self, context: RunContext, call: ToolCall, error: Exception) -> Returns[ToolOutput | Stop | None]:
        """A tool raised or timed out."""
        return None

    def permission_request(self, context: RunContext, pending: Pending) -> Returns[Decision]:
        """An approval or a question is about to go to the approver."""
        return None

    def compaction(self, context: RunContext, messages: Sequence[Message]) -> Returns[str | None]:
        """These messages are about to be summarised. Text is used as the summary."""
        return None

    def completion(self, context: RunContext, text: str) -> Returns[str | Continue | Stop | None]:
        """The run is about to complete with this answer."""
        return None

    def event(self, context: RunContext, event: "Event") -> None:
        """Every entry and delta of the session. Not async: it must be quick."""

    def around(self, context: RunContext, subject: ModelRequest | ToolCall | None) -> AbstractContextManager[object]:
        """Entered for the length of a model call, a tool call, or (None) a stretch of the run."""
        return nullcontext()


def methods(hooks: Sequence[Hook], name: str) -> list[Callable[..., Any]]:
    """The hooks' own versions of one method."""
    return [
        getattr(hook, name)
        for hook in hooks
        if getattr(type(hook), name) is not getattr(Hook, name) or name in vars(hook)
    ]


async def resolved(value: Returns[T]) -> T:
    return await value if inspect.isawaitable(value) else value
