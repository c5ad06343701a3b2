"""Today's agent code against a recorded session, offline."""

import asyncio
import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal, NoReturn

from agentx.components import Emit, Model, ModelRequest, Reply
from agentx.core import AgentXError, InvalidArgument

from ..agent import Agent
from ..decisions import as_decision
from ..execution.gate import Launch
from ..execution.loop import CANCELED
from ..execution.model_call import discard
from ..execution.run import Run
from ..execution.understudy import Understudy
from ..export_file import Export, read_export
from ..hooks import Decision
from ..internals import (
    journal_of,
    send_alone,
    use_understudy,
)
from ..journal.entries import Configured, Input, Pending
from ..journal.state import State
from ..names import child_id
from ..result import Output, Result
from ..session import Session
from ..stores.memory import MemoryStore
from .differences import Divergence, show, show_json
from .tape import RecordedRun, Tape, is_named, is_ours

Ignorable = Literal["instructions", "tools"]
# Runs that ended for one of these reasons ended at a moment that the agent's code does not decide.
_FROM_OUTSIDE = {"approval", "question", "unknown_outcome", "time_limit"}


async def replay(
    agent: Agent[Any, Output],
    recording: Export | str | os.PathLike[str],
    *,
    run_tools: Collection[str] = (),
    ignore: Collection[Ignorable] = (),
    deps: Any = None,
) -> list[Result[Output]]:
    """Return the result of each recorded run, or raise `Divergence` at the first difference.

    No model is called, and no tool runs but those that `run_tools` names or matches. The agent's store is not used.
    """
    if not set(ignore) <= {"instructions", "tools"}:
        raise InvalidArgument('ignore= takes a list with "instructions", "tools" or both.')
    export = recording if isinstance(recording, Export) else await asyncio.to_thread(read_export, recording)
    player = _Player(export, run_tools, ignore)
    tape = player.root.tape
    offline = agent.replace(store=MemoryStore(), approver=player.decide)
    history = tape.imported.messages if tape.imported else None
    session = offline.session(
        export.info.id, deps=deps, owner=export.info.owner, metadata=export.info.metadata, history=history
    )
    use_understudy(session, player)
    async with session:
        return [await player.play(session, recorded) for recorded in tape.runs]


class _Track:
    """How far one session has got along its tape."""

    def __init__(self, export: Export, where: str) -> None:
        self.tape, self.where = Tape(export.entries), where
        self.run = self.tape.runs[0] if self.tape.runs else None
        self.cue = self.checked = self.steps = 0
        self.configs: tuple[Configured | None, ...] = ()


