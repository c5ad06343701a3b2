"""Rerunning with a live model, where a call identical to a recorded one gets its result instead of its effect."""

import json
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import replace

from agentx.components import ToolCall, in_thread

from ..decisions import as_decision
from ..execution.gate import Launch, approval_for
from ..execution.run import Run
from ..execution.understudy import Understudy
from ..hooks import Approver, Decision, resolved
from ..internals import (
    send_alone,
)
from ..journal.entries import Decided, Input, Pending
from ..result import Output, Result
from ..session import Session
from .tape import RecordedCall, Tape, is_named, is_ours


def _identity(call: ToolCall) -> str:
    return json.dumps([call.name, call.arguments], sort_keys=True)


class Reuse(Understudy):
    """With `fresh`, reads run again and so do new calls. Without it, new calls with effects are asked about."""

    def __init__(
        self,
        tapes: Iterable[Tape],
        done: Collection[str],
        run_tools: Collection[str],
        approver: Approver | None,
        *,
        fresh: bool,
    ) -> None:
        self._run_tools = run_tools
        self._approver, self._fresh = approver, fresh
        self._results: defaultdict[str, deque[RecordedCall]] = defaultdict(deque)
        self._decisions: dict[tuple[str, str], Decided] = {}
        self._ours: set[str] = set()
        """Requests that were approved from the record, and not by a person."""
        self.reused = 0
        for tape in tapes:
            for call in tape.calls.values():
                if call.started and call.finished and call.started.key not in done:
                    self._results[_identity(call.started.call)].append(call)
            for pending, decision in tape.decisions:
                if pending.kind != "unknown_outcome":
                    self._decisions[_identity(pending.call), pending.question] = decision

    def admit(self, run: Run, launch: Launch) -> Launch | Pending:
        spec, call, asked = launch.tool.spec, launch.call, launch.record.approval
        if is_ours(spec) or is_named(self._run_tools, spec.name) or (self._fresh and spec.access == "read"):
            return launch
        if earlier := self._results[_identity(call)]:
            self.reused += 1
            return replace(launch, recorded=earlier.popleft().entries_for(launch))
        approved = asked.id not in self._ours if asked else self._fresh
        if approved or spec.access == "read":
            return launch
        return approval_for(spec, call, launch.tool.touches(call.arguments))

    async def decide(self, pending: Pending) -> Decision:
        """A recorded approval only stands for a call that will not run. Anything else goes to the agent's approver."""
        decision = self._decisions.get((_identity(pending.call), pending.question))
        if decision and decision.verdict != "approve":
            return as_decision(decision)
        if decision:
            call = pending.call if decision.arguments is None else replace(pending.call, arguments=decision.arguments)
            if self._results[_identity(call)] or is_named(self._run_tools, call.name):
                self._ours.add(pending.id)
                return as_decision(replace(decision, remember=False))
        return await resolved(await in_thread(self._approver, pending)) if self._approver else None


async def send_all(session: Session[Output], inputs: Iterable[Input]) -> list[Result[Output]]:
    """Give each input a run of its own. Stop where one would void a request that waits for a person."""
    results = []
    for item in inputs:
        if session.pending:
            break
        results.append(await (await send_alone(session, item)).result())
    return results
