"""Deciding, from the journal and today's code, what happens next to one call."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentx.components import Target, Text, Tool, ToolCall, ToolError, ToolOutput, ToolResult, ToolSpec, jsonable

from ..hooks import Deny, Stop, resolved
from ..journal.entries import Decided, Entry, Pending, ToolFinished
from ..journal.records import CallRecord
from .run import Run, blocked, log
from .toolbox import Toolbox

UNKNOWN = "Outcome unknown: this call was cut off, and it may or may not have taken effect. Check before repeating it."


@dataclass(frozen=True, slots=True)
class Launch:
    """A call that may run."""

    record: CallRecord
    tool: Tool
    call: ToolCall
    edited: bool = False
    key: str | None = None
    """Its idempotency key, if that is not to be a new one."""
    recorded: Sequence[Entry] = ()
    """Entries to journal in place of running it."""
    saved_by_caller: bool = False
    """The caller commits the result before it awaits anything else, so the next call's start shares that sync."""


def refusal(call: ToolCall, text: str) -> ToolFinished:
    return ToolFinished(result=ToolResult(call.id, call.name, (Text(text),), is_error=True))


def result_for(call: ToolCall, output: ToolOutput) -> ToolResult:
    return ToolResult(call.id, call.name, output.content, output.is_error, jsonable(output.data))


def new_id() -> str:
    return secrets.token_hex(6)


def unknown_outcome(record: CallRecord) -> Pending:
    return Pending(id=new_id(), kind="unknown_outcome", call=record.started.call if record.started else record.call)


async def admit(run: Run, toolbox: Toolbox, record: CallRecord) -> Launch | ToolFinished | Pending | None:
    """Run it, answer it without running, ask a person, or (None) leave it as it is."""
    call, decisions, started = record.call, run.journal.state.decisions, record.started
    tool = toolbox.tools.get(call.name)
    if record.waiting:
        return None
    if record.unknown:
        settled = decisions[record.unknown.id]
        if settled.verdict != "retry":
            return ToolFinished(result=settled.result) if settled.result else refusal(call, f"{UNKNOWN} {settled.text}")
    elif record.in_flight and not (started and started.repeatable and tool and tool.spec.repeatable):
        return unknown_outcome(record)
    if record.cut:
        return refusal(call, "Not run: your reply was cut off at the output limit inside this call. Make it smaller.")
    if tool is None:
        names = ", ".join(spec.name for spec in toolbox.visible[:100]) or "none"
        return refusal(call, f"There is no tool named {call.name!r}. Available tools: {names}.")
    if call.malformed is not None:
        return refusal(call, f"The arguments were not a valid JSON object. Send {json.dumps(tool.spec.parameters)}")

    asked = record.approval
    decision = decisions.get(asked.id) if asked else None
    if decision and decision.verdict == "deny":
        return refusal(call, f"The user denied this call. {decision.text}".strip())
    edited = decision is not None and decision.arguments is not None
    # Arguments that a person approved, or that have run once, stay as they are. Hooks can still refuse them.
    fixed = bool(decision and not edited)
    if started and record.approval_used:
        call, fixed = started.call, True
    elif asked and decision:
        call = asked.call if decision.arguments is None else replace(asked.call, arguments=decision.arguments)
    approved = call
    if hooks := run.hooks("before_tool"):
        await run.journal.commit()
        for hook in hooks:
            try:
                verdict = await resolved(hook(run, replace(call, arguments=jsonable(call.arguments))))
            except Exception as error:
                log.exception("A before_tool hook failed")
                verdict = Deny(f"A check failed with {type(error).__name__}.")
            if isinstance(verdict, Stop):
                run.halt = blocked("hook", verdict.reason)
                return None
            if isinstance(verdict, Deny):
                return refusal(call, f"Not allowed. {verdict.reason}".strip())
            if isinstance(verdict, ToolOutput):
                return ToolFinished(result=result_for(call, verdict), direct=is_direct(tool.spec, verdict))
            if not isinstance(verdict, ToolCall | None):  # such as False, which must not let the call through
                log.error("A before_tool hook returned %r. Return None, a ToolCall, an output, Deny or Stop.", verdict)
                return refusal(call, "Not allowed. A check gave no valid verdict.")
            if verdict and not fixed:
                call = replace(call, arguments=jsonable(verdict.arguments))
    verdict = _permit(run, tool, call, asked, decision if call == approved else None)
    launch, understudy = Launch(record, tool, call, edited), run.scope.understudy
    return verdict or (understudy.admit(run, launch) if understudy else launch)


def is_direct(spec: ToolSpec, output: ToolOutput) -> bool:
    if output.is_error or isinstance(spec.direct, bool):
        return spec.direct is True and not output.is_error
    try:
        return bool(spec.direct(output))
    except Exception:
        log.exception("The direct= check of %s failed", spec.name)
        return False


def _permit(
    run: Run, tool: Tool, call: ToolCall, asked: Pending | None, decision: Decided | None
) -> ToolFinished | Pending | None:
    spec, policies = tool.spec, run.policies()
    if not (asked or any(policy.needs_targets(spec) for policy in policies)):
        return None
    if any(policy.hides(spec) for policy in policies):
        why = " Plan mode only allows reading." if any(policy.mode == "plan" for policy in policies) else ""
        return refusal(call, f"Not allowed: the permissions refuse {spec.name}.{why}")
    try:
        declared = tool.touches(call.arguments)
    except ToolError as error:
        return refusal(call, str(error))
    except Exception as error:
        log.exception("%s could not say what it touches", spec.name)
        return refusal(call, f"Not run: checking the call failed with {type(error).__name__}.")
    verdicts = {policy.check(spec, declared or argument_targets(call.arguments)) for policy in policies}
    if "deny" in verdicts:
        return refusal(call, "Not allowed: a permission rule denies this call. Do not try to work around it.")
    pending = approval_for(spec, call, declared)
    if asked and decision:
        same_targets = decision.arguments is not None or asked.targets == pending.targets
        return None if asked.schema == pending.schema and same_targets else pending
    root = run.lineage()[-1]  # where every decision is made
    return pending if "ask" in verdicts and not root.journal.state.remembers(pending) else None


def approval_for(spec: ToolSpec, call: ToolCall, declared: Sequence[Target]) -> Pending:
    shown = [spec.description, spec.parameters, spec.access]
    schema = hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:16]
    targets = tuple(target.text for target in declared) if all(target.certain for target in declared) else None
    return Pending(id=new_id(), kind="approval", call=call, schema=schema, targets=targets)


def argument_targets(value: object) -> list[Target]:
    """For a tool that does not say what it touches, rules match its arguments' values."""
    if isinstance(value, dict | list):
        return [
            target
            for item in (value.values() if isinstance(value, dict) else value)
            for target in argument_targets(item)
        ]
    return [] if value is None else [Target(value if isinstance(value, str) else json.dumps(value))]
