"""What a live application offers to an agent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from agentx.components import Message, Prompt, ToolCall, ToolError, ToolSpec, to_content
from agentx.core import InvalidArgument


@dataclass(frozen=True)
class SourceMessage:
    """`static` text joins the instructions, an `event` enters the conversation once, and `live` ends each request.

    An event may be a whole `Message`, for a source that keeps assistant turns, calls or results of its own.
    """

    content: Prompt | Message
    timestamp: float = 0
    kind: Literal["static", "event", "live"] = "event"

    def __post_init__(self) -> None:
        # Checked here, so that a mistake counts against its own source and not against the merge of all.
        if not isinstance(self.timestamp, int | float):
            raise InvalidArgument("A SourceMessage's timestamp is a number, such as time.time().")
        if self.kind not in ("static", "event", "live"):
            raise InvalidArgument(f'A SourceMessage\'s kind is "static", "event" or "live", not {self.kind!r}.')
        if not isinstance(self.content, Message):
            to_content(self.content)


class Source(Protocol):
    """Subclass it to get the defaults."""

    name: str

    async def messages(self) -> Sequence[SourceMessage]:
        """Everything current. Events that the agent has seen may be listed again, or dropped."""

    async def tools(self) -> Sequence[ToolSpec]:
        """The tools on offer now."""
        return ()

    async def execute(self, call: ToolCall) -> Any:
        """Check the arguments and run one of its tools. Return what a tool would, or raise `ToolError`."""
        raise ToolError(f"{self.name} cannot run {call.name}.")

    def subscribe(self, changed: Callable[[], None]) -> Callable[[], None]:
        """Call `changed`, from any thread, after each update. Return how to stop."""
        return lambda: None
