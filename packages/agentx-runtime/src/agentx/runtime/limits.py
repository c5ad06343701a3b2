"""How much one run may do."""

from dataclasses import dataclass, fields

from agentx.core import InvalidArgument


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Counted per run, across its resumes and subagents, without time spent waiting. None turns one off."""

    steps: int | None = 100
    """Model calls."""
    tool_calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    """US dollars."""
    seconds: float | None = None
    repeats: int | None = 4
    """Times in a row that one step, or a pair of steps, may make the same calls and get the same results."""
    failures: int | None = 5
    """Steps in which one tool may fail without succeeding in between."""
    repairs: int = 2
    """Times that an invalid typed answer is sent back."""
    depth: int = 3
    """Levels of subagents."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), {"repeats": 2, "failures": 1}.get(field.name, 0)
            if value is not None and not value >= least:
                raise InvalidArgument(f"Limits({field.name}={value!r}) must be at least {least}.")
