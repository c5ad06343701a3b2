"""One document as an invoice, by rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from agentx.document import Document

from . import labels
from .amounts import find_amounts
from .currency import find_currency
from .heading import find_date, find_number
from .model import Batch, Invoice, Item
from .rereading import reread
from .sheet import Found, Row, cite, rows_in
from .supplier import find_supplier

_LINE_HEIGHTS = (36, 26)  # pixels
_MAX_REREAD = 5  # pages
NOT_FOUND = {
    "supplier": "No supplier was found.",
    "number": "No invoice number was found.",
    "date": "No date was found.",
    "currency": "No currency was found. Give --currency.",
}


class _Reading(NamedTuple):
    fields: dict[str, Found[Any]]
    lines: list[Item]
    garbled: int
    """How many words OCR could make little of."""


def by_rules(document: Document, batch: Batch) -> Invoice:
    """A scan is read again while that could mend it."""
    problems = " ".join(f"Page {number}: {problem}" for number, problem in document.problems.items())
    pages = {page.number: page.rows for page in document.pages}
    if not (rows := rows_in(pages)):
        return Invoice(reasons={"file": problems or "The file has no text."})
    readings = [_read(rows, batch)]
    scans = [page for page in document.pages if page.method == "ocr" and page.rows]
    for height in _LINE_HEIGHTS if len(scans) in range(1, _MAX_REREAD + 1) else ():
        doubts = [reason for reason in _combined(readings).reasons.values() if "--" not in reason]
        if not doubts and (len(readings) > 1 or readings[0].garbled < 3):
            break
        if again := rows_in(pages | {page.number: reread(page, height, batch.languages) for page in scans}):
            readings.append(_read(again, batch))
    credit_note = any(labels.CREDIT_NOTE.match(cell.plain) for row in rows[:15] for cell in row.cells)
    return updated(_combined(readings), {"credit_note": Found(credit_note), "file": Found(reason=problems)})


def _read(rows: Sequence[Row], batch: Batch) -> _Reading:
    amounts = find_amounts(rows, batch.decimal)
    sums, total, subtotal = amounts.sums, amounts.sums.total, amounts.subtotal
    nameless = not amounts.problem and not all(item.description for item in amounts.lines)
    fields: dict[str, Found[Any]] = {
        "supplier": find_supplier(rows, amounts.table),
        "number": find_number(rows),
        "date": find_date(rows, amounts.table, batch.day_first),
        "currency": find_currency(rows, total.cells if total else (), batch.currency and batch.currency.upper()),
        "lines": Found(reason="A line has no description." * nameless),
        "subtotal": Found(subtotal.value, cite(subtotal.cells)) if subtotal else Found(),
        "tax": Found(None if amounts.problem or amounts.included else Decimal("0.00")),
        "total": Found(total.value, cite(total.cells), amounts.problem) if total else Found(reason=amounts.problem),
    }
    if sums.taxes:
        fields["tax"] = Found(sums.tax, cite(cell for entry in sums.taxes for cell in entry.cells))
    words = (word for row in rows for cell in row.cells for word in cell.line.words)
    return _Reading(fields, amounts.lines, sum(word.confidence is not None and word.confidence < 0.4 for word in words))


def _combined(readings: Sequence[_Reading]) -> Invoice:
    """The amounts of the reading that adds up, and the other fields by vote."""
    best = min(
        readings,
        key=lambda one: (bool(one.fields["total"].reason), bool(one.fields["lines"].reason), one.garbled),
    )
    voted = {name: _vote(name, [reading.fields[name] for reading in readings]) for name in NOT_FOUND}
    return updated(Invoice(lines=best.lines), best.fields | voted)


def _vote(name: str, given: list[Found[Any]]) -> Found[Any]:
    read = [one for one in given if one.value is not None]
    counts = Counter(one.value for one in read)
    if agreed := next((one for one in read if counts[one.value] > 1), None):
        return Found(agreed.value, agreed.evidence)
    sure = [one for one in read if not one.reason]
    if len(sure) > 1:
        return Found(None, sure[0].evidence, f"OCR reads the {name} as both {sure[0].value} and {sure[1].value}.")
    return (sure or read or given)[0]


def updated(invoice: Invoice, fields: Mapping[str, Found[Any]]) -> Invoice:
    reasons, evidence = dict(invoice.reasons), dict(invoice.evidence)
    for name, found in fields.items():
        reasons[name] = found.reason or (NOT_FOUND.get(name, "") if found.value is None else "")
        if found.evidence:
            evidence[name] = found.evidence
    reasons = {name: reason for name, reason in reasons.items() if reason}
    values = {name: found.value for name, found in fields.items() if found.value is not None}
    return invoice.model_copy(update=values | {"reasons": reasons, "evidence": evidence, "valid": not reasons})
