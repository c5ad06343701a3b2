"""A recorded session, indexed by where in the conversation each thing happened."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from agentx.components import ToolSpec
from agentx.core import InvalidArgument

from ..execution.gate import Launch
from ..journal import entries as e
from ..journal.state import State


@dataclass
class RecordedCall:
    started: e.ToolStarted | None = None
    finished: e.ToolFinished | None = None
    approvals: list[e.Pending] = field(default_factory=list)
    replies: list[e.Spent] = field(default_factory=list)
    stored: list[e.Stored] = field(default_factory=list)
    """The state that anything changed while it ran."""
    reported_at: int | None = None

    def entries_for(self, launch: Launch) -> list[e.Entry]:
        """What to journal so that `launch` has this call's result without running."""
        assert self.finished
        spec, result = launch.tool.spec, replace(self.finished.result, call_id=launch.call.id)
        own = [entry for entry in self.stored if entry.source == (spec.source or spec.name)]
        return [*own, replace(self.finished, result=result)]


@dataclass
class RecordedRun:
    input: e.Input
    steering: list[e.Input] = field(default_factory=list)
    resumes: list[tuple[int, e.Resumed]] = field(default_factory=list)
    cues: list[tuple[int, e.Entry]] = field(default_factory=list)
    """Steering, compactions and their cost, in order."""
    afterwards: list[e.Compacted] = field(default_factory=list)
    stop: e.Stopped | None = None


class Tape:
    """A position is the number of messages that the conversation had at the time."""

    def __init__(self, entries: Iterable[e.Entry]) -> None:
        self.runs: list[RecordedRun] = []
        self.replies: dict[int, tuple[e.Replied, e.Configured, RecordedRun]] = {}
        self.calls: defaultdict[str, RecordedCall] = defaultdict(RecordedCall)
        self.decisions: list[tuple[e.Pending, e.Decided]] = []
        self.imported: e.Imported | None = None
        state = State()
        for entry in entries:
            self._note(entry, state)
            state.apply(entry)
        if e.START in state.inputs:
            raise InvalidArgument("That session belongs to a workflow or objective. Only an agent's can be replayed.")
        self.messages = state.messages

    def inputs(self) -> list[e.Input]:
        return [item for run in self.runs for item in (run.input, *run.steering)]

    def _note(self, entry: e.Entry, before: State) -> None:
        position = len(before.messages)
        if entry.type == "imported":
            self.imported = entry
        elif entry.type == "applied" and (item := before.queue.get(entry.input_id)):
            item = replace(item, priority="next")
            if entry.run_id in before.runs:
                self.runs[-1].steering.append(item)
                self.runs[-1].cues.append((position, item))
            else:
                self.runs.append(RecordedRun(item))
        elif self.runs:
            self._note_in_run(entry, before, self.runs[-1], position)

    def _note_in_run(self, entry: e.Entry, before: State, run: RecordedRun, position: int) -> None:
        if entry.type == "replied" and before.context.config:
            self.replies[position] = entry, before.context.config, run
        elif entry.type == "tool_started":
            self.calls[entry.call.id].started = entry
        elif entry.type == "tool_finished":
            self.calls[entry.result.call_id].finished = entry
        elif entry.type == "pending" and entry.kind == "approval" and not entry.via:
            self.calls[entry.call.id].approvals.append(entry)
        elif entry.type == "decided" and entry.pending_id in before.pending:
            self.decisions.append((before.pending[entry.pending_id], entry))
        elif entry.type == "stored":
            for record in before.unfinished():
                self.calls[record.call.id].stored += [entry] if record.in_flight else []
        elif entry.type == "noted" and entry.call_id:
            self.calls[entry.call_id].reported_at = position
        elif entry.type == "spent" and entry.call_id:
            self.calls[entry.call_id].replies.append(entry)
        elif entry.type == "resumed":
            run.resumes.append((position, entry))
            run.stop = None
        elif entry.type == "stopped" and entry.run_id:
            run.stop = entry
        elif run.stop and run.stop.status == "completed":
            run.afterwards += [entry] if entry.type == "compacted" else []
        elif entry.type == "compacted" or (entry.type == "spent" and not entry.child):
            run.cues.append((position, entry))


def is_ours(spec: ToolSpec) -> bool:
    """The runtime's own tools only touch the journal, so they always really run."""
    return (spec.source or "").startswith("agentx.")


def is_named(run_tools: Collection[str], name: str) -> bool:
    """Whether a `run_tools=` argument asks for this tool to really run."""
    return any(fnmatchcase(name, pattern) for pattern in ([run_tools] if isinstance(run_tools, str) else run_tools))
