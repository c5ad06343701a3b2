"""Who issued the invoice, as against who gets it."""

import re
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from agentx.document import find_dates

from . import labels
from .heading import doubt
from .sheet import Cell, Found, Row, cite

_SEPARATOR = re.compile(r" [|·•*«»+-] |[·•|]|, (?!(?i:inc|llc|ltd|llp|s\.?[alr])\b)")
_AFTER_NAME = re.compile(r"(?:(?<= ltd| llc| inc| plc)|(?<= gmbh| ltd\.| inc\.| b\.v\.)) (?!&)(?=.*\d)")
_COURTESY = re.compile(
    r"(?:welcome to|thank(?:s| you) for (?:shopping|choosing|dining|visiting)(?: at| with)?|(?:©|\(c\)) ?\d*|名称 ?:|"
    r"(?:company )?name ?:|(?:invoice|receipt) from)? *"
)
_NO_NAME = re.compile(
    r"\w@|www\.|://|:|\d{4}|\d[.,/]\d|^\d+\w? .*\b(?:st|street|r(?:oa)?d|ave(?:nue)?|lane|way|drive|rue|blvd)\b|"
    r"(?:str\.?|stra.s?e|weg|gasse|platz|allee|straat|laan|pad|box|suite|unit|floor|table|till) \d+\w?$|"
    r"^(?:page|seite|tel|phone|thank|please|vielen|merci|gracias|grazie|bedankt|welcome|dear|sehr|terms|notes?|bank|"
    r"payment|iban|cashier|details)\b|^(?:via|calle|rue|avenida) "
)
_DETAILS = re.compile(r"(?: (?:details|information|info|name|address))?\s*(?::\s*|$)")


class _Name(NamedTuple):
    text: str
    plain: str
    cell: Cell
    in_a_line: bool
    """Whether the address follows on the same line, as in a footer or above an envelope's window."""

    @property
    def key(self) -> str:
        return re.sub(r"\W", "", labels.LEGAL_FORM.sub("", self.plain))


def find_supplier(rows: Sequence[Row], table: set[Cell]) -> Found[str]:
    outer = [row for row in rows if row.page in (rows[0].page, rows[-1].page)]
    cells = [cell for row in outer for cell in row.cells if cell not in table]
    buyers = list(_labelled(cells, labels.BUYER))
    taken = {name.key for name in buyers}
    theirs = {cell for name in buyers for cell in _block(name.cell)}
    if seller := next((name for name in _labelled(cells, labels.SELLER) if name.key not in taken), None):
        return _found(seller)
    payees = [
        name for cell in cells if (at := labels.PAYEE.search(cell.plain)) and (name := _name(cell, at.end(), True))
    ]
    names = [name for cell in cells if cell not in theirs and _legible(cell) and (name := _name(cell))]
    names = [name for name in [*names, *payees] if name.key not in taken]
    if not names:
        return Found()
    usual = median(cell.box.height for cell in cells)
    addresses = re.sub(r"[^\w ]", "", " ".join(re.findall(r"(?:@|www\.)(\S+)", " ".join(c.plain for c in cells))))
    first = next((name for name in names if labels.LEGAL_FORM.search(name.plain)), None)

    def merit(name: _Name) -> float:
        below = name.cell.stacked(1)
        return (
            min(3, 5 * max(0, name.cell.box.height / usual - 1.1))
            + 1.5 * bool(labels.LEGAL_FORM.search(name.plain))
            + (name is names[0]) * (2 if name.cell.row.index < 4 else 1)
            + 0.5 * (name is first)
            + 2 * name.in_a_line
            + 1 * bool(below and re.search(r"\d.*[a-z]{3}|[a-z]{3}.*\d", below.plain) and ":" not in below.plain)
            + 1 * any(other.key == name.key and other.cell is not name.cell for other in names)
            + 2 * (len(name.key) > 3 and name.key[:7] in addresses)
            + 4 * (name in payees)
        )

    best = max(names[:60] + names[60:][-60:], key=merit)
    if merit(best) < 1.5:
        return Found()
    # A logo often shortens the name that the small print gives in full.
    fuller = [name for name in names if name.key.startswith(best.key) and labels.LEGAL_FORM.search(name.plain)]
    if labels.LEGAL_FORM.search(best.plain) or not fuller:
        return _found(best, wrapped=best.cell.box.height > 1.4 * usual)
    return _found(fuller[0])


