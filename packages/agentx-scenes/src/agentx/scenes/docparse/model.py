"""What a batch takes and gives."""

import csv
import datetime
import io
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from ..outcome import Evidence

_COLUMNS = ("file", "supplier", "number", "date", "currency")
_ITEM_COLUMNS = ("description", "quantity", "unit_price", "amount")


class Batch(BaseModel):
    """The options settle only what a document leaves open."""

    path: str = Field(description="A folder of PDF, PNG, JPEG or TIFF files, or one such file.")
    day_first: bool | None = Field(None, description="Whether 03/04/2025 is in April, if the document does not show.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if the document does not show.")
    currency: str | None = Field(
        None, pattern="^[A-Za-z]{3}$", description="The ISO code for a shared sign such as $, or for no sign."
    )
    languages: str | None = Field(None, description="Tesseract's languages for scans, such as eng+deu.")


class Item(BaseModel):
    """One line of an invoice."""

    description: str
    quantity: Decimal | None = None
    unit_price: Decimal | None = None
    amount: Decimal
    evidence: Evidence


class Invoice(BaseModel):
    """One file. It is `valid` if every field was read and the amounts add up; otherwise `reasons` says why not."""

    file: str = ""
    supplier: str | None = None
    number: str | None = None
    date: datetime.date | None = None
    currency: str | None = None
    lines: list[Item] = []
    subtotal: Decimal | None = None
    tax: Decimal | None = None
    total: Decimal | None = None
    credit_note: bool = False
    valid: bool = False
    reasons: dict[str, str] = {}
    """By field, or under "file"."""
    evidence: dict[str, Evidence] = {}
    """By field."""

    def cited(self) -> list[Evidence]:
        return [*self.evidence.values(), *(item.evidence for item in self.lines)]


class Review(BaseModel):
    """A file that a person should look at."""

    file: str
    reasons: list[str]


class Ledger(BaseModel):
    """A row for every file, valid or not. As text, it is CSV."""

    invoices: list[Invoice]
    review: list[Review]

    def __str__(self) -> str:
        return self.to_csv().removesuffix("\n")

    def to_csv(self) -> str:
        """One row for each file."""
        names = (*_COLUMNS, "lines", "subtotal", "tax", "total", "credit_note", "valid", "review", "pages")
        return _csv(names, (vars(invoice) | _summary(invoice) for invoice in self.invoices))

    def lines_csv(self) -> str:
        """One row for each line item."""
        rows = (vars(one) | vars(item) | {"page": item.evidence.page} for one in self.invoices for item in one.lines)
        return _csv((*_COLUMNS, *_ITEM_COLUMNS, "valid", "page"), rows)


class LineLedger(Ledger):
    """A ledger whose text has a row for each line item."""

    def __str__(self) -> str:
        return self.lines_csv().removesuffix("\n")


def _summary(invoice: Invoice) -> dict[str, object]:
    pages = " ".join(f"{name}:{found.page}" for name, found in invoice.evidence.items())
    return {"lines": len(invoice.lines), "review": " ".join(invoice.reasons.values()), "pages": pages}


def _csv(names: tuple[str, ...], rows: Iterable[dict[str, object]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([names, *([_cell(row[name]) for name in names] for row in rows)])
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        value = " ".join(value.split())
        # A spreadsheet would run it.
        return f"'{value}" if value.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else value
    return value
