"""Trying the ways to read a document's amounts, and keeping the one that adds up."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from . import labels
from .arithmetic import Sums, balance
from .columns import Header, header_of, in_table, with_amounts
from .entries import Entry, entries_in
from .items import Draft, assemble
from .model import Item
from .receipts import in_receipt
from .sheet import Cell, Notation, Row, figures_in

_SUMS = ("subtotal", "total", "due", "tax", "carry")
_MAX_ENDS = 40


@dataclass(frozen=True)
class Amounts:
    lines: list[Item]
    sums: Sums
    subtotal: Entry | None
    table: set[Cell]
    """The cells that hold the line items."""
    included: bool
    """Whether the document says that its prices include tax."""
    problem: str


def find_amounts(rows: Sequence[Row], decimal: Literal[".", ","] | None) -> Amounts:
    text = "\n".join(cell.plain for row in rows for cell in row.cells)
    cents = re.findall(r"(?<![\d.,])\d+(?:[.,']\d{3})*([.,])\d\d(?![.,]?\d)", text)
    marks: list[Literal[".", ","]] = [".", ","] if cents.count(".") >= cents.count(",") else [",", "."]
    if not cents and decimal:
        marks = [decimal]
    elif not cents and re.search(r"[¥円₩]|\b(?:jpy|krw)\b", text):  # these have no fractions
        marks = ["."]
    readings = [_best(rows, mark, bool(cents)) for mark in marks[: 1 if cents else 2]]
    good = [one for one in readings if not one.problem] or readings
    totals = [one.sums.total.value for one in good if one.sums.total]
    if len(set(totals)) > 1:
        problem = f"The total is ambiguous: {totals[0]} or {totals[1]}. Give --decimal."
        return replace(good[0], lines=[], sums=Sums(None), subtotal=None, problem=problem)
    return good[0]


def _best(rows: Sequence[Row], mark: Literal[".", ","], cents: bool) -> Amounts:
    headers = {row.index: header for row in rows if (header := header_of(row))}
    failed: list[Amounts] = []
    whole = {index: with_amounts(header) for index, header in headers.items()}
    for columns in [whole] * bool(headers) + [headers] * (whole != headers) + [{}]:
        for spaced in (True, False):
            drafts, entries = _sorted_out(rows, Notation(mark, spaced), headers, columns, cents)
            tried = []
            for end, certain in _ends(drafts, entries, rows):
                reading = _reading(rows, _body(drafts, entries, end), entries, end, headers)
                if not reading.problem:
                    return reading
                tried.append((not certain, reading))
            failed += [reading for _, reading in sorted(tried, key=lambda pair: pair[0])]
        # Reading the same rows more loosely must not excuse a line that does not multiply.
        if almost := next((reading for reading in failed if not reading.sums.problem), None):
            return almost
    return next((reading for reading in failed if reading.lines), failed[0])


def _sorted_out(
    rows: Sequence[Row], notation: Notation, headers: Collection[int], columns: dict[int, Header], cents: bool
) -> tuple[list[Draft], list[Entry]]:
    """The rows that could be line items, and the amounts that could be sums. Some are both."""
    start, header = min(headers, default=-1), Header()
    drafts, entries = [], []
    for row in rows:
        figures = list(figures_in(row, notation))
        if not cents and figures and figures[-1].end == len(row.cells[-1].plain) and len(row.cells) > 1:
            figures[-1] = replace(figures[-1], money=not figures[-1].percent)
        header = columns.get(row.index, header)
        draft = in_table(row, figures, header, cents) if header else in_receipt(row, figures)
        own = list(entries_in(figures, headers))
        is_sum = any(entry.certain and entry.role in _SUMS for entry in own)
        counted = row.index > start and draft.quantity and draft.amount is not None
        if counted and (not is_sum or (draft.price and draft.multiplies)):
            own, is_sum = [], False
        entries += own
        if row.index > start and row.index not in headers and not is_sum:
            if draft.amount and any(entry.role == "discount" and entry.certain for entry in own):
                draft.amount = -abs(draft.amount)
            drafts.append(draft)
    return drafts, entries


def _reading(
    rows: Sequence[Row], body: list[Draft], entries: list[Entry], end: int, headers: dict[int, Header]
) -> Amounts:
    priced = {draft.row.index: draft.amount for draft in body if draft.amount is not None}
    rest = [entry for entry in entries if entry.row not in priced]
    remarks = (text for row in rows if not re.search(r"\d[.,]\d\d(?! ?%)", text := row.plain))
    included = any(map(labels.TAX_INCLUDED.search, remarks))
    sums, lines = balance(list(priced.values()), rest, end, included), assemble(body, bool(headers))
    if not (sums.taxes or sums.problem):  # it may be printed only line by line
        taxed = [draft.tax for draft in body if draft.tax and draft.amount]
        sums = replace(sums, taxes=[Entry("tax", "", figure, (figure.cell,)) for figure in taxed])
    faults = (
        f'The line "{draft.text}" does not add up: {draft.quantity} x {draft.price} is not {draft.amount}.'
        for draft in body
        if not draft.multiplies
    )
    subtotal = next((entry for entry in rest if entry.role == "subtotal" and entry.row >= end), None)
    span = rows[min(headers or priced, default=0) : max(priced, default=-1) + 1]
    left = min((header[0][1].left for header in headers.values()), default=0)
    table = {cell for row in span for cell in row.cells if cell.box.right > left}
    return Amounts(lines, sums, subtotal, table, included, sums.problem or next(faults, ""))


def _ends(drafts: list[Draft], entries: list[Entry], rows: Sequence[Row]) -> list[tuple[int, bool]]:
    """The rows at which the summary may begin, the likeliest first, and whether the label there is certain."""
    priced = [draft for draft in drafts if draft.amount is not None]
    counted = [draft for draft in priced if draft.quantity and draft.price and draft.multiplies]
    last = max((draft.row.index for draft in (*priced[:1], *counted)), default=-1)
    ends: list[tuple[int, bool]] = []
    doubtful: list[tuple[int, bool]] = []
    for entry in (entry for entry in entries if entry.role != "carry" and entry.row > last):
        if entry.role and (entry.certain or entry.rate or labels.ENDS_IN_SUM.search(entry.label)):
            ends.append((entry.row, entry.certain and entry.role in _SUMS))
        elif not any(certain for _, certain in ends):
            # "Tax advice" is an item if the sums allow it, and then so is a coupon above it.
            doubtful, ends = [*doubtful, *ends, *[(entry.row, False)] * bool(entry.role)], []
        if entry.certain and entry.role in ("total", "due") and rows[entry.row].page == rows[-1].page:
            break
    return [*ends[-_MAX_ENDS:], *doubtful[-_MAX_ENDS:]] or [(len(rows), True)]


def _body(drafts: list[Draft], entries: list[Entry], end: int) -> list[Draft]:
    """The rows before `end`, without the totals of sections and payments."""
    roles = {entry.row: entry for entry in entries}
    summed = min((entry.row for entry in entries if entry.certain and entry.role == "subtotal"), default=end)
    body: list[Draft] = []
    section = Decimal()
    for draft in (draft for draft in drafts if draft.row.index < end):
        role = entry.role if (entry := roles.get(draft.row.index)) else None
        if role in ("subtotal", "total") and draft.amount == section:
            section = Decimal()
        elif role != "carry" and not (
            role in ("paid", "aside") and entry and (entry.row > summed or (entry.certain and role == "aside"))
        ):
            body.append(draft)
            section += draft.amount or 0
    return body