class _Player(Understudy):
    replaying = True

    def __init__(self, export: Export, run_tools: Collection[str], ignore: Collection[str]) -> None:
        self._tracks = {
            each.info.id: _Track(each, "" if each is export else " of a subagent") for each in export.walk()
        }
        self.root = self._tracks[export.info.id]
        if not self.root.run:
            raise InvalidArgument("The recorded session has no run to replay.")
        self._run_tools, self._ignore = run_tools, ignore
        self._divergence: Divergence | None = None

    async def play(self, session: Session[Output], recorded: RecordedRun) -> Result[Output]:
        track, state = self.root, journal_of(session).state
        track.run, track.cue = recorded, 0
        response = await send_alone(session, recorded.input)
        while True:
            try:
                result = await response.result()
            except AgentXError as error:
                if self._divergence or not (recorded.stop and recorded.stop.status == "failed"):
                    raise self._divergence or error from None
                result = error.result
            self._check_messages(track, state)
            due = [entry for at, entry in recorded.resumes if at <= len(state.messages) + bool(state.calls)]
            if result.status != "blocked" or not due:
                break
            del recorded.resumes[: len(due)]
            response = await session.resume(limits=next((e.limits for e in reversed(due) if e.limits), None))
        if _decided_by_code(recorded) and (stop := recorded.stop):
            today = _ending(result.status, result.blockers, result.text)
            self._compare(track, "outcome", _ending(stop.status, stop.blockers, stop.text), today)
        elif any(at >= len(state.messages) and run is recorded for at, (_, _, run) in track.tape.replies.items()):
            self._diverge(track, "outcome", "went on", _ending(result.status, result.blockers, result.text))
        await journal_of(session).commit(*recorded.afterwards)
        return result

    async def decide(self, pending: Pending) -> Decision:
        decisions = self.root.tape.decisions
        for index, (asked, decision) in enumerate(decisions):
            if (asked.kind, asked.via, asked.call.id, asked.question) == (
                pending.kind,
                pending.via,
                pending.call.id,
                pending.question,
            ):
                del decisions[index]
                return as_decision(decision)
        return None

    async def safe_point(self, run: Run) -> None:
        track, state = self._track(run), run.journal.state
        for pending in state.pending.values():
            if pending.kind == "approval" and not pending.via:
                if not (asked := track.tape.calls[pending.call.id].approvals):
                    self._diverge(
                        track, "approvals", f"{pending.tool} is not asked about", f"{pending.tool} needs approval"
                    )
                self._compare(track, "arguments", show_json(asked[-1].arguments), show_json(pending.arguments))
        while track.run and track.cue < len(track.run.cues) and not state.queue:
            at, entry = track.run.cues[track.cue]
            # Input may have voided the calls that are still open, which puts one more message before it.
            if at > len(state.messages) + (isinstance(entry, Input) and bool(state.calls)):
                break
            track.cue += 1
            run.journal.stage(entry)
        for call_id, task in list(run.tasks.items()):
            if not (state.calls or self.withholds(run, call_id)):
                await asyncio.wait([task])

    def withholds(self, run: Run, call_id: str) -> bool:
        at = self._track(run).tape.calls[call_id].reported_at
        # With an answer in hand and no input, the loop has nothing else to wait for.
        return (
            at is not None
            and at > len(run.journal.state.messages)
            and not (run.record.answer and not run.journal.state.queue)
        )

    async def respond(self, run: Run, model: Model, request: ModelRequest, emit: Emit) -> Reply | None:
        track, state = self._track(run), run.journal.state
        if emit is discard:
            self._diverge(track, "model calls", "", f"a tool asks the model:\n{show(request.messages)}")
        self._check_messages(track, state)
        reply, config, recorded = track.tape.replies.get(len(state.messages), (None, None, None))
        track.steps += 1
        if reply is None or config is None or recorded is not track.run:
            if track.run and _decided_by_code(track.run):
                instead = show(track.tape.messages[len(state.messages) :][:1])
                self._diverge(track, "steps", instead or "stops here", "asks the model")
            run.halt = CANCELED
            return None
        self._check_config(track, config, state.context.config)
        return Reply(reply.message, reply.usage, reply.finish)

    def admit(self, run: Run, launch: Launch) -> Launch | None:
        track, name = self._track(run), launch.call.name
        recorded = track.tape.calls[launch.call.id]
        if recorded.approvals and not launch.record.approval:
            self._diverge(track, "approvals", f"{name} needs approval", f"{name} is not asked about")
        if started := recorded.started:
            self._compare(track, "arguments", show_json(started.call.arguments), show_json(launch.call.arguments))
            delegates = child_id(run.session_id, started.key) in self._tracks
            asked_for = is_named(self._run_tools, name)
            if delegates or (recorded.finished and (asked_for or is_ours(launch.tool.spec))):
                launch.record.replies = tuple(recorded.replies)
                run.journal.stage(
                    *(replace(spent, reply=None) for spent in recorded.replies if not launch.record.started)
                )
                return replace(launch, key=started.key)
        elif recorded.finished and not recorded.finished.result.text.startswith("Not run: the "):
            self._diverge(track, "results", recorded.finished.result.text, f"{name} would run")
        if recorded.finished:
            return replace(launch, recorded=[*recorded.replies, *recorded.entries_for(launch)])
        run.halt = CANCELED  # the record ends here
        return None

    def _track(self, run: Run) -> _Track:
        if self._divergence:  # one inside a subagent reaches its parent as a mere failed call
            raise self._divergence
        if run.session_id not in self._tracks:
            self._diverge(self.root, "subagents", "", f"starts {run.agent.name}")
        return self._tracks[run.session_id]

    def _check_messages(self, track: _Track, state: State) -> None:
        for position in range(track.checked, len(state.messages)):
            today, recorded = state.messages[position], track.tape.messages[position : position + 1]
            if [today] != recorded and (recorded or (track.run and _decided_by_code(track.run))):
                self._compare(track, "results" if today.role == "tool" else "messages", show(recorded), show([today]))
        track.checked = len(state.messages)

    def _check_config(self, track: _Track, recorded: Configured, today: Configured | None) -> None:
        if today is None or (recorded, today) == track.configs:
            return
        track.configs = recorded, today
        if "instructions" not in self._ignore:
            self._compare(track, "instructions", recorded.instructions, today.instructions)
        if "tools" not in self._ignore:
            self._compare(track, "tool schemas", show_json(recorded.tools), show_json(today.tools))
        self._compare(track, "output schema", show_json(recorded.output_schema), show_json(today.output_schema))

    def _compare(self, track: _Track, kind: str, recorded: str, today: str) -> None:
        if recorded != today:
            self._diverge(track, kind, recorded, today)

    def _diverge(self, track: _Track, kind: str, recorded: str, today: str) -> NoReturn:
        self._divergence = self._divergence or Divergence(kind, track.steps, recorded, today, track.where)
        raise self._divergence


def _decided_by_code(run: RecordedRun) -> bool:
    stop = run.stop
    return stop is not None and stop.status in ("completed", "blocked") and _FROM_OUTSIDE.isdisjoint(stop.blockers)


def _ending(status: str, blockers: Collection[str], text: str) -> str:
    return f"completed\n{text}" if status == "completed" else f"{status} {', '.join(blockers)}"
