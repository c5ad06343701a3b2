"""One document as an invoice, by rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from statistics import median
from typing import Any

from agentx.document import Box, Document, Line, Page, read

from . import labels
from .amounts import find_amounts
from .currency import find_currency
from .heading import find_date, find_number
from .model import Batch, Invoice
from .sheet import Found, Row, cite, rows_in
from .supplier import find_supplier

_LINE_HEIGHTS = (36, 24)  # pixels
_MAX_REREAD = 5  # pages
_MAX_SIDE = 4500
NOT_FOUND = {
    "supplier": "No supplier was found.",
    "number": "No invoice number was found.",
    "date": "No date was found.",
    "currency": "No currency was found. Give --currency.",
}


def by_rules(document: Document, batch: Batch) -> Invoice:
    """A scan that does not come out valid is read again at other sizes, since OCR then makes other mistakes."""
    problems = " ".join(f"Page {number}: {problem}" for number, problem in document.problems.items())
    best = _invoice(rows_in({page.number: page.rows for page in document.pages}), batch, problems)
    scans = [page for page in document.pages if page.method == "ocr" and page.rows]
    for height in _LINE_HEIGHTS if 0 < len(scans) <= _MAX_REREAD else ():
        if not _faults(best)[1]:
            break
        pages = {page.number: _reread(page, height, batch) if page in scans else page.rows for page in document.pages}
        best = min(best, _invoice(rows_in(pages), batch, problems), key=_faults)
    return best


def _faults(invoice: Invoice) -> tuple[bool, int]:
    mendable = [name for name, reason in invoice.reasons.items() if name != "file" and "ambiguous" not in reason]
    return "total" in mendable, len(mendable)


def _reread(page: Page, height: int, batch: Batch) -> Sequence[Line]:
    side = max(page.width, page.height)
    pixels = min(_MAX_SIDE, round(side * height / median(row.box.height for row in page.rows)))
    again = read(page.image(pixels), languages=batch.languages).pages[0]
    scale = side / (max(again.width, again.height) or 1)
    return [
        Line(tuple(replace(word, box=Box(*(scale * edge for edge in word.box))) for word in row.words))
        for row in again.rows
    ]


def _invoice(rows: Sequence[Row], batch: Batch, problems: str) -> Invoice:
    if not rows:
        return Invoice(reasons={"file": problems or "The file has no text."})
    amounts = find_amounts(rows, batch.decimal)
    sums, total, subtotal = amounts.sums, amounts.sums.total, amounts.subtotal
    fields: dict[str, Found[Any]] = {
        "supplier": find_supplier(rows, amounts.table),
        "number": find_number(rows),
        "date": find_date(rows, amounts.table, batch.day_first),
        "currency": find_currency(rows, total.cells if total else (), batch.currency and batch.currency.upper()),
        "subtotal": Found(subtotal.value, cite(subtotal.cells)) if subtotal else Found(),
        "tax": Found(None if amounts.problem or amounts.included else Decimal("0.00")),
        "total": Found(total and total.value, total and cite(total.cells), amounts.problem),
        "file": Found(reason=problems),
    }
    if sums.taxes:
        fields["tax"] = Found(sums.tax, cite(cell for entry in sums.taxes for cell in entry.cells))
    credit_note = any(labels.CREDIT_NOTE.match(cell.plain) for row in rows[:15] for cell in row.cells)
    return updated(Invoice(lines=amounts.lines, credit_note=credit_note), fields)


def updated(invoice: Invoice, fields: Mapping[str, Found[Any]]) -> Invoice:
    reasons, evidence = dict(invoice.reasons), dict(invoice.evidence)
    for name, found in fields.items():
        reasons[name] = found.reason or (NOT_FOUND.get(name, "") if found.value is None else "")
        if found.evidence:
            evidence[name] = found.evidence
    reasons = {name: reason for name, reason in reasons.items() if reason}
    values = {name: found.value for name, found in fields.items() if found.value is not None}
    return invoice.model_copy(update=values | {"reasons": reasons, "evidence": evidence, "valid": not reasons})
