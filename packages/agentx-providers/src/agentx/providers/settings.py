"""What a host can ask of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from agentx.core import InvalidArgument

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Generation settings. Those left unset are not sent, so the service's defaults apply."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: Sequence[str] = ()
    reasoning: Effort | None = None
    tool_choice: str | None = None
    """"auto", "none", "required" or a tool's name. The last two bind only the first reply to each input."""
    parallel_tool_calls: bool | None = None
    cache: bool = True
    """Ask Anthropic to cache the prompt. Other services decide by themselves."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Merged into the request's JSON body. Lists are appended to, and None removes a field."""

    def __post_init__(self) -> None:
        require_positive(max_tokens=self.max_tokens)
        if self.reasoning not in (None, *get_args(Effort)):
            raise InvalidArgument(
                f"reasoning={self.reasoning!r} is unknown. Use one of: {', '.join(get_args(Effort))}."
            )
        object.__setattr__(self, "stop", (self.stop,) if isinstance(self.stop, str) else tuple(self.stop))


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise InvalidArgument(f"{name} must be a number above zero, not {value!r}.")
