"""What the journal says about one run, and about one call."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agentx.components import NO_USAGE, Message, ToolCall, Usage

from ..limits import Limits
from .entries import Pending, Spent, Stopped, ToolFinished, ToolStarted


@dataclass(slots=True)
class CallRecord:
    call: ToolCall
    cut: bool = False
    """The output limit ended the reply inside this call."""
    started: ToolStarted | None = None
    in_flight: bool = False
    """It is running, or was when its process died."""
    finished: ToolFinished | None = None
    approval: Pending | None = None
    approval_used: bool = False
    unknown: Pending | None = None
    questions: tuple[Pending, ...] = ()
    open: frozenset[str] = frozenset()
    """The ids of its undecided requests."""
    decided: bool = False
    """A decision has come that nobody has acted on."""
    replies: tuple[Spent, ...] = ()

    @property
    def waiting(self) -> bool:
        return bool(self.open) and not self.decided

    def forget_decisions(self) -> None:
        """For a fork. What had begun belongs to the source session, so here its outcome is unknown."""
        self.approval = self.unknown = None
        self.open, self.decided = frozenset(), False
        if self.started and not self.finished:
            self.started, self.in_flight = replace(self.started, repeatable=False), True


class Answer(NamedTuple):
    """Text that would end the run, if it passes its checks."""

    text: str
    cut: bool = False


@dataclass(slots=True)
class RunRecord:
    id: str
    start: int
    """Where its messages begin in the conversation."""
    end: int | None = None
    inputs: list[Message] = field(default_factory=list)
    own_steps: int = 0
    own_calls: int = 0
    own_usage: Usage = NO_USAGE
    children: dict[str, Spent] = field(default_factory=dict)
    elapsed: float = 0
    clock: float = 0
    """The time up to which `elapsed` has been counted."""
    limits: Limits | None = None
    answer: Answer | None = None
    stop: Stopped | None = None
    aborted: bool = False
    compacted: bool = False
    repairs: int = 0
    streak: int = 0
    """Tool steps since the last input or guard, which are the ones that guards look at."""
    failures: dict[str, int] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.own_steps + sum(child.steps for child in self.children.values())

    @property
    def tool_calls(self) -> int:
        return self.own_calls + sum(child.tool_calls for child in self.children.values())

    @property
    def usage(self) -> Usage:
        return sum((child.usage for child in self.children.values()), self.own_usage)

    @property
    def status(self) -> str:
        return self.stop.status if self.stop else "running"

    def tick(self, at: float) -> None:
        if at > self.clock and not self.stop:
            self.elapsed, self.clock = self.elapsed + at - self.clock, at

    def reset_guards(self) -> None:
        self.streak = self.repairs = 0
        self.failures.clear()
