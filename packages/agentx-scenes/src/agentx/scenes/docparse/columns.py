"""Line items in a table, read by the header above them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from agentx.document import Box

from . import labels
from .items import Draft, factors, without
from .labels import Column
from .sheet import Cell, Figure, Row, overlap

Header = list[tuple[Column, Box]]


def header_of(row: Row) -> Header:
    """The columns that a row names, if it heads line items."""
    if re.search(r"\d[.,]\d\d", row.plain):
        return []
    columns: Header = []
    unknown = []
    for cell in (cell for cell in row.cells if not re.search(r"\d{3}|:.", cell.plain)):
        named = _named(cell)
        unknown += [len(columns)] * (not named and len(cell.text) > 3)
        columns += named if len(named) > 1 else [(named[0][0] if named else "other", cell.box)]
    kinds = [kind for kind, _ in columns]
    if not ({"description", "item", "quantity"} & {*kinds} and {"amount", "price"} & {*kinds}):
        return []
    kinds = [("other" if "description" in kinds else "description") if kind == "item" else kind for kind in kinds]
    if "amount" not in kinds and (kinds[-1] == "other" or "quantity" not in kinds or kinds.count("price") > 1):
        kinds[max(index for index, kind in enumerate(kinds) if kind in ("price", "other"))] = "amount"
    if "description" not in kinds and unknown:
        kinds[unknown[0]] = "description"
    header = [(kind, box) for kind, (_, box) in zip(kinds, columns, strict=True)]
    apart = columns[1][1].left - columns[0][1].right > 3 * row.box.height
    in_a_side_panel = apart and kinds[0] == "other" and (unknown[:1] == [0] or labels.TITLE.match(row.plain))
    return header[1:] if in_a_side_panel else header


def with_amounts(header: Header) -> Header:
    """A price with no amount beside it may be meant for the whole line."""
    lacking = all(kind != "amount" for kind, _ in header)
    return [("amount" if lacking and kind == "price" else kind, box) for kind, box in header]


def _named(cell: Cell) -> Header:
    """Narrow columns may run into one cell."""
    found = sorted(
        (name.start(), -name.end(), order, kind)
        for order, (kind, pattern) in enumerate(labels.COLUMNS)
        for name in pattern.finditer(cell.plain)
    )
    named: Header = []
    reached = 0
    for start, end, _, kind in found:
        goes_on = named and (
            kind in (named[-1][0], "other")
            or {kind, named[-1][0]} <= {"item", "description"}
            or re.search(r"(?:cl|kl|of|per|/|\()\W*$", cell.plain[:start])
        )
        if start >= reached and not goes_on:
            named.append((kind, cell.part(start, -end).box))
        reached = max(reached, -end)
    return named if len(cell.line.words) <= 2 * len(named) + 3 else []


def in_table(row: Row, figures: Sequence[Figure], header: Header, cents: bool) -> Draft:
    """Figures belong to the column that they stand under."""
    placed: dict[Column, list[Figure]] = {}
    draft = Draft(row, "", [])
    for cell in _inside(row, header):
        own = [figure for figure in figures if figure.cell is cell]
        if _describes(cell, header) or len(without(cell, own)) > 8 or not own:
            # Words may run up to a figure and its unit, with no gap to part them.
            own = [figure for figure in own if _at_an_edge(figure, own) and _stands_under(figure, header)]
            end = min((figure.start for figure in own if figure.start), default=len(cell.text))
            text = without(cell, own, end=end)
            astray = overlap(cell.box, _column(cell.box, header)[1]) <= 0 or len(cell.text) > 16
            if (astray or _describes(cell, header)) and re.search(r"\w", text):
                draft.text, draft.cells = f"{draft.text} {text}".strip(), [*draft.cells, cell]
        for figure in own:
            kind = _column(figure.line.box, [column for column in header if column[0] != "description"])[0]
            mended = _with_cents(figure) if cents and kind in ("price", "amount") else figure
            placed.setdefault("tax" if figure.percent else kind, []).append(mended)
    _fill(draft, placed, [kind for kind, _ in header])
    return draft


def _fill(draft: Draft, placed: dict[Column, list[Figure]], kinds: list[Column]) -> None:
    quantity, price = (placed[kind][0] if kind in placed else None for kind in ("quantity", "price"))
    amounts = placed.get("amount", [])
    if price and "amount" not in kinds:
        amounts = [replace(price, value=price.value * (quantity.value if quantity else 1))]
    if amounts and not (quantity and price):  # a column's name may be unknown or misread
        spare = [one for own in placed.values() for one in own if one is not amounts[-1] and not one.percent]
        quantity, price = factors(spare, amounts[-1].value) or (quantity, price)
    draft.quantity, draft.price = quantity.value if quantity else None, price.value if price else None
    draft.others = [*placed.get("discount", []), *placed.get("tax", [])]
    added = amounts[-1].value - quantity.value * price.value if amounts and quantity and price else None
    draft.tax = next((one for one in placed.get("tax", []) if one.money and one.value == added), None)
    for amount in amounts:
        draft.amount = amount.value
        if price and draft.multiplies:
            break
    if not (price and price.value and price.line.confidence is not None):
        return
    # OCR drops and mistakes figures, lone digits most of all. The sums will show whether a restored amount is right.
    if draft.amount and draft.amount % price.value == 0:
        count = Decimal(int(draft.amount / price.value))
        if not quantity or (
            not draft.multiplies and ((quantity.line.confidence or 0) < 0.9 or quantity.value == -count)
        ):
            draft.quantity = count
    misread = amounts and not draft.multiplies and (amounts[-1].line.confidence or 0) < 0.7
    if draft.text and quantity and price.money and (misread or not amounts):
        draft.amount = round(quantity.value * price.value, 2)


def _inside(row: Row, header: Header) -> list[Cell]:
    """What stands to the left of the header is a side panel, or a short description under a centred heading."""
    inside = [cell for cell in row.cells if cell.box.right > header[0][1].left - cell.box.height]
    centred = inside and header[0][0] == "description" and not any(_describes(cell, header) for cell in inside)
    return row.cells[-len(inside) - 1 :] if centred else inside


def _describes(cell: Cell, header: Header) -> bool:
    return any(kind == "description" and overlap(cell.box, box) > 0 for kind, box in header)


def _with_cents(figure: Figure) -> Figure:
    """OCR loses decimal marks. The sums will show whether it did here."""
    lost = figure.line.confidence is not None and re.fullmatch(r"\D*\d{3,}\D*", figure.line.text)
    return replace(figure, value=figure.value.scaleb(-2)) if lost else figure


def _column(box: Box, header: Header) -> tuple[Column, Box]:
    return max(header, key=lambda column: overlap(box, column[1]))


def _stands_under(figure: Figure, header: Header) -> bool:
    (kind, box), following = _column(figure.line.box, header), figure.cell.beside(1)
    if kind == "description" or (following and overlap(following.box, box) > 0):
        return False
    return overlap(figure.line.box, box) > 0 and (figure.money or kind not in ("price", "amount"))


def _at_an_edge(figure: Figure, own: list[Figure]) -> bool:
    return figure.start == 0 or bool(re.fullmatch(r"\S{0,6}", without(figure.cell, own, figure.end)))
