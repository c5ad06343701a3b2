"""A document as rows of cells, with the figures in them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from itertools import accumulate
from typing import Generic, Literal, NamedTuple, TypeVar

from agentx.document import Box, Line, find_numbers

from ..outcome import Evidence
from .labels import MONEY_SIGN

T = TypeVar("T")
_TYPED = str.maketrans("‘’´`‐‑‒–—−", "''''------")
_DIGITS = r"\d{1,3}(?:[GROUP]\d{3})+(?: ?[.,]\d+| ?[.,] \d\d)?|\d+(?: [.,] ?|[.,] )\d\d(?![\d.,]| ?%)|\d+(?:[.,]\d+)*"
_FIGURE = (
    rf"(?P<before>(?:\(|(?<![\w-])-|(?<=\s)- (?=\D)|^- (?=\S*\d[.,]\d\d\b))?(?:(?<![a-z])(?P<sign>{MONEY_SIGN}) ?-?)?)"
    rf"(?<![\d/#])(?<!\d[.,:-])(?P<digits>{_DIGITS})(?![.,:/-]?\d)(?P<no_cents>[.,]--?)?"
    rf"(?P<after> ?%|(?: ?(?P<suffix>{MONEY_SIGN})(?! ?\d))?(?:\)|-(?!\w)| ?cr\b)?)"
)
_FIGURES = {spaced: re.compile(_FIGURE.replace("GROUP", ".,' " if spaced else ".,'")) for spaced in (True, False)}


class Notation(NamedTuple):
    """How to read 1.234, and whether 2 100.00 is one number."""

    decimal: Literal[".", ","]
    spaced: bool


@dataclass(frozen=True)
class Found(Generic[T]):
    """A field's value and where it stands, or the reason to doubt it."""

    value: T | None = None
    evidence: Evidence | None = None
    reason: str = ""


@dataclass(eq=False)
class Cell:
    """`plain` is `text` in lower case and without accents, letter for letter."""

    line: Line
    row: "Row"

    def __post_init__(self) -> None:
        self._words = [unicodedata.normalize("NFKC", word.text).translate(_TYPED) for word in self.line.words]
        self.text = " ".join(self._words)
        self.plain = "".join(map(_plain, self.text))
        self.box = self.line.box

    def spans(self) -> list[tuple[int, int]]:
        ends = accumulate(len(word) + 1 for word in self._words)
        return [(end - len(word) - 1, end - 1) for word, end in zip(self._words, ends, strict=True)]

    def part(self, start: int, end: int) -> Line:
        """The words that a stretch of `text` touches."""
        spans = zip(self.line.words, self.spans(), strict=True)
        return Line(tuple(word for word, (left, right) in spans if left < end and start < right))

    def beside(self, step: int) -> "Cell | None":
        index = self.row.cells.index(self) + step
        return self.row.cells[index] if 0 <= index < len(self.row.cells) else None

    def stacked(self, step: int) -> "Cell | None":
        """The cell right below (1) or above (-1)."""
        rows = self.row.sheet
        for index in range(self.row.index + step, self.row.index + 4 * step, step):
            if not 0 <= index < len(rows) or rows[index].page != self.row.page:
                break
            cell = max(rows[index].cells, key=lambda other: overlap(self.box, other.box))
            gap = max(cell.box.top - self.box.bottom, self.box.top - cell.box.bottom)
            if overlap(self.box, cell.box) > 0:
                return cell if gap < 2.2 * max(self.box.height, cell.box.height) else None
        return None


@dataclass(eq=False)
class Row:
    page: int
    index: int
    box: Box
    sheet: list["Row"] = field(repr=False)
    cells: list[Cell] = field(default_factory=list)

    @property
    def plain(self) -> str:
        return " ".join(cell.plain for cell in self.cells)


@dataclass(frozen=True, eq=False)
class Figure:
    cell: Cell
    start: int
    end: int
    value: Decimal
    percent: bool
    money: bool
    """Whether it has cents or a currency."""
    line: Line


def rows_in(pages: Mapping[int, Sequence[Line]]) -> list[Row]:
    rows: list[Row] = []
    for number, lines in pages.items():
        for line in lines:
            # Dots that lead to a value, rules made of dashes and specks on a scan are gaps.
            if words := tuple(word for word in line.words if not re.fullmatch(r"[._=*~-]{2,}|[_~'‘’\"“”]", word.text)):
                row = Row(number, len(rows), Line(words).box, rows)
                row.cells += [Cell(cell, row) for cell in _cells(Line(words))]
                rows.append(row)
    return rows


def _cells(line: Line) -> list[Line]:
    """In a till's fixed-width type, one space can be wider than the line is high."""
    cells: list[Line] = []
    for cell in line.cells:
        words = (*cells[-1].words, *cell.words) if cells else ()
        letter = sum(word.box.width for word in words) / (sum(len(word.text) for word in words) or 1)
        in_a_number = cells and re.search(r"\d ?(?:[.,]\t|\t[.,] ?)\d\d", f"{cells[-1].text}\t{cell.text}")
        if (
            cells
            and cell.box.left - cells[-1].box.right < (3 if in_a_number else 1.85) * letter
            and cell.text.isascii()
        ):
            cells[-1] = Line(words)
        else:
            cells.append(cell)
    return cells


def figures_in(row: Row, notation: Notation) -> Iterator[Figure]:
    for cell in row.cells:
        for found in _FIGURES[notation.spaced].finditer(cell.plain):
            digits, before, after = found["digits"].replace(" ", ""), found["before"], found["after"]
            cents = re.fullmatch(r"(\d+|\d{1,3}(?:[.,']\d{2,3})*[.,']\d{3})[.,](\d\d)", digits)
            # OCR confuses the two marks, but what stands before the last two digits is the decimal one.
            readings = find_numbers(re.sub(r"\D", "", cents[1]) + f".{cents[2]}" if cents else digits, notation.decimal)
            in_a_word = re.search(r"(?<![a-z])x$|[^a-z-]$|^$", cell.plain[: found.start()]) is None
            if len(readings) != 1 or (in_a_word and not cents):
                continue
            bracketed = before.startswith("(") and after.endswith(")")
            negative = after != "%" and ("-" in before or bracketed or after.endswith(("-", "cr")))
            value, percent = min(readings[0]), after.endswith("%")
            money = not percent and bool(cents or found["no_cents"] or found["sign"] or found["suffix"])
            yield Figure(cell, *found.span(), -value if negative else value, percent, money, cell.part(*found.span()))


def overlap(one: Box, other: Box) -> float:
    """How much of their widths two boxes share. It is negative if they are apart."""
    return min(one.right, other.right) - max(one.left, other.left)


def cite(cells: Iterable[Cell]) -> Evidence:
    """The cells that are on the page of the first."""
    ordered = sorted(set(cells), key=lambda cell: (cell.row.index, cell.box.left))
    shown = [cell for cell in ordered if cell.row.page == ordered[0].row.page]
    quote, box = " ".join(cell.line.text for cell in shown), Box.around(cell.box for cell in shown)
    return Evidence(source="", quote=quote, page=shown[0].row.page, box=box.rounded())


@cache
def _plain(letter: str) -> str:
    return "," if letter == ";" else unicodedata.normalize("NFD", letter)[0].lower()
