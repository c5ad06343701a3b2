"""Checking claimed values against the page, whoever claims them, and building the model from those that hold."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from agentx.core import InvalidArgument

from .document import Document
from .evidence import Evidence, folded
from .geometry import UNSPACED
from .shapes import Leaf, Shape
from .values import Separator, day_first_in, decimal_of, find_dates, find_numbers

M = TypeVar("M", bound=BaseModel)
UNSURE = 0.5
_TRUTH = {
    **dict.fromkeys(("yes", "true", "ja", "oui", "sí", "是", "☑", "☒", "✓"), True),
    **dict.fromkeys(("no", "false", "nein", "non", "否", "☐"), False),
}


@dataclass(frozen=True, slots=True)
class Finding:
    """One field. Only a "found" one has a `value`; what was proposed for another is in `claimed`."""

    status: Literal["found", "missing", "unsupported", "ambiguous"]
    value: Any = None
    evidence: Evidence | None = None
    reason: str = ""
    claimed: Any = None


@dataclass(frozen=True, kw_only=True)
class Extraction(Generic[M]):
    """What was extracted, and what stands behind it."""

    value: M | None
    """Made of found values alone, or None if those do not make a valid model."""
    fields: dict[str, Finding]
    """By path, such as "total" or "lines.0.amount"."""
    errors: tuple[str, ...] = ()
    """Why the model is not valid, and pages that could not be read."""

    @property
    def flagged(self) -> dict[str, Finding]:
        """The fields that a person should look at: unsupported or ambiguous."""
        return {path: found for path, found in self.fields.items() if found.status in ("unsupported", "ambiguous")}

    @property
    def ok(self) -> bool:
        return not self.errors and not self.flagged


@dataclass(frozen=True, slots=True)
class Claim:
    """That `quote` on `page` gives `value`. With `printed`, the value is text still to be read as its type."""

    value: Any
    page: int
    quote: str
    printed: bool = False


class Checker:
    def __init__(self, document: Document, decimal: Separator | None, day_first: bool | None) -> None:
        if decimal not in (None, ".", ","):
            raise InvalidArgument(f'decimal is "." or ",", not {decimal!r}.')
        self._document = document
        self._decimal = decimal or decimal_of(document.text)
        self._day_first = day_first_in(document.text) if day_first is None else day_first
        self._fields: dict[str, Finding] = {}

    def build(self, model: type[M], shape: Shape, claims: Any) -> Extraction[M]:
        """`claims` follows `shape`, with a list of all the claims for a field in place of its leaf."""
        data, value = self._gather(shape, claims, ()), None
        errors = [f"Page {p.number} was not read: {p.problem}" for p in self._document.pages if p.method == "unread"]
        try:
            value = model.model_validate_json(to_json(data))
        except ValidationError as error:
            errors += (f"{'.'.join(map(str, e['loc'])) or model.__name__}: {e['msg']}" for e in error.errors())
        return Extraction(value=value, fields=self._fields, errors=tuple(errors))

    def _gather(self, shape: Shape, claims: Any, path: tuple[str, ...]) -> Any:
        if isinstance(shape, list):
            items = (self._gather(shape[0], item, (*path, str(index))) for index, item in enumerate(claims))
            return [item for item in items if item is not None]
        if isinstance(shape, dict):
            data = {name: self._gather(part, claims[name], (*path, name)) for name, part in shape.items()}
            kept = {name: v for name, v in data.items() if v is not None or getattr(shape[name], "needs_null", False)}
            return kept if not path or any(value not in (None, []) for value in data.values()) else None
        self._fields[".".join(path)] = finding = self._settle(shape, claims)
        return finding.value

    def _settle(self, leaf: Leaf, claims: Sequence[Claim]) -> Finding:
        findings = [self._check(leaf, claim) for claim in claims]
        live = [finding for finding in findings if finding.status != "unsupported"]
        rivals = {folded(str(f.value)) if leaf.kind == "string" else f.value: f for f in live if f.status == "found"}
        if len(rivals) > 1:
            places = ", ".join(f"{f.value} (page {f.evidence.page})" for f in list(rivals.values())[:5] if f.evidence)
            return Finding("ambiguous", None, live[0].evidence, f"The document gives several values: {places}.")
        doubtful = [finding for finding in live if finding.status == "ambiguous"]
        return next(iter(doubtful or live or findings), Finding("missing", reason="It was not found."))

    def _check(self, leaf: Leaf, claim: Claim) -> Finding:
        page = self._document._numbered.get(claim.page)
        findings = [self._judge(leaf, claim, place) for place in (page.occurrences(claim.quote) if page else ())]
        absent = Finding("unsupported", reason=f"The quote {claim.quote[:200]!r} is not on page {claim.page}.")
        best = next((finding for finding in findings if finding.status == "found"), findings[0] if findings else absent)
        return best if best.status == "found" else replace(best, claimed=claim.value)

    def _judge(self, leaf: Leaf, claim: Claim, evidence: Evidence) -> Finding:
        proposed = {_typed(leaf, claim.value)}
        # Models too may copy a value as it is printed, whatever they were told.
        if (claim.printed or None in proposed) and (leaf.choices or leaf.kind != "string"):
            proposed = set().union(*self._readings(leaf, claim.value)) if isinstance(claim.value, str) else set()
        if leaf.kind == "string" and not leaf.choices:
            stated = [proposed] if _mentions(evidence.quote, str(claim.value)) else []
        else:
            stated = [readings for readings in self._readings(leaf, evidence._cells) if readings & proposed]
        if not stated:
            return Finding("unsupported", None, evidence, f"The page says {evidence.quote!r}, which does not give it.")
        if len(options := proposed | min(stated, key=len)) > 1:
            either = " or ".join(sorted(map(str, options)))
            hint = {"date": " Set day_first."}.get(leaf.kind, " Set decimal.") if len(stated[0]) > 1 else ""
            return Finding("ambiguous", None, evidence, f"{evidence.quote!r} could mean {either}.{hint}")
        if evidence.confidence is not None and evidence.confidence < UNSURE:
            return Finding("ambiguous", None, evidence, f"OCR is unsure of {evidence.quote!r}.")
        value = proposed.pop()
        return Finding("found", {"integer": int, "number": float}.get(leaf.kind, lambda same: same)(value), evidence)

    def _readings(self, leaf: Leaf, text: str) -> list[set[Any]]:
        if leaf.kind == "date":
            return list(find_dates(text, self._day_first))
        if leaf.kind == "boolean":
            return [{truth} for word, truth in _TRUTH.items() if _mentions(text, word)]
        if leaf.kind == "string":
            return [{choice} for choice in leaf.choices if _mentions(text, str(choice))]
        numbers = find_numbers(text, self._decimal)
        return [{n for n in readings if leaf.kind != "integer" or n == int(n)} for readings in numbers]


def _typed(leaf: Leaf, value: Any) -> Any:
    """None if it is not of the field's type."""
    with suppress(ValueError, ArithmeticError):
        if leaf.kind == "date":
            return date.fromisoformat(str(value))
        if leaf.kind == "string":
            return " ".join(str(value).split())
        if leaf.kind == "boolean":
            return value if isinstance(value, bool) else None
        return number if (number := Decimal(str(value))).is_finite() else None
    return None


def _mentions(text: str, value: str) -> bool:
    """Whether `value` stands in `text`, and not as part of a longer word, code or number."""
    value, letter = " ".join(folded(value).split()), rf"[^\W{UNSPACED}]"
    before = rf"(?<!{letter})(?<!\d[-.,/])" if re.match(letter, value) else ""
    after = rf"(?!{letter}|[-.,/]\d)" if re.match(letter, value[-1:]) else ""
    body = re.escape(value).replace(r"\ ", " ?").replace(r"\-", "-?" if not re.search(r"\d", value) else "-")
    return bool(value and re.search(before + body + after, " ".join(folded(text).split())))
