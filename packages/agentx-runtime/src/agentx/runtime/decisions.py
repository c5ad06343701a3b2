"""A person's word as a journal entry, and back."""

from agentx.components import jsonable
from agentx.core import InvalidArgument

from .hooks import Approve, Decision, Deny
from .journal.entries import Decided, Pending

_VERDICTS = {
    "approval": ("approve", "deny"),
    "question": ("answer", "deny"),
    "unknown_outcome": ("result", "retry", "deny"),
}
_METHODS = {"approval": "approve()", "question": "answer()", "unknown_outcome": "settle(), retry()"}


def decided(pending_id: str, decision: Approve | Deny | bool | str) -> Decided:
    if isinstance(decision, bool):
        decision = Approve() if decision else Deny()
    if isinstance(decision, Approve):
        if decision.remember and decision.arguments is not None:
            raise InvalidArgument("An approval with edited arguments is for that one call. Leave out remember.")
        arguments = jsonable(decision.arguments)
        return Decided(
            pending_id=pending_id, verdict="approve", arguments=arguments, remember=decision.remember, by=decision.by
        )
    if isinstance(decision, Deny):
        return Decided(pending_id=pending_id, verdict="deny", text=decision.reason, by=decision.by)
    if isinstance(decision, str):
        return Decided(pending_id=pending_id, verdict="answer", text=decision)
    raise InvalidArgument(f"A decision is Approve, Deny, a bool or an answer, not {type(decision).__name__}.")


def as_decision(entry: Decided) -> Decision:
    if entry.verdict == "approve":
        return Approve(entry.arguments, entry.remember, entry.by)
    return entry.text if entry.verdict == "answer" else Deny(entry.text, entry.by)


def check_fits(pending: Pending, entry: Decided) -> None:
    if entry.verdict not in _VERDICTS[pending.kind]:
        raise InvalidArgument(f"{pending.id} is of kind {pending.kind}. Use {_METHODS[pending.kind]} or deny().")
