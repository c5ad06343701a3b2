"""What a test can have the server say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from agentx.components import Finish, ToolCall, Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """A reply, in whichever protocol it is asked for. Text is streamed word by word, `delay` seconds apart."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str | None = None
    """Signed where the protocol signs it. The signature is checked when it comes back."""
    finish: Finish = "stop"
    usage: Usage = field(default_factory=lambda: Usage(input_tokens=10, output_tokens=5))
    delay: float = 0
    cut: bool = False
    """End the stream cleanly, but before the events that finish the reply."""


@dataclass(frozen=True, slots=True)
class Failure:
    """An error in the protocol's own format."""

    status: int
    message: str = "Scripted failure."
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Raw:
    """A body to send as it is. Each item of an iterable is one write, and the iterable may block."""

    body: str | bytes | Iterable[bytes]
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


Scripted = str | ToolCall | Sequence[str | ToolCall] | Turn | Failure | Raw


def to_turn(line: str | ToolCall | Sequence[str | ToolCall] | Turn) -> Turn:
    if isinstance(line, Turn):
        return line
    items = [line] if isinstance(line, str | ToolCall) else line
    text = "".join(item for item in items if isinstance(item, str))
    return Turn(text=text, calls=[item for item in items if isinstance(item, ToolCall)])
