"""Recorded decisions, given again."""

from ..hooks import Approve, Decision, Deny
from ..journal.entries import Decided


def as_decision(entry: Decided) -> Decision:
    if entry.verdict == "approve":
        return Approve(entry.arguments, entry.remember, entry.by)
    return entry.text if entry.verdict == "answer" else Deny(entry.text, entry.by)
