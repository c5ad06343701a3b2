"""One document as an invoice, by rules."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from agentx.document import Document

from . import labels
from .amounts import find_amounts
from .currency import find_currency
from .heading import find_date, find_number
from .model import Batch, Invoice
from .sheet import Found, cite, rows_in
from .supplier import find_supplier

NOT_FOUND = {
    "supplier": "No supplier was found.",
    "number": "No invoice number was found.",
    "date": "No date was found.",
    "currency": "No currency was found. Give --currency.",
}


def by_rules(document: Document, batch: Batch) -> Invoice:
    problems = " ".join(f"Page {number}: {problem}" for number, problem in document.problems.items())
    if not (rows := rows_in(document)):
        return Invoice(reasons={"file": problems or "The file has no text."})
    amounts = find_amounts(rows, batch.decimal)
    sums, total, subtotal = amounts.sums, amounts.sums.total, amounts.subtotal
    fields: dict[str, Found[Any]] = {
        "supplier": find_supplier(rows, amounts.table),
        "number": find_number(rows),
        "date": find_date(rows, amounts.table, batch.day_first),
        "currency": find_currency(rows, total.cells if total else (), batch.currency and batch.currency.upper()),
        "subtotal": Found(subtotal.value, cite(subtotal.cells)) if subtotal else Found(),
        "tax": Found(None if sums.problem or amounts.included else Decimal("0.00")),
        "total": Found(total and total.value, total and cite(total.cells), sums.problem),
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
