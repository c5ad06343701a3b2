"""Ways to work at a goal, and what came of each try."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agentx.components import untrusted

from ..agent import Agent
from ..journal.state import State
from ..workflow.bindings import as_text
from ..workflow.checks import Evidence

ATTEMPTS = "agentx.objective"
_REMEMBERED = 3


@dataclass(frozen=True, eq=False)
class Strategy:
    """An agent, or a handler: a function or `@tool` that may take `task`, `input` and `attempts`."""

    name: str
    worker: Agent[Any, Any] | Callable[..., Any]
    _: KW_ONLY
    approval: bool = False
    """Ask a person before every attempt."""
    timeout: float | None = None
    """Seconds for each attempt."""


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One use of a strategy."""

    strategy: str
    output: Any = None
    """What the worker gave or claimed. It is not evidence."""
    error: str = ""
    refused: bool = False
    """Permissions, a hook or a person forbade it, so it did not run and does not count."""
    evidence: Mapping[str, Evidence] = field(default_factory=dict)
    """By criterion."""

    @property
    def satisfied(self) -> bool:
        return bool(self.evidence) and all(found.passed for found in self.evidence.values())


def recorded(state: State) -> list[Attempt]:
    return [
        Attempt(**stored | {"evidence": {name: Evidence(**found) for name, found in stored["evidence"].items()}})
        for stored in state.values[ATTEMPTS].values()
    ]


def stalled(attempts: Sequence[Attempt], strategy: str, patience: int) -> bool:
    """Whether a strategy's latest attempts all left the same evidence."""
    latest = [attempt.evidence for attempt in attempts if attempt.strategy == strategy][-patience:]
    return len(latest) == patience and all(evidence == latest[0] for evidence in latest)


def brief(goal: str, input: Any, criteria: Sequence[str], attempts: Sequence[Attempt]) -> str:
    """The task for the next attempt."""
    lines = [goal, as_text(input), "These will be checked when you finish:\n" + "\n".join(f"- {c}" for c in criteria)]
    made = [attempt for attempt in attempts if not attempt.refused]
    for number, attempt in list(enumerate(made, 1))[-_REMEMBERED:]:
        said = (
            f"It stopped with: {attempt.error}" if attempt.error else f"It reported: {as_text(attempt.output)[:1000]}"
        )
        failed = [
            f"Failed: {name}\n{found.detail}".strip() for name, found in attempt.evidence.items() if not found.passed
        ]
        report = untrusted("\n".join([said, *failed]), f"attempt-{number}")
        lines.append(f"Attempt {number} ({attempt.strategy}) did not pass.\n{report}")
    if made:
        lines.append("What those attempts changed is still in place. Fix what failed.")
    return "\n\n".join(filter(None, lines))
