"""Line items in a table, read by the header above them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from agentx.document import Box

from . import labels
from .items import Draft, factors, without
from .labels import Column
from .sheet import Figure, Row, overlap

Header = list[tuple[Column, Box]]


def header_of(row: Row) -> Header:
    """The columns that a row names, if it heads line items."""
    if re.search(r"\d[.,]\d\d", row.plain):
        return []
    columns: Header = []
    unknown = []
    for cell in (cell for cell in row.cells if not re.search(r"\d{3}|:.", cell.plain)):
        found = sorted(
            (named.start(), -named.end(), order, kind)
            for order, (kind, pattern) in enumerate(labels.COLUMNS)
            for named in pattern.finditer(cell.plain)
        )
        own: Header = []
        reached = 0
        for start, end, _, kind in found:
            follows = own and (kind in (own[-1][0], "other") or {kind, own[-1][0]} <= {"item", "description"})
            if (
                start >= reached
                and not follows
                and not re.search(r"(?:cl|kl|of|per|/|\()\W*$", cell.plain[:start] if own else "")
            ):
                own.append((kind, cell.part(start, -end).box))
            reached = max(reached, -end)
        if len(cell.line.words) > 2 * len(own) + 3:
            own = []
        unknown += [len(columns)] * (not own and len(cell.text) > 3)
        columns += own if len(own) > 1 else [(own[0][0] if own else "other", cell.box)]
    kinds = {kind for kind, _ in columns}
    if not (kinds & {"description", "item", "quantity"} and kinds & {"amount", "price"}):
        return []
    if not kinds & {"description", "item"} and unknown:
        columns[unknown[0]] = ("description", columns[unknown[0]][1])
    elif unknown[:1] == [0] and columns[1][1].left - columns[0][1].right > 3 * row.box.height:
        del columns[0]  # it belongs to a side panel
    renamed: dict[Column, Column] = {"item": "other" if "description" in kinds else "description"}
    columns = [(renamed.get(kind, kind), box) for kind, box in columns]
    if "amount" not in kinds and (
        columns[-1][0] == "other" or "quantity" not in kinds or sum(k == "price" for k, _ in columns) > 1
    ):
        last = max(index for index, (kind, _) in enumerate(columns) if kind in ("price", "other"))
        columns[last] = ("amount", columns[last][1])
    return columns


def in_table(row: Row, figures: Sequence[Figure], header: Header, cents: bool) -> Draft:
    """Figures belong to the column that they stand under."""
    placed: dict[Column, list[Figure]] = {}
    texts, cells = [], []
    inside = [cell for cell in row.cells if cell.box.right > header[0][1].left - cell.box.height]
    # What stands to the left is a side panel, or a short description under a centred heading.
    described = any(kind == "description" and overlap(cell.box, box) > 0 for kind, box in header for cell in inside)
    centred = inside and header[0][0] == "description" and not described
    for cell in row.cells[-len(inside) - 1 :] if centred else inside:
        own = [figure for figure in figures if figure.cell is cell]
        kind, box = _column(cell.box, header)
        in_description = any(name == "description" and overlap(cell.box, over) > 0 for name, over in header)
        if in_description or len(without(cell, own)) > 8 or not own:
            # Words may run up to a figure, with no gap to part them.
            own = [figure for figure in own if _at_an_edge(figure, own) and _stands_under(figure, header)]
            if in_description or overlap(cell.box, box) <= 0 or len(cell.text) > 16:
                texts.append(without(cell, own))
                cells.append(cell)
        for figure in own:
            kind = _column(figure.line.box, [column for column in header if column[0] != "description"])[0]
            placed.setdefault("tax" if figure.percent else kind, []).append(figure)
    for kind in ("price", "amount") if cents else ():
        placed[kind] = list(map(_with_cents, placed.get(kind, [])))
    placed = {kind: own for kind, own in placed.items() if own}
    draft = Draft(row, " ".join(text for text in texts if re.search(r"\w", text)), cells)
    quantity, price = (placed[kind][0] if kind in placed else None for kind in ("quantity", "price"))
    draft.quantity, draft.price = quantity and quantity.value, price and price.value
    draft.others = [*placed.get("discount", []), *placed.get("tax", [])]
    for amount in placed.get("amount", []):
        draft.amount = amount.value
        if draft.price is not None and draft.multiplies:
            break
    if draft.amount is None and price and all(kind != "amount" for kind, _ in header):
        draft.amount, draft.price = draft.price, None
    if draft.amount and not (quantity and price):  # a column's name may be unknown or misread
        spare = [one for kind in ("quantity", "price", "other", "amount") for one in placed.get(kind, [])]
        if pair := factors([one for one in spare if one is not placed.get("amount", [price])[-1]], draft.amount):
            quantity, price = pair
            draft.quantity, draft.price = quantity.value, price.value
    if draft.amount and draft.price and row.cells[0].line.confidence and any(kind == "quantity" for kind, _ in header):
        # OCR drops and mistakes lone digits.
        unsure = not quantity or (not draft.multiplies and (quantity.line.confidence or 0) < 0.9)
        unsure = unsure or draft.quantity == -draft.amount / draft.price > 0
        if unsure and draft.amount % draft.price == 0:
            draft.quantity = Decimal(int(draft.amount / draft.price))
    return draft


def _with_cents(figure: Figure) -> Figure:
    """OCR loses decimal marks. The sums will show whether it did here."""
    lost = figure.line.confidence is not None and re.fullmatch(r"\D*\d{3,}\D*", figure.line.text)
    return replace(figure, value=figure.value.scaleb(-2)) if lost else figure


def _column(box: Box, header: Header) -> tuple[Column, Box]:
    return max(header, key=lambda column: overlap(box, column[1]))


def _stands_under(figure: Figure, header: Header) -> bool:
    kind, box = _column(figure.line.box, header)
    return (
        kind != "description"
        and overlap(figure.line.box, box) > 0
        and (figure.money or kind not in ("price", "amount"))
    )


def _at_an_edge(figure: Figure, own: list[Figure]) -> bool:
    rest = without(figure.cell, own, figure.end)
    return figure.start == 0 or len(rest) < 3
