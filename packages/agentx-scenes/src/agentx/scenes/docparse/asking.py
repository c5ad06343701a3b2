"""A model for what the rules did not find. It must quote the page, and its amounts must add up."""

import datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Field, create_model

from agentx.components import Model
from agentx.document import Document, Finding, extract_with_model

from ..outcome import Evidence
from .model import Batch, Invoice, Item
from .reading import NOT_FOUND, updated
from .sheet import Found, Notation, figures_in, rows_in


class _Line(BaseModel):
    description: str
    amount: Decimal


_FIELDS: dict[str, Any] = {
    "supplier": (str | None, Field(None, description="The business that issued the invoice, not its customer.")),
    "number": (str | None, Field(None, description="The invoice's or receipt's own number.")),
    "date": (datetime.date | None, Field(None, description="The date of issue.")),
    "lines": (list[_Line], []),
    "tax": (Decimal | None, Field(None, description="The amount of tax.")),
    "total": (Decimal | None, Field(None, description="The total, with tax.")),
}


def gaps(invoice: Invoice) -> list[str]:
    """What is missing. What is ambiguous or does not add up is for a person, since a model could only guess."""
    missing = [name for name in ("supplier", "number", "date") if invoice.reasons.get(name) == NOT_FOUND[name]]
    return missing + ["lines", "tax", "total"] * invoice.reasons.get("total", "").startswith("No ")


async def by_model(document: Document, invoice: Invoice, batch: Batch, model: Model) -> Invoice:
    wanted = gaps(invoice)
    schema = create_model("Invoice", **{name: _FIELDS[name] for name in wanted})
    result = await extract_with_model(document, schema, model, decimal=batch.decimal, day_first=batch.day_first)
    found = {name: _found(finding) for name, finding in result.fields.items() if finding.status == "found"}
    invoice = updated(invoice, {name: found[name] for name in NOT_FOUND if name in found})
    lines = [
        Item(description=text.value, amount=amount.value, evidence=amount.evidence)
        for index in range(len(result.fields))
        if (text := found.get(f"lines.{index}.description")) and (amount := found.get(f"lines.{index}.amount"))
        if text.value and amount.value is not None and amount.evidence
    ]
    total, tax = found.get("total", Found()), found.get("tax", Found(Decimal("0.00")))
    if total.value is None or not lines or sum(item.amount for item in lines) + (tax.value or 0) != total.value:
        return invoice
    # A subtotal adds up too, and so does the total when it is passed off as the only line.
    notation = Notation(batch.decimal or ".", spaced=True)
    rows = rows_in({page.number: page.rows for page in document.pages})
    printed = [abs(one.value) for row in rows for one in figures_in(row, notation) if one.money]
    repeats = len(lines) == 1 and not tax.value and printed.count(abs(total.value)) < 2
    if repeats or abs(total.value) < max(printed, default=0) or invoice.total not in (None, total.value):
        return invoice
    return updated(invoice.model_copy(update={"lines": lines}), {"tax": tax, "total": total})


def _found(finding: Finding) -> Found[Any]:
    if not (where := finding.evidence):
        return Found()
    return Found(finding.value, Evidence(source="", quote=where.quote, page=where.page, box=where.box))
