"""The contract between the loop and a language model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from .events import Emit
from .messages import Message
from .tools import ToolSpec
from .usage import Usage

Finish = Literal["stop", "length"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRequest:
    """Everything that a model sees in one step."""

    messages: Sequence[Message]
    instructions: str = ""
    tools: Sequence[ToolSpec] = ()
    output_schema: dict[str, Any] | None = None
    """The final text must be JSON of this shape. A model enforces that natively or asks for it in the prompt."""
    memo: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    """Scratch space shared by one conversation's requests, where a model keeps what it has already encoded."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole assistant turn. `finish` is "length" when the output limit cut it."""

    message: Message
    usage: Usage = field(default_factory=Usage)
    finish: Finish = "stop"


class Model(Protocol):
    """A language model. Subclass it to get the defaults."""

    @property
    def name(self) -> str:
        """A label for journals and displays, such as `anthropic:claude-sonnet-4-5`."""
        return type(self).__name__

    @property
    def context_window(self) -> int | None:
        """The most tokens in a request, if known."""
        return None

    @property
    def priced(self) -> bool:
        """Whether replies carry `usage.cost`."""
        return False

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        """Emit deltas as they arrive and return the whole turn, or raise a `ModelError`. Retries happen in here."""

    async def aclose(self) -> None:
        """Close connections. The next request opens them again."""
        return
