"""Line items, put together from the rows that they take up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations, pairwise

from .entries import CENT
from .model import Item
from .sheet import Cell, Figure, Row, cite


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
    tax: Figure | None = None
    """Tax that the row itself adds to its price."""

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
            product = (detail.quantity or Decimal()) * (detail.price or Decimal())
            owners = [one for one in (first, last) if one and one.amount and abs(one.amount - product) <= CENT]
            if owner := next((one for one in owners if one.price is None), None):
                owner.quantity, owner.price = detail.quantity, detail.price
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


def factors(figures: Sequence[Figure], amount: Decimal) -> tuple[Figure, Figure] | None:
    """A quantity and a price that give the amount."""
    for earlier, later in reversed(list(combinations(figures, 2))):
        quantity, price = (earlier, later) if later.money else (later, earlier)
        if price.money and abs(quantity.value * price.value - amount) <= CENT:
            return quantity, price
    return None


def without(cell: Cell, figures: Sequence[Figure], start: int = 0, end: int | None = None) -> str:
    letters = list(cell.text)
    for figure in figures:
        if figure.cell is cell:
            letters[figure.start : figure.end] = " " * (figure.end - figure.start)
    return " ".join(re.sub(r"\.{3,}", " ", "".join(letters[start:end])).split())
