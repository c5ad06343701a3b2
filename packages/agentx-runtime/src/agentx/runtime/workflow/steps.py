"""Durable steps: a call is made once, and from then on its place in the program gives the journaled result."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agentx.components import (
    Target,
    Text,
    Tool,
    ToolCall,
    ToolContext,
    ToolError,
    ToolOutput,
    ToolResult,
    ToolSpec,
    dump_json,
    jsonable,
)

from ..execution.calls import RAN_BUT, launch_batch
from ..execution.consult import consult
from ..execution.gate import Launch, admit, refusal
from ..execution.guards import calls_left, seconds_left
from ..execution.run import Run
from ..execution.toolbox import Toolbox
from ..journal.entries import Decided, Pending, Planned, ToolFinished
from ..journal.records import CallRecord
from .timeline import Clock, Timeline

OUT_OF_TIME = "It timed out."
_ATTEMPTS, _MOMENTS = "agentx.attempts", "agentx.moments"


class StepFailed(Exception):
    """A failure that the program may handle. If it does not, resuming the run tries its `places` again."""

    def __init__(self, message: str, *places: str, final: bool = False, refused: bool = False) -> None:
        super().__init__(message)
        self.places, self.where = list(places), ""
        self.final = final
        """A person said no, or its effect has happened, so it is never tried again."""
        self.refused = refused
        """It never started."""


@dataclass(slots=True)
class Action:
    """A tool whose result is a JSON value."""

    spec: ToolSpec
    perform: Callable[[Mapping[str, Any], Any], Awaitable[Any]]
    declared: Tool | None = None
    """The tool that says what it touches."""
    human: bool = False
    """It only collects a person's decision, so it is in time if that was."""
    ran: bool = False
    error: Exception | None = None

    def touches(self, arguments: Mapping[str, Any]) -> Sequence[Target]:
        return self.declared.touches(arguments) if self.declared else ()

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        self.ran = True
        try:
            return _as_output(await self.perform(jsonable(arguments), context))
        except Exception as error:
            self.error = error
            raise


