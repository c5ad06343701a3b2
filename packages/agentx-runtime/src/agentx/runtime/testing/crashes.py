"""Stopping an agent at every write to its journal, to see whether resuming it changes anything."""

import asyncio
import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from agentx.components import Emit, Model, ModelRequest, Prompt, Reply, RunContext, ToolCall, ToolOutput
from agentx.core import InvalidArgument

from ..agent import Agent
from ..errors import StoreError
from ..execution.run import Run
from ..execution.understudy import Understudy
from ..hooks import Hook, resolved
from ..internals import (
    use_understudy,
)
from ..journal.entries import Entry, ToolStarted
from ..result import Result
from ..stores.memory import MemoryStore

_SESSION = "crash-test"
_PATIENCE = 5


@dataclass(frozen=True)
class CrashReport:
    """`problems` has a line for each crash that repeated an effect or changed the outcome."""

    crashes: int
    problems: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        return "\n".join([f"{self.crashes} crashes, {len(self.problems)} problems", *self.problems])


async def crash_test(
    agent: Agent[Any, Any],
    prompt: Prompt,
    *,
    effects: Callable[[], Any] | None = None,
    reset: Callable[[], Any] | None = None,
    deps: Any = None,
) -> CrashReport:
    """Run once, then again with a crash just before and just after each write, resuming each time.

    Tools really run every time, so point them at a test double: `reset` restores it, and `effects` returns what has
    happened to it. The model is only called in the first run. Unknown outcomes are settled truthfully.
    """
    if effects and not reset:
        raise InvalidArgument("effects= needs reset=, so that every run starts from the same state.")
    memory = _Remembered()

    async def attempt(store: _Crashing) -> dict[str, Any]:
        if reset:
            await resolved(reset())
        result = await _run_through(
            agent.replace(store=store, hooks=[*agent.hooks, store.witness]), prompt, deps, memory, store
        )
        seen = copy.deepcopy(await resolved(effects())) if effects else None
        return {"effects": seen, "outcome": (result.status, *result.blockers, result.text)}

    expected = await attempt(reference := _Crashing(None))
    problems = []
    for moment in range(2 * reference.writes):
        actual = await attempt(store := _Crashing(moment))
        found = [
            f"the {what} became {actual[what]!r}, not {value!r}"
            for what, value in expected.items()
            if actual[what] != value
        ]
        found += store.witness.changed_results()
        if found:
            again = ", ".join(store.witness.repeated())
            problems.append(f"A crash {store.when}{f' ran {again} again' if again else ''}: {'; '.join(found)}.")
    return CrashReport(2 * reference.writes, tuple(problems))


async def _run_through(
    agent: Agent[Any, Any], prompt: Prompt, deps: Any, memory: Understudy, store: "_Crashing"
) -> Result[Any]:
    while True:
        try:
            async with agent.session(_SESSION, deps=deps) as session:
                use_understudy(session, memory)
                for pending in session.pending:
                    if pending.kind == "unknown_outcome":
                        outputs = store.witness.outputs.get((store.key_of(pending.call), pending.tool))
                        await (session.settle(pending.id, outputs[-1]) if outputs else session.retry(pending.id))
                result = await (await session.send(prompt, key="input")).result()
            if "unknown_outcome" not in result.blockers or not store.unsettled:
                return result
            store.unsettled = False
        except _Crash:
            pass
        store.dead = False


class _Crash(StoreError):
    pass


class _Witness(Hook):
    """Knows what tools really did, as the people who settle unknown outcomes would."""

    def __init__(self) -> None:
        self.outputs: defaultdict[tuple[str, str], list[ToolOutput]] = defaultdict(list)
        self.reads: set[str] = set()
        self.acting: dict[object, asyncio.Event] = {}

    @contextmanager
    def around(self, context: RunContext, subject: ModelRequest | ToolCall | None) -> Iterator[None]:
        assert isinstance(context, Run)
        task = asyncio.current_task()
        if isinstance(subject, ToolCall) and context.toolbox:
            if context.toolbox.tools[subject.name].spec.access == "read":
                self.reads.add(subject.name)
            else:
                self.acting[task] = asyncio.Event()
        try:
            yield
        finally:
            if isinstance(subject, ToolCall) and (done := self.acting.pop(task, None)):
                done.set()

    def after_tool(self, context: RunContext, call: ToolCall, output: ToolOutput) -> None:
        assert isinstance(context, Run)
        for record in context.journal.state.unfinished():
            if record.started and record.call.id == call.id:
                self.outputs[record.started.key, call.name].append(output)

    def repeated(self) -> list[str]:
        return sorted({name for (_, name), outputs in self.outputs.items() if len(outputs) > 1})

    def changed_results(self) -> list[str]:
        return [
            f"{name} is declared idempotent, but returned {outputs[0].text!r} and then {outputs[-1].text!r}"
            for (_, name), outputs in self.outputs.items()
            if name not in self.reads and outputs[0].content != outputs[-1].content
        ]


class _Crashing(MemoryStore):
    """Dies at one moment: 2n is just before write n, and 2n + 1 just after. Until revived, it takes nothing."""

    def __init__(self, moment: int | None) -> None:
        super().__init__()
        self.witness, self._moment = _Witness(), moment
        self.writes, self.when = 0, ""
        self.dead = self.unsettled = False
        self._started: list[ToolStarted] = []

    def key_of(self, call: ToolCall) -> str:
        return next(entry.key for entry in reversed(self._started) if entry.call == call)

    async def append(
        self,
        session_id: str,
        entries: Sequence[Entry],
        *,
        after: int,
        epoch: int | None = None,
        owner: str | None = None,
    ) -> list[Entry]:
        if not (self.dead or entries):
            return await super().append(session_id, entries, after=after, epoch=epoch, owner=owner)
        if not self.dead:
            before, self.writes = 2 * self.writes, self.writes + 1
            if self._moment != before:
                foreign = await super().append(session_id, entries, after=after, epoch=epoch, owner=owner)
                self._started += [entry for entry in entries if entry.type == "tool_started"]
                if self._moment != before + 1:
                    return foreign
            self.dead = self.unsettled = True
            side = "before" if self._moment == before else "after"
            self.when = f"{side} write {self.writes} ({', '.join(entry.type for entry in entries)})"
            # Calls that are acting beside this one finish first, so that the witness knows their outcome.
            for task, done in list(self.witness.acting.items()):
                if task is not asyncio.current_task():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(done.wait(), _PATIENCE)
        raise _Crash("The crash test stopped the run.")


class _Remembered(Understudy):
    """Asks the model once for each place in a conversation, whatever its tools returned on the way there."""

    def __init__(self) -> None:
        self._replies: dict[object, Reply] = {}

    async def respond(self, run: Run, model: Model, request: ModelRequest, emit: Emit) -> Reply:
        first = request.messages[0].text if request.messages else ""
        task = tuple(message.text for message in run.record.inputs)  # forked subagents differ only in this
        place = (run.agent.name, task, emit is run.emit, first, len(request.messages), len(run.journal.state.messages))
        if place not in self._replies:
            self._replies[place] = await model.respond(request, emit)
        return self._replies[place]