def _legible(cell: Cell) -> bool:
    return any(word.confidence is None or word.confidence > 0.6 for word in cell.line.words)


def _found(name: _Name, wrapped: bool = False) -> Found[str]:
    text, cells, below = name.text, [name.cell], name.cell.stacked(1)
    if below and not labels.LEGAL_FORM.search(name.plain) and _name(below):
        same_type = wrapped and abs(below.box.height / name.cell.box.height - 1) < 0.1
        if same_type or labels.LEGAL_FORM.match(below.plain):
            text, cells = f"{text} {below.text}", [*cells, below]
    return Found(text, cite(cells), doubt("supplier", name.cell, name.text))


def _labelled(cells: Sequence[Cell], label: re.Pattern[str]) -> Iterator[_Name]:
    for cell in cells:
        if not (named := label.match(cell.plain)):
            continue
        if not (rest := _DETAILS.match(cell.plain, named.end())):
            if (" " in named[0] or not named[0].isascii()) and (name := _name(cell, named.end())):
                yield name
        elif rest.end() < len(cell.plain):
            yield from filter(None, [_name(cell, rest.end())])
        else:
            right, below = cell.beside(1), cell.stacked(1)
            near = right and right.box.left - cell.box.right < 8 * cell.box.height
            aligned = below and abs(below.box.left - cell.box.left) < cell.box.height
            places = (right, below) if near and not aligned else (below, right)
            yield from [name for place in places if place and (name := _name(place))][:1]


def _block(cell: Cell) -> Iterator[Cell]:
    """A name and the address under it."""
    for _ in range(4):
        yield cell
        if not (below := cell.stacked(1)) or below.box.top - cell.box.bottom > cell.box.height:
            return
        cell = below


def _name(cell: Cell, start: int = 0, in_prose: bool = False) -> _Name | None:
    start += len(re.findall(r"^[ :.,]*" + _COURTESY.pattern, cell.plain[start:])[0])
    cuts = (_SEPARATOR.search(cell.plain, start + 1), _AFTER_NAME.search(cell.plain, start + 1))
    cut = min(filter(None, cuts), key=re.Match.start, default=None)
    end = cut.start() if cut else len(cell.plain)
    text, plain = cell.text[start:end].strip(" *!"), cell.plain[start:end].strip(" *!")
    legal = labels.LEGAL_FORM.search(plain)
    if in_prose and not legal:
        text, plain = text.rstrip("."), plain.rstrip(".")
    if text.startswith(tuple("=+@")) and re.search(r"[a-z]{3}|\(", plain):
        return _Name(cell.text[start:], plain, cell, False)
    letters = re.sub(r"[\W\d]", "", plain)
    if len(letters) < (3 if plain.isascii() else 2) or len(plain.split()) > 8 or text[0].islower() > bool(legal):
        return None
    if ":" in plain or (
        not legal and (_NO_NAME.search(plain) or find_dates(cell.text[start : end + 6]) or _is_label(plain, letters))
    ):
        return None
    return _Name(
        text, plain, cell, bool(cut and re.search(r"\d", cell.plain[end:]) and (legal or len(cell.plain) > end + 22))
    )


def _is_label(plain: str, letters: str) -> bool:
    if labels.TITLE.fullmatch(letters) or (labels.TITLE.search(plain) and len(plain.split()) < 4):
        return True
    known = (labels.ISSUED, labels.OTHER_DATE, labels.DATE, labels.BUYER, labels.SELLER, *labels.NUMBERS)
    for pattern in (*known, *(pattern for _, pattern in (*labels.ROLES, *labels.COLUMNS)), labels.FILLER):
        plain = pattern.sub("", plain)
    return not re.search(r"[^\W\d]", plain)
