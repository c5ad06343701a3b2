"""A session's state as a pure function of its entries."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

from agentx.components import Content, Message, Text, ToolResult

from . import entries as e
from .context import Context
from .records import Answer, CallRecord, RunRecord

T = TypeVar("T")
_DETACHED = "Started in the background. Its result will arrive in a later message."


def _grants(pending: e.Pending) -> set[tuple[str, str, str | None]]:
    return {(pending.tool, pending.schema, target) for target in pending.targets or [None]}


def _with_own_containers(item: T) -> T:
    twin = copy(item)
    for name in getattr(item, "__slots__", None) or vars(item):
        if isinstance(value := getattr(item, name), list | dict | set):
            setattr(twin, name, value.copy())
    return twin


class State:
    """Races between processes are settled here: of two entries that conflict, the earlier one wins."""

    def __init__(self, entries: Iterable[e.Entry] = ()) -> None:
        self.messages: list[Message] = []
        self.context = Context()
        self.snapshot: tuple[Content, ...] = ()
        self.queue: dict[str, e.Input] = {}
        self.inputs: dict[str, str | None] = {}
        """Every input's id, with its run once it has been applied."""
        self.runs: dict[str, RunRecord] = {}
        self.run: RunRecord | None = None
        self.calls: dict[str, CallRecord] = {}
        """The last reply's calls, until all of them have a result."""
        self.background: dict[str, CallRecord] = {}
        """Detached calls, until the model has been told their result."""
        self.planned: dict[str, CallRecord] = {}
        """The calls of a workflow or objective, finished ones too."""
        self.call_ids: set[str] = set()
        self.results: dict[str, ToolResult] = {}
        self.pending: dict[str, e.Pending] = {}
        self.decisions: dict[str, e.Decided] = {}
        self.grants: set[tuple[str, str, str | None]] = set()
        """Remembered approvals: tool, schema and target."""
        self.values: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._unanswered = 0
        self._fresh_decision = False
        for entry in entries:
            self.apply(entry)

    def apply(self, entry: e.Entry) -> None:
        self._handlers[entry.type](self, entry)

    def copy(self) -> Self:
        """Later entries can be applied to either without showing in the other. Only past runs are shared."""
        twin = _with_own_containers(self)
        twin.context = _with_own_containers(self.context)
        twin.values.update({source: values.copy() for source, values in self.values.items()})
        for records in (twin.calls, twin.background, twin.planned):
            records.update({call_id: copy(record) for call_id, record in records.items()})
        if self.run:
            twin.run = twin.runs[self.run.id] = _with_own_containers(self.run)
        return twin

    def steering(self) -> list[e.Input]:
        """Queued input that belongs to the current run."""
        return [item for item in self.queue.values() if item.priority != "later"] if self.queue else []

    def unfinished(self) -> list[CallRecord]:
        """Calls without a result, background ones first."""
        records = (*self.background.values(), *self.calls.values(), *self.planned.values())
        return [record for record in records if not record.finished]

    def runnable(self) -> bool:
        """Whether an owner would have work that nobody need ask for: a run under way, a decision or input."""
        status = self.run.status if self.run else "completed"
        if status == "blocked":
            return bool(self.steering()) or (self._fresh_decision and any(call.decided for call in self.unfinished()))
        return status == "running" or (status == "completed" and bool(self.queue))

    def remembers(self, pending: e.Pending) -> bool:
        """Whether approvals given for the session cover this one."""
        return pending.targets is not None and _grants(pending) <= self.grants

    def _record(self, call_id: str | None) -> CallRecord | None:
        return self.background.get(call_id or "") or self.calls.get(call_id or "") or self.planned.get(call_id or "")

    def _add(self, message: Message, reported: int = 0) -> None:
        self.messages.append(message)
        self.context.add(message, reported)

    def _imported(self, entry: e.Imported) -> None:
        self._import(entry.messages)

    def _import(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._add(message)
            for result in message.results:
                self.results[result.call_id] = result
                self.call_ids.add(result.call_id)

    def _input(self, entry: e.Input) -> None:
        if entry.id not in self.inputs:
            self.inputs[entry.id] = None
            self.queue[entry.id] = entry

    def _withdrawn(self, entry: e.Withdrawn) -> None:
        self.queue.pop(entry.input_id, None)

    def _applied(self, entry: e.Applied) -> None:
        item = self.queue.pop(entry.input_id, None)
        if item is None:
            return
        run = self.run
        if run is None or run.id != entry.run_id:
            if run:
                run.end = len(self.messages)
                if run.status in ("running", "blocked"):
                    run.stop = e.Stopped(run_id=run.id, status="canceled", next_action="New input replaced it.", at=0)
            run = self.run = self.runs[entry.run_id] = RunRecord(entry.run_id, len(self.messages), clock=entry.at)
        self.inputs[item.id] = run.id
        if content := (item.content if entry.content is None else entry.content):
            self._import(item.history)
            run.inputs.append(Message("user", content))
            self._add(run.inputs[-1])
            run.answer = None
            run.reset_guards()

    def _configured(self, entry: e.Configured) -> None:
        self.context.configure(entry)

    def _snapshot(self, entry: e.Snapshot) -> None:
        self.snapshot = entry.content

    def _noted(self, entry: e.Noted) -> None:
        self._add(Message("user", entry.content))
        self.background.pop(entry.call_id or "", None)
        if run := self.run:
            run.answer, run.streak = None, 0
            run.repairs += entry.reason == "repair"

    def _replied(self, entry: e.Replied) -> None:
        usage, calls, run = entry.usage, entry.message.calls, self.run
        assert run
        self._add(entry.message, usage.total_tokens if usage.input_tokens else 0)
        run.own_steps += 1
        run.own_usage += usage
        run.tick(entry.at)
        if not calls:
            run.answer = Answer(entry.message.text, cut=entry.finish == "length")
            return
        self.calls = {call.id: CallRecord(call) for call in calls}
        self.calls[calls[-1].id].cut = entry.finish == "length"
        self.call_ids.update(self.calls)
        self._unanswered = len(calls)

    def _planned(self, entry: e.Planned) -> None:
        self.planned[entry.call.id] = CallRecord(entry.call)

    def _tool_started(self, entry: e.ToolStarted) -> None:
        record = self._record(entry.call.id)
        if record is None:
            return
        if self.run and not record.started:
            self.run.own_calls += 1
        record.started, record.in_flight, record.decided, record.unknown = entry, True, False, None
        record.approval_used = True
        if entry.background and entry.call.id not in self.background:
            self.background[entry.call.id] = record
            stand_in = e.ToolFinished(result=ToolResult(entry.call.id, entry.call.name, (Text(_DETACHED),)), at=0)
            self.calls[entry.call.id] = CallRecord(record.call, finished=stand_in)
            self._answered()

    def _tool_finished(self, entry: e.ToolFinished) -> None:
        call_id = entry.result.call_id
        record = self._record(call_id)
        if record is None or record.finished:
            return
        record.finished, record.in_flight, record.decided = entry, False, False
        self.results[call_id] = entry.result
        for pending_id in record.open:
            del self.pending[pending_id]
        if self.run:
            self.run.tick(entry.at)
        if call_id not in self.background and call_id not in self.planned:
            self._answered()

    def _answered(self) -> None:
        self._unanswered -= 1
        if self._unanswered:
            return
        done = [record.finished for record in self.calls.values() if record.finished]
        self.calls = {}
        self._add(Message("tool", tuple(entry.result for entry in done)))
        run = self.run
        assert run
        run.streak += 1
        for name in {entry.result.name for entry in done if entry.result.is_error}:
            run.failures[name] = run.failures.get(name, 0) + 1
        for entry in done:
            if not entry.result.is_error:
                run.failures.pop(entry.result.name, None)
            if entry.direct and not run.answer:
                run.answer = Answer(entry.result.text)

    def _waiter(self, pending: e.Pending) -> CallRecord | None:
        return self._record(pending.via or pending.call.id)

    def _pending(self, entry: e.Pending) -> None:
        self.pending[entry.id] = entry
        if self.run:
            self.run.tick(entry.at)
        if record := self._waiter(entry):
            record.open, record.decided, record.in_flight = record.open | {entry.id}, False, False
            if entry.via or entry.kind == "question":
                record.questions += (entry,)
            elif entry.kind == "approval":
                record.approval, record.approval_used = entry, False
            else:
                record.unknown = entry

    def _decided(self, entry: e.Decided) -> None:
        pending = self.pending.pop(entry.pending_id, None)
        if pending is None:
            return
        self.decisions[pending.id], self._fresh_decision = entry, True
        if entry.remember and entry.arguments is None and pending.targets is not None:
            self.grants.update(_grants(pending))
        if record := self._waiter(pending):
            record.open, record.decided = record.open - {pending.id}, True
        if self.run:
            self.run.clock = max(self.run.clock, entry.at)  # waiting is not counted

    def _spent(self, entry: e.Spent) -> None:
        if entry.reply and (record := self._record(entry.call_id)):
            record.replies += (entry,)
        if run := self.run:
            run.tick(entry.at)
            if entry.child:
                run.children[entry.child] = entry
            else:
                run.own_steps += entry.steps
                run.own_usage += entry.usage

    def _stored(self, entry: e.Stored) -> None:
        if entry.deleted:
            self.values[entry.source].pop(entry.key, None)
        else:
            self.values[entry.source][entry.key] = entry.value

    def _compacted(self, entry: e.Compacted) -> None:
        run = self.run if self.run and self.run.status != "completed" else None
        self.context.compact(entry, run.inputs if run else ())
        if run:
            run.compacted = True

    def _aborted(self, entry: e.Aborted) -> None:
        if (run := self.run) and run.id == entry.run_id and run.status in ("running", "blocked"):
            run.aborted = True
            if run.stop:
                self._stopped(run.stop)

    def _stopped(self, entry: e.Stopped) -> None:
        run = self.runs.get(entry.run_id)
        if run is None:
            return
        run.tick(entry.at)
        if run.aborted and entry.status == "blocked":
            entry = replace(entry, status="canceled", blockers=(), next_action="")
        run.stop = entry
        if run.aborted:
            for pending in [p for p in self.pending.values() if p.kind != "unknown_outcome"]:
                del self.pending[pending.id]
                if record := self._waiter(pending):
                    record.open -= {pending.id}

    def _resumed(self, entry: e.Resumed) -> None:
        self._fresh_decision = False
        if run := self.runs.get(entry.run_id):
            run.aborted = run.aborted and not entry.revives
            if run.stop and not set(run.stop.blockers) & {"approval", "question", "unknown_outcome"}:
                run.reset_guards()
            run.stop, run.clock, run.limits = None, entry.at, entry.limits or run.limits

    def _forked(self, entry: e.Forked) -> None:
        for input_id in self.queue:
            del self.inputs[input_id]
        for collection in (self.queue, self.pending, self.decisions, self.grants):
            collection.clear()
        for record in self.unfinished():
            record.forget_decisions()
        if self.run:
            self.run.aborted = False

    _handlers: ClassVar[dict[str, Callable[[Any, Any], None]]] = {
        "imported": _imported,
        "input": _input,
        "withdrawn": _withdrawn,
        "applied": _applied,
        "configured": _configured,
        "snapshot": _snapshot,
        "noted": _noted,
        "replied": _replied,
        "planned": _planned,
        "tool_started": _tool_started,
        "tool_finished": _tool_finished,
        "pending": _pending,
        "decided": _decided,
        "spent": _spent,
        "stored": _stored,
        "compacted": _compacted,
        "aborted": _aborted,
        "stopped": _stopped,
        "resumed": _resumed,
        "forked": _forked,
    }
