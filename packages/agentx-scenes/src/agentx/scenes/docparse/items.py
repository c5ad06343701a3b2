"""Line items: a table under its header, or the looser rows of a till receipt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise, permutations

from agentx.document import Box

from . import labels
from .entries import CENT
from .labels import Column
from .model import Item
from .sheet import Cell, Figure, Row, cite, overlap

Header = list[tuple[Column, Box]]
_UNIT = r"(?:x|×|@|\*|a|at|ea|each|pcs?|stk|st|h|hrs?|hours?|days?|kg|g|lbs?|l|m|units?)"
_GLUE = re.compile(rf"(?:\W|{_UNIT}(?![a-z])|{labels.MONEY_SIGN})*")
_TIMES = re.compile(rf" ?(?:{_UNIT} ?)?[x×@*](?![a-z])")


@dataclass(eq=False)
class Draft:
    """A row that may be a line item, or the rest of one."""

    row: Row
    text: str
    cells: list[Cell]
    amount: Decimal | None = None
    quantity: Decimal | None = None
    price: Decimal | None = None
    others: list[Figure] = field(default_factory=list)

    @property
    def multiplies(self) -> bool:
        """Whether quantity times price, with any discount and tax in the row, gives the amount."""
        if self.quantity is None or self.price is None or self.amount is None:
            return True
        reached = {abs(self.quantity * self.price)}
        for other in self.others[:3]:
            size = abs(other.value)
            reached |= {
                so_far + way * step
                for so_far in reached
                for way in (1, -1)
                for step in (so_far * size / 100, *[size] * (not other.percent))
            }
        # The price may have been rounded for print.
        slack = CENT if self.quantity % 1 == 0 and abs(self.quantity) < 20 else CENT + abs(self.quantity) * CENT / 2
        return any(abs(value - abs(self.amount)) <= slack for value in reached)


def header_of(row: Row) -> Header:
    """The columns that a row names, if it heads line items."""
    if re.search(r"\d[.,]\d\d|\d{3}", row.plain):
        return []
    columns: Header = []
    for cell in row.cells:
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
        columns += own if len(own) > 1 else [(own[0][0] if own else "other", cell.box)]
    kinds = {kind for kind, _ in columns}
    if not (kinds & {"description", "item", "quantity"} and kinds & {"amount", "price"}):
        return []
    renamed: dict[Column, Column] = {"item": "other" if "description" in kinds else "description"}
    columns = [(renamed.get(kind, kind), box) for kind, box in columns]
    if "amount" not in kinds and (
        columns[-1][0] == "other" or "quantity" not in kinds or sum(k == "price" for k, _ in columns) > 1
    ):
        last = max(index for index, (kind, _) in enumerate(columns) if kind in ("price", "other"))
        columns[last] = ("amount", columns[last][1])
    return columns


def in_table(row: Row, figures: Sequence[Figure], header: Header) -> Draft:
    """Figures belong to the column that they stand under."""
    placed: dict[Column, list[Figure]] = {}
    texts, cells = [], []
    for cell in row.cells:
        own = [figure for figure in figures if figure.cell is cell]
        kind, box = _column(cell.box, header)
        in_description = any(name == "description" and overlap(cell.box, over) > 0 for name, over in header)
        if in_description or len(_without(cell, own)) > 8 or not own:
            # Words may run up to a figure, with no gap to part them.
            own = [figure for figure in own if _at_an_edge(figure, own) and _stands_under(figure, header)]
            if in_description or overlap(cell.box, box) <= 0 or len(cell.text) > 16:
                texts.append(_without(cell, own))
                cells.append(cell)
        for figure in own:
            kind = _column(figure.line.box, [column for column in header if column[0] != "description"])[0]
            placed.setdefault("tax" if figure.percent else kind, []).append(figure)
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
    if draft.amount and draft.price and row.cells[0].line.confidence and any(kind == "quantity" for kind, _ in header):
        # OCR drops and mistakes lone digits.
        unsure = not quantity or (not draft.multiplies and (quantity.line.confidence or 0) < 0.9)
        if unsure and draft.amount % draft.price == 0:
            draft.quantity = Decimal(int(draft.amount / draft.price))
    return draft


def in_receipt(row: Row, figures: Sequence[Figure]) -> Draft:
    """With no columns to go by, the last amount counts, and the quantity and price are what multiplies to it."""
    money = [figure for figure in figures if figure.money]
    plain = [figure for figure in figures if not figure.percent]
    draft, used = Draft(row, "", row.cells), money[-1:]
    counted = next((one for one in plain if _TIMES.match(one.cell.plain, one.end) and one not in used), None)
    if (
        counted
        and len(plain) == 2
        and money
        and "@" in row.plain + "@" * _is_bare(row, plain)
        and money[-1].cell is counted.cell
    ):
        draft.quantity, draft.price, used = counted.value, money[-1].value, plain
    elif money:
        draft.amount = money[-1].value
        for quantity, price in permutations([one for one in plain[-6:] if one not in used][::-1], 2):
            if (
                price.money >= quantity.money
                and price.money
                and abs(quantity.value * price.value - draft.amount) <= CENT
            ):
                if quantity.money and plain.index(quantity) > plain.index(price):
                    continue
                draft.quantity, draft.price, used = quantity.value, price.value, [quantity, price, *used]
                break
        else:
            counts = [one for one in plain if one not in money and 0 < one.value < 1000 and _counts(one, row)]
            if counted and len(money) > 1 and counted is not money[-2]:
                draft.quantity, draft.price, used = counted.value, money[-2].value, [counted, *money[-2:]]
            elif counts:
                draft.quantity, used = counts[-1].value, [counts[-1], *used]
        draft.others = [one for one in figures if one.percent and one.cell.plain[one.start : one.end] == one.cell.plain]
    # What follows the amount is a tax code.
    end = row.cells.index(money[-1].cell) if money else len(row.cells)
    texts = [
        _without(cell, [*used, *draft.others])
        for index, cell in enumerate(row.cells)
        if index < end or len(_without(cell, used)) > 2
    ]
    text = " ".join(text for text in texts if not _GLUE.fullmatch(text.lower()))
    draft.text = re.sub(r"^[x×*] |(?: [x×@*])+$", "", text, flags=re.IGNORECASE) if draft.quantity else text
    return draft


def assemble(drafts: Sequence[Draft], headed: bool) -> list[Item]:
    """Join each amount with the rows that go on with its description, or give its quantity."""
    anchors = [index for index, draft in enumerate(drafts) if draft.amount is not None]
    parts = {index: [drafts[index]] for index in anchors}
    leading = False
    for above, below in pairwise([-1, *anchors, len(drafts)]):
        between = list(drafts[above + 1 : below])
        first, last = (drafts[index] if index in parts else None for index in (above, below))
        down = _run(last, between[::-1]) if last and (headed or first or not last.text) else []
        up = _run(first, between) if first else []
        if last and not first:
            down, leading = down if headed else down[:1], bool(down and last.text)
        elif first and last and between and len(up) == len(down) == len(between):
            steps = [b.row.box.middle[1] - a.row.box.middle[1] for a, b in pairwise([first, *between, last])]
            split = steps.index(max(steps)) if max(steps) > 1.15 * min(steps) else 0 if leading else len(between)
            split = min(split, len(between) - (not last.text))
            up, down = between[:split], between[split:][::-1]
        elif last and not last.text:
            up = [draft for draft in up if draft not in down[:1]]
        for detail in between:
            for owner in (first, last):
                if owner and owner.price is None and detail.quantity and detail.price and owner.amount is not None:
                    if abs(detail.quantity * detail.price - owner.amount) <= CENT:
                        owner.quantity, owner.price = detail.quantity, detail.price
                        break
        if first:
            parts[above] += up
        if last:
            parts[below][:0] = [draft for draft in down[::-1] if draft not in up]
    return [_item(drafts[index], parts[index]) for index in anchors]


def _item(draft: Draft, parts: list[Draft]) -> Item:
    return Item(
        description=" ".join(part.text for part in parts if part.text),
        quantity=draft.quantity,
        unit_price=draft.price,
        amount=draft.amount or Decimal("0.00"),
        evidence=cite([*draft.row.cells, *(cell for part in parts for cell in part.cells)]),
    )


def _run(anchor: Draft, others: list[Draft]) -> list[Draft]:
    """Those of `others` that follow on from `anchor` without a gap."""
    run = [anchor]
    for draft in others:
        one, other = run[-1].row, draft.row
        step, height = abs(one.box.middle[1] - other.box.middle[1]), max(one.box.height, other.box.height)
        if one.page != other.page or abs(one.index - other.index) > 1 or step > (1.7 if anchor.text else 2.5) * height:
            break
        run.append(draft)
    return run[1:]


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
    rest = _without(figure.cell, own, figure.end)
    return figure.start == 0 or len(rest) < 3


def _counts(figure: Figure, row: Row) -> bool:
    """Whether a number is a quantity, as in "2 Tea", "Tea x2" or a cell of its own."""
    before, after = figure.cell.plain[: figure.start], figure.cell.plain[figure.end :]
    opens = not before and (figure.cell is row.cells[0] or _GLUE.fullmatch(after)) and re.match(r"$| |[x×]\b", after)
    return bool(opens or (re.search(r"(?:^| )(?:[x×]|qty:?) ?$", before) and not after[:1].isalpha()))


def _is_bare(row: Row, figures: list[Figure]) -> bool:
    return all(_GLUE.fullmatch(_without(cell, figures).lower()) for cell in row.cells)


def _without(cell: Cell, figures: Sequence[Figure], start: int = 0) -> str:
    letters = list(cell.text)
    for figure in figures:
        if figure.cell is cell:
            letters[figure.start : figure.end] = " " * (figure.end - figure.start)
    return " ".join(re.sub(r"\.{3,}", " ", "".join(letters[start:])).split())