class Steps:
    """A program that makes its calls and choices through this can be replayed from the top after any stop."""

    def __init__(self, run: Run, clock: Clock, ids: Callable[[], str] | None, max_wait: float) -> None:
        self.run, self.clock, self.timeline = run, clock, Timeline(run, clock, max_wait)
        self._state, self._ids = run.journal.state, ids
        self.sleepers = 0
        """The timed waits under way, or cut short when the run blocked."""

    async def call(self, place: str, action: Action, arguments: dict[str, Any], deadline: float | None = None) -> Any:
        """The value of the call at this place, or `StepFailed`."""
        while True:
            call_id = self.id_of(place)
            if call_id not in self._state.planned:
                self.run.journal.stage(Planned(call=ToolCall(call_id, action.spec.name, jsonable(arguments))))
            record = self._state.planned[call_id]
            if record.finished:
                break
            if deadline is None:
                await self._advance(place, record, action, None)
            else:
                with self.timeline.alarm(deadline, lambda record=record: self._expire(record)):  # type: ignore[misc]
                    await self._advance(place, record, action, deadline)
        result = record.finished.result
        if not result.is_error:
            return value_of(result)
        final = any(decision.verdict == "deny" for decision in self._decisions(record))
        final |= result.text.startswith(RAN_BUT) and not (record.started and record.started.repeatable)
        raise StepFailed(result.text, place, final=final, refused=not record.started) from action.error

    def id_of(self, place: str, attempt: int | None = None) -> str:
        attempt = self._state.values[_ATTEMPTS].get(place, 0) if attempt is None else attempt
        return f"{place}~{attempt}" if attempt else place

    def reopen(self, places: Sequence[str]) -> None:
        """Have these places run afresh when they are next reached."""
        attempts = self.run.state_of(_ATTEMPTS)
        for place in dict.fromkeys(places):
            attempts[place] = attempts.get(place, 0) + 1

    def moment(self, name: str, seconds: float) -> float:
        """So many seconds after this was first asked."""
        moments = self.run.state_of(_MOMENTS)
        if name not in moments:
            moments[name] = self.clock.now() + seconds
        return float(moments[name])

    async def sleep(self, moment: float) -> None:
        self.sleepers += 1
        await self.timeline.until(moment)
        self.sleepers -= 1

    async def close(self) -> None:
        """Finish calls that today's program no longer makes. One that may have had an effect must still be settled."""
        for record in self._state.unfinished():
            if record.unknown or record.in_flight:
                await self._advance(record.call.id, record, None, None)
            else:
                self.run.journal.stage(refusal(record.call, "Not run: it is no longer part of the work."))

    async def _advance(self, place: str, record: CallRecord, action: Action | None, deadline: float | None) -> None:
        run, park = self.run, self.timeline.park
        toolbox = Toolbox(run.agent, "", {action.spec.name: action} if action else {}, (), None)
        while not record.finished:
            await park(lambda: not self._held(record))
            verdict = await admit(run, toolbox, record)
            left = None if deadline is None else deadline - self._now(record, action)
            if left is not None and left <= 0 and _in_vain(verdict):
                verdict = refusal(record.call, OUT_OF_TIME)
            if record.finished:  # it expired while a hook was looking at it
                return
            if not isinstance(verdict, Launch):
                run.journal.stage(*filter(None, [verdict]))
            elif action:
                await self._launch(place, verdict, action, None if action.human else left)
            if record.open and not record.finished:
                await run.journal.commit()
                await consult(run, [item for item in map(self._state.pending.get, record.open) if item])
            await park(lambda: record.finished or record.decided)

    async def _launch(self, place: str, launch: Launch, action: Action, left: float | None) -> None:
        timeout = min((limit for limit in (action.spec.timeout, left) if limit is not None), default=None)
        action.spec = replace(action.spec, timeout=timeout, direct=True, background=False)  # direct: no notes added
        tries = range(self._state.values[_ATTEMPTS].get(place, 0))
        earlier = (self._state.planned.get(self.id_of(place, attempt)) for attempt in tries)
        key = next((each.started.key for each in earlier if each and each.started), self._ids and self._ids())
        # Its result shares a sync with the next call's start. A branch that parks or ends instead commits it then.
        await launch_batch(self.run, [replace(launch, key=key, saved_by_caller=True)])
        if launch.record.finished and self.run.record.aborted and not action.ran:
            self.reopen([place])  # the abort refused it, which is no failure of its own

    def _held(self, record: CallRecord) -> bool:
        run = self.run
        seconds, calls = seconds_left(run), None if record.started else calls_left(run)
        return bool(run.halt or run.interruption()) or any(left is not None and left <= 0 for left in (seconds, calls))

    def _decisions(self, record: CallRecord) -> list[Decided]:
        own = (item for item in (record.approval, record.unknown, *record.questions) if item and not item.via)
        return [self._state.decisions[item.id] for item in own if item.id in self._state.decisions]

    def _now(self, record: CallRecord, action: Action | None) -> float:
        decisions = self._decisions(record) if action and action.human else []
        return self.clock.now() - min((time.time() - decision.at for decision in decisions), default=0)

    def _expire(self, record: CallRecord) -> None:
        waiting = [] if record.finished else [self._state.pending[pending_id] for pending_id in record.open]
        if waiting and all(map(_in_vain, waiting)):
            self.run.journal.stage(refusal(record.call, OUT_OF_TIME))
            self.run.notice()


def value_of(result: ToolResult) -> Any:
    return result.text if result.data is None and result.content else jsonable(result.data)


def _in_vain(next_move: Launch | ToolFinished | Pending | None) -> bool:
    """Whether a passed deadline overrules it. An unknown outcome waits for a person, however long."""
    return isinstance(next_move, Launch) or (isinstance(next_move, Pending) and next_move.kind != "unknown_outcome")


def _as_output(value: Any) -> ToolOutput:
    if isinstance(value, ToolOutput):
        return value
    if value is None or isinstance(value, str):
        return ToolOutput(content=() if value is None else (Text(value),))
    try:
        return ToolOutput(content=(Text(dump_json(value).decode()),), data=value)
    except (TypeError, ValueError) as error:
        raise ToolError(f"{RAN_BUT} returned a {type(value).__name__} that cannot be stored as JSON.") from error
