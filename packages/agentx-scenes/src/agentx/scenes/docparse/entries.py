"""Amounts that have a label, such as a subtotal or a tax."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import permutations

from . import labels
from .labels import Role
from .sheet import Cell, Figure

CENT = Decimal("0.01")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True, eq=False)
class Entry:
    role: Role | None
    label: str
    figure: Figure
    cells: tuple[Cell, ...]
    certain: bool = True
    """Whether the label says nothing else, as "Total" does and "Total care shampoo" does not."""
    rate: Decimal | None = None

    @property
    def value(self) -> Decimal:
        return self.figure.value

    @property
    def row(self) -> int:
        return self.figure.cell.row.index


def entries_in(figures: Sequence[Figure], headers: Container[int]) -> Iterator[Entry]:
    """`figures` are those of one row, and `headers` the rows that head the line items."""
    rates = [abs(figure.value) for figure in figures if figure.percent]
    rate = rates[0] if rates else None
    groups: list[tuple[str, list[Cell], list[Figure]]] = []
    for figure in figures:
        if figure.money:
            label, cells = _label(figure, groups[-1][2][-1] if groups else None)
            if groups and re.search(r"\([^)]*$", groups[-1][0]) and _role(groups[-1][0]) == "total":
                # Total (incl. 1.67 VAT) 10.00
                label, cells = f"{groups[-1][0]} {label}", [*groups[-1][1], *cells]
            if groups and not _says_more(label) and not _role(label):
                groups[-1][2].append(figure)
            else:
                groups.append((label, cells, [figure]))
    for label, cells, amounts in groups:
        role = _role(label)
        entry = Entry(role, label, amounts[-1], (*cells, amounts[-1].cell), _certain(label), rate)
        above = [] if role and entry.certain else [one for figure in amounts if (one := _under(figure, headers))]
        if rate and (role == "tax" or entry.certain) and (tax := _tax_among(amounts, rate)):
            yield replace(entry, role="tax", figure=tax, cells=(*cells, tax.cell), certain=True)
        elif above and (not role or len(amounts) > 1):
            yield from above
        elif role in ("total", "subtotal") and (parts := _net_and_tax(amounts, label)):
            roles: tuple[Role, ...] = ("subtotal", "tax", "total")
            for part, figure in zip(roles, parts, strict=False):
                yield replace(entry, role=part, figure=figure, cells=(*cells, figure.cell))
        else:
            yield entry


def _label(figure: Figure, previous: Figure | None) -> tuple[str, list[Cell]]:
    """The nearest words to the left."""
    label, cells = "", []
    cell: Cell | None = figure.cell
    while cell and not (_says_more(label) or _role(label)):
        start = previous.end if previous and previous.cell is cell else 0
        label = f"{cell.plain[start : figure.start if cell is figure.cell else None]} {label}"
        cells.append(cell)
        cell = None if previous and previous.cell is cell else cell.beside(-1)
    return label.strip(" .:"), cells


def _under(figure: Figure, headers: Container[int]) -> Entry | None:
    above = figure.cell.stacked(-1)
    if not above or above.row.index in headers or _says_more(figure.cell.plain):
        return None
    if any(cell and re.search(r"\d[.,]\d\d(?![\d.]| ?%)", cell.plain) for cell in (above, above.beside(1))):
        return None
    role = _role(above.plain)
    return Entry(role, above.plain, figure, (above, figure.cell)) if role and _certain(above.plain) else None


def _tax_among(amounts: list[Figure], rate: Decimal) -> Figure | None:
    """In a row such as "19% 10.00 1.90 11.90", the figure that is that share of another."""
    for base in (100, 100 + rate):
        for whole, part in permutations(amounts[:4], 2):
            if abs(whole.value * rate / base - part.value) <= 2 * CENT:
                return part
    return None


def _net_and_tax(amounts: list[Figure], label: str) -> tuple[Figure, ...]:
    if len(amounts) == 2 and "合计" in label.replace(" ", ""):
        return tuple(amounts)
    for one, other, whole in permutations(amounts[-3:], 3):
        if one.value + other.value == whole.value and abs(one.value) > abs(other.value):
            return one, other, whole
    return ()


def _role(label: str) -> Role | None:
    label = re.sub(r"(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])|(?<=\b[a-z]) (?=[a-z]\b)", "", label)
    return next((role for role, pattern in labels.ROLES if pattern.search(label)), None)


def _says_more(label: str) -> bool:
    return bool(_LETTER.search(labels.FILLER.sub("", label)))


def _certain(label: str) -> bool:
    if labels.OWED.search(label):
        return True
    label = re.sub(r"\(.*\)", "", label)
    for _, pattern in labels.ROLES:
        label = pattern.sub(" ", label)
    return not _says_more(label)
