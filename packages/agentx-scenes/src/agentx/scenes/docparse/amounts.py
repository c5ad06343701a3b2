"""Trying the ways to read a document's amounts, and keeping the one that adds up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from . import labels
from .arithmetic import Sums, balance
from .entries import Entry, entries_in
from .items import Draft, Header, assemble, header_of, in_receipt, in_table
from .model import Item
from .sheet import Notation, Row, figures_in

_SUMS = ("subtotal", "total", "due", "tax", "carry")
_MAX_ENDS = 40


@dataclass(frozen=True)
class Amounts:
    lines: list[Item]
    sums: Sums
    subtotal: Entry | None
    table: range
    """The rows that hold the line items."""
    included: bool


def find_amounts(rows: Sequence[Row], decimal: Literal[".", ","] | None) -> Amounts:
    text = "\n".join(cell.plain for row in rows for cell in row.cells)
    cents = re.findall(r"(?<![\d.,])\d+(?:[.,']\d{3})*([.,])\d\d(?![.,]?\d)", text)
    marks: list[Literal[".", ","]] = [".", ","] if cents.count(".") >= cents.count(",") else [",", "."]
    if not cents and decimal:
        marks = [decimal]
    elif not cents and re.search(r"[¥円₩]|\b(?:jpy|krw)\b", text):  # these have no fractions
        marks = ["."]
    readings = [_best(rows, mark, bool(cents)) for mark in marks[: 1 if cents else 2]]
    good = [one for one in readings if not one.sums.problem] or readings
    totals = [one.sums.total.value for one in good if one.sums.total]
    if len(set(totals)) > 1:
        problem = f"The total is ambiguous: {totals[0]} or {totals[1]}. Give --decimal."
        return replace(good[0], lines=[], sums=Sums(None, problem=problem), subtotal=None)
    return good[0]


def _best(rows: Sequence[Row], mark: Literal[".", ","], cents: bool) -> Amounts:
    headers = {row.index: header for row in rows if (header := header_of(row))}
    failed = []
    for by_columns in (True, False) if headers else (False,):
        for spaced in (True, False):
            for reading in _readings(rows, Notation(mark, spaced), headers, by_columns, cents):
                if not reading.sums.problem:
                    return reading
                # Reading the same rows more loosely must not excuse a line that does not multiply.
                if reading.sums.problem.startswith("The line") and spaced is False:
                    return reading
                failed.append(reading)
    return next((reading for reading in failed if reading.lines), failed[0])


def _readings(
    rows: Sequence[Row], notation: Notation, headers: dict[int, Header], by_columns: bool, cents: bool
) -> Iterator[Amounts]:
    """One for each row at which the line items could end. Those that fail come last, the likeliest first."""
    start, header = min(headers, default=-1), []
    drafts: list[Draft] = []
    entries: list[Entry] = []
    for row in rows:
        figures = list(figures_in(row, notation))
        if not cents and figures and figures[-1].end == len(row.cells[-1].plain) and len(row.cells) > 1:
            figures[-1] = replace(figures[-1], money=not figures[-1].percent)
        header = headers.get(row.index, header)
        draft = in_table(row, figures, header) if header and by_columns else in_receipt(row, figures)
        own = list(entries_in(figures, list(headers)))
        is_sum = any(entry.certain and entry.role in _SUMS for entry in own)
        if (
            draft.quantity
            and (draft.price and draft.multiplies if is_sum else draft.amount is not None)
            and row.index > start
        ):
            own = []
        elif is_sum:
            draft.amount = None
        entries += own
        if row.index > start and row.index not in headers and not (is_sum and own):
            if any(entry.role == "discount" and entry.certain for entry in own) and draft.amount:
                draft.amount = -abs(draft.amount)
            drafts.append(draft)
    included = any(labels.TAX_INCLUDED.search(row.plain) and not re.search(r"\d[.,]\d\d", row.plain) for row in rows)
    failed = []
    for end, certain in _ends(drafts, entries, len(rows)):
        body = _body(drafts, entries, end)
        priced = {draft.row.index: draft.amount for draft in body if draft.amount is not None}
        rest = [entry for entry in entries if entry.row not in priced]
        sums = balance(list(priced.values()), rest, end, included)
        if not certain and any(
            entry.role is None and entry.row >= end for entry in rest[:-1] if sums.total and entry.row < sums.total.row
        ):
            continue
        lines = assemble(body, bool(headers))
        if not sums.problem and (wrong := next((d for d in body if not d.multiplies), None)):
            sums = replace(
                sums,
                problem=f'The line "{wrong.text}" does not add up: {wrong.quantity} x {wrong.price} is not {wrong.amount}.',
            )
        subtotal = next((entry for entry in rest if entry.role == "subtotal" and entry.row >= end), None)
        reading = Amounts(
            lines,
            sums,
            subtotal,
            range(start if headers else min(priced, default=0), max(priced, default=start) + 1),
            included,
        )
        if not sums.problem:
            yield reading
        failed.append((not sums.problem.startswith("The line"), not certain, reading))
    yield from (reading for *_, reading in sorted(failed, key=lambda one: one[:2]))


def _ends(drafts: list[Draft], entries: list[Entry], rows: int) -> Iterator[tuple[int, bool]]:
    """The rows at which the summary may begin, and whether the label there is certain."""
    priced = [draft for draft in drafts if draft.amount is not None]
    first = priced[0].row.index if priced else -1
    counted = [draft.row for draft in priced if draft.quantity and draft.price and draft.multiplies]
    last = counted[-1].index if counted else first
    labelled = [entry for entry in entries if entry.role not in (None, "carry") and entry.row > last]
    doubtful = []  # "Tax advice" is an item if the sums allow it
    for entry in labelled[-_MAX_ENDS:]:
        if entry.certain or entry.rate or labels.ENDS_IN_TAX.search(entry.label):
            yield entry.row, entry.certain and entry.role in _SUMS
        else:
            doubtful.append((entry.row, False))
        row = entry.figure.cell.row
        if entry.certain and entry.role in ("total", "due") and row.page == row.sheet[-1].page:
            break
    yield from doubtful
    yield (labelled[-1].row if labelled else rows), True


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
