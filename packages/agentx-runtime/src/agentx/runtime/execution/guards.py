"""Reasons to stop a run that has not finished: limits, loops, and waiting for people."""

from collections.abc import Sequence
from typing import Any

from agentx.components import Message

from .run import Outcome, Run, blocked

_WAITING = {
    "approval": "approve or deny the call to {}",
    "question": "answer the question from {}",
    "unknown_outcome": "find out whether {} took effect, and settle or retry it",
}


def waiting(run: Run) -> Outcome | None:
    pending = run.journal.state.pending.values()
    if not pending:
        return None
    actions = dict.fromkeys(_WAITING[item.kind].format(item.tool) for item in pending)
    kinds = tuple(dict.fromkeys(item.kind for item in pending))
    return Outcome("blocked", blockers=kinds, next_action=f"Please {'; '.join(actions)}. Then resume.")


def seconds_left(run: Run) -> float | None:
    left = [limit - each.elapsed() for each in run.lineage() if (limit := each.limits.seconds) is not None]
    return min(left, default=None)


def calls_left(run: Run) -> int | None:
    left = [limit - each.record.tool_calls for each in run.lineage() if (limit := each.limits.tool_calls) is not None]
    return min(left, default=None)


def over_limit(run: Run, *, calls: bool = False) -> Outcome | None:
    """The limits, here or above, that forbid another model call; with `calls`, also another tool call."""
    reached: dict[str, str] = {}
    for each in run.lineage():
        limits, record = each.limits, each.record
        if calls and limits.tool_calls is not None and record.tool_calls >= limits.tool_calls:
            reached["tool_call_limit"] = f"tool_calls={limits.tool_calls}"
        if limits.steps is not None and record.steps + each.thinking >= limits.steps:
            reached["step_limit"] = f"steps={limits.steps}"
        if limits.tokens is not None and record.usage.total_tokens >= limits.tokens:
            reached["token_limit"] = f"tokens={limits.tokens}"
        if limits.cost is not None and ((cost := record.usage.cost) is None or cost >= limits.cost):
            reached["cost_limit"] = f"cost={limits.cost}"
        if limits.seconds is not None and each.elapsed() >= limits.seconds:
            reached["time_limit"] = f"seconds={limits.seconds}"
    if not reached:
        return None
    advice = f"The run reached Limits({', '.join(reached.values())}). Resume it with higher limits."
    return Outcome("blocked", blockers=tuple(reached), next_action=advice)


def stuck(run: Run) -> Outcome | None:
    """Whether the model is going in circles. Results count, so polling that makes progress passes."""
    limits, record, messages = run.limits, run.record, run.journal.state.messages
    advice = "Send new input, or resume to let it try again."
    for name, count in record.failures.items():
        if limits.failures is not None and count >= limits.failures:
            return blocked("failing_tool", f"{name} failed {count} times in a row. {advice}")
    if limits.repeats is not None:
        for period, name in ((1, "repeated_calls"), (2, "alternating_calls")):
            span = period * limits.repeats
            if record.streak >= span and all(_same(messages, back, back + period) for back in range(span - period)):
                return blocked(name, f"The model keeps making the same calls with the same results. {advice}")
    return None


def _same(messages: Sequence[Message], one: int, other: int) -> bool:
    def exchange(back: int) -> tuple[list[Any], list[Any]]:
        calls, results = messages[-2 * back - 2].calls, messages[-2 * back - 1].results
        return [(call.name, call.arguments) for call in calls], [result.content for result in results]

    return exchange(one) == exchange(other)
