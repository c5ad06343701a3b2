"""One stretch of a run, from its start or a resume until it stops."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from agentx.components import ModelRequest, ToolCall
from agentx.core import Status

from ..events import Event
from ..hooks import Hook, Stop, methods, resolved
from ..journal.entries import Spent
from ..journal.log import Journal
from ..journal.records import RunRecord
from ..limits import Limits
from ..permissions import Permissions
from .understudy import Understudy

if TYPE_CHECKING:
    from ..agent import Agent
    from .toolbox import Toolbox
    from .window import Window

log = logging.getLogger("agentx")
HANDOFF = "agentx.handoff"
_INHERITED = {"before_model", "after_model", "before_tool", "after_tool", "tool_failure", "around"}
_NOTHING = nullcontext()


class Outcome(NamedTuple):
    """Why a stretch ends."""

    status: Status
    text: str = ""
    blockers: tuple[str, ...] = ()
    next_action: str = ""


def blocked(name: str, next_action: str) -> Outcome:
    return Outcome("blocked", blockers=(name,), next_action=next_action)


@dataclass(slots=True)
class Scope:
    """What the runs of one open session share."""

    agent: "Agent[Any, Any]"
    deps: Any
    journal: Journal
    emit: Callable[[Event], None]
    parent: "Run | None" = None
    paused: bool = False
    understudy: Understudy | None = None
    drive: "Callable[[Run], Awaitable[Outcome]] | None" = None
    """What chooses the calls in a workflow or objective, where no model does."""


class Run:
    """The loop's working state, none of which outlives it. It is also the `RunContext` that hosts see."""

    def __init__(self, scope: Scope, run_id: str) -> None:
        self.scope, self.run_id = scope, run_id
        self.journal, self.emit, self.parent = scope.journal, scope.emit, scope.parent
        self.chain: tuple[Run, ...] = self.parent.lineage() if self.parent else ()
        self.toolbox: Toolbox | None = None
        self.halt: Outcome | None = None
        self.windows: set[Window] = set()
        self.children: set[Run] = set()
        self.tasks: dict[str, asyncio.Task[None]] = {}
        """Background calls, by id."""
        self.changed = asyncio.Event()
        self.consulting = asyncio.Lock()
        self.consulted: set[str] = set()
        self.decisions_seen = len(scope.journal.state.decisions)
        self.thinking = 0
        self.waiting = 0
        self.summary_failed = False

    @property
    def session_id(self) -> str:
        return self.journal.info.id

    @property
    def deps(self) -> Any:
        return self.scope.deps

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.journal.info.metadata

    @property
    def owner(self) -> str | None:
        return self.journal.info.owner

    def state_of(self, source: str) -> MutableMapping[str, Any]:
        return self.journal.values(source)

    def lineage(self) -> tuple["Run", ...]:
        """This run and those that it works for."""
        return (self, *self.chain)

    @property
    def record(self) -> RunRecord:
        return self.journal.state.runs[self.run_id]

    @property
    def agent(self) -> "Agent[Any, Any]":
        """The agent in charge: the session's own, unless it has handed off."""
        root = self.scope.agent
        return root.team.get(self.journal.state.values[HANDOFF].get("agent", ""), root) if root.handoffs else root

    @property
    def limits(self) -> Limits:
        return self.record.limits or self.scope.agent.limits

    def agents(self) -> Iterator["Agent[Any, Any]"]:
        yield self.scope.agent
        if self.scope.agent.handoffs and (agent := self.agent) is not self.scope.agent:
            yield agent

    def policies(self) -> list[Permissions]:
        """Every policy that a call must pass. A subagent or handoff without its own has only those above it."""
        found = [agent.permissions for run in self.lineage() for agent in run.agents() if agent.permissions]
        root = self.chain[-1] if self.chain else self
        return found if root.scope.agent.permissions else [*found, _DEFAULT]

    def hooks(self, name: str) -> list[Callable[..., Any]]:
        root = self.scope.agent
        if not (root.all_hooks or root.handoffs or self.chain):
            return []
        runs = self.lineage() if name in _INHERITED else (self,)
        # Outer hooks go last, so that an inner one cannot change what they have passed.
        found: list[Hook] = [hook for run in runs for agent in [*run.agents()][::-1] for hook in agent.all_hooks]
        return methods(list({id(hook): hook for hook in found}.values()), name)

    async def guard(self, hook: Callable[..., Any], *arguments: Any, returns: Any = object) -> Any:
        """Call a guarding hook. If it raises, stops or returns the wrong type, halt the run and return a `Stop`."""
        try:
            verdict = await resolved(hook(self, *arguments))
            if not isinstance(verdict, (returns, Stop, NoneType)):
                raise TypeError(f"{hook} returned a {type(verdict).__name__}")
        except Exception as error:
            log.exception("A hook failed")
            verdict = Stop(f"A hook failed with {type(error).__name__}. Fix it, then resume.")
        if isinstance(verdict, Stop):
            self.halt = blocked("hook", verdict.reason)
        return verdict

    async def tell(self, name: str, *arguments: Any) -> Any:
        """Call listening hooks until one returns something."""
        for hook in self.hooks(name):
            try:
                if (value := await resolved(hook(self, *arguments))) is not None:
                    return value
            except Exception:
                log.exception("A %s hook failed", name)
        return None

    def around(self, subject: ModelRequest | ToolCall | None) -> AbstractContextManager[object]:
        if not (hooks := self.hooks("around")):
            return _NOTHING
        with ExitStack() as stack:
            for hook in hooks:
                stack.enter_context(hook(self, subject))
            return stack.pop_all()

    def interruption(self) -> Literal["abort", "steer", "pause"] | None:
        """Why work that may be cut should stop now."""
        if self.record.aborted:
            return "abort"
        if self.scope.paused:
            return "pause"
        queue = self.journal.state.queue
        if queue and any(item.priority == "now" for item in queue.values()):
            return "steer"
        return self.parent.interruption() if self.parent else None

    def notice(self) -> None:
        """Input, a decision or an abort has been journaled."""
        self.changed.set()
        for window in self.windows:
            window.review()
        for child in self.children:
            child.notice()

    @contextmanager
    def reserved_step(self) -> Iterator[None]:
        """Count a model call from its start, so that parallel subagents cannot overshoot a shared limit."""
        for each in self.lineage():
            each.thinking += 1
        try:
            yield
        finally:
            for each in self.lineage():
                each.thinking -= 1

    def elapsed(self) -> float:
        record = self.record
        return record.elapsed + (0 if self.waiting else max(0, time.time() - record.clock))

    def report_spending(self) -> None:
        """Count this run's totals against every run above it."""
        for child, parent in zip(self.lineage(), self.chain, strict=False):
            record = child.record
            spent = Spent(child=child.session_id, usage=record.usage, steps=record.steps, tool_calls=record.tool_calls)
            parent.journal.stage(spent)


_DEFAULT = Permissions()
