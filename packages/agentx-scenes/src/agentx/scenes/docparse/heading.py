"""The invoice's own number and date, among the others on the page."""

import datetime
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentx.document import find_dates

from . import labels
from .sheet import Cell, Found, Row, cite

UNSURE = 0.6
"""OCR's confidence below which a value that no arithmetic checks goes to review."""
_IDENTIFIER = re.compile(
    r"[ .:>#°-]*(?:(?i:no|nr)[ .:]+)?((?:[A-Z]{1,4} (?=\d))?[^\s:,;()]*\d[^\s,;()]*"
    r"(?: \d{3,}\b(?![-./:])| / \d+\b(?![-./:]|,\d| [A-Za-z]))*)"
)
_FORMULA = re.compile(r"[ :]*([=+@].+)")


class _Dated(NamedTuple):
    rank: int
    readings: set[datetime.date]
    text: str
    cells: list[Cell]


def find_number(rows: Sequence[Row]) -> Found[str]:
    for rank, label in enumerate(labels.NUMBERS):
        found = [one for row in rows for cell in row.cells for one in _numbers(cell, label)]
        rivals = list(dict.fromkeys(str(one.value) for one in found if not one.reason))
        if len(rivals) > 1 and (rank < 3 or len({one.evidence and one.evidence.page for one in found}) > 1):
            return Found(
                reason=f"There are several numbers: {', '.join(rivals[:5])}. Put each invoice in its own file."
            )
        if found:
            return min(found, key=lambda one: bool(one.reason))
    return Found()


def _numbers(cell: Cell, label: re.Pattern[str]) -> Iterator[Found[str]]:
    for named in label.finditer(cell.plain):
        if labels.OTHER_DOCUMENT.search(cell.plain[: named.start()]):
            continue
        alone = not cell.plain[named.end() :].strip(" .:#°")
        for place in filter(None, (cell.beside(1), cell.stacked(1))) if alone else [cell]:
            start = 0 if alone else named.end()
            if not (found := _FORMULA.match(place.text, start) or _IDENTIFIER.match(place.text, start)):
                continue
            value, rest = found[1].rstrip("."), place.plain[found.end() :]
            is_date = re.fullmatch(r"\d+([-./])\w+\1\d+|\d\d?\w{0,2}", value) and (
                find_dates(value + rest[:16]) != find_dates(rest[:16])  # and not a number with its date after it
            )
            if is_date or re.fullmatch(r"\W?[\d,.]+[.,]\d\d", value) or (alone and re.match(r" [a-z]{4}", rest)):
                continue
            yield Found(value, cite([cell, place]), doubt("number", place, value))
            break


def find_date(rows: Sequence[Row], table: set[Cell], day_first: bool | None) -> Found[datetime.date]:
    dates = [one for row in rows for cell in row.cells for one in _dates(cell)]
    own = [one for one in dates if one.rank < 3 and (one.rank == 0 or one.cells[0] not in table)]
    if not own:
        return Found()
    best = min(own, key=lambda one: one.rank)
    evidence = cite(best.cells)
    if rivals := [one.text for one in own if one.rank == best.rank and not one.readings & best.readings]:
        return Found(None, evidence, f"The date could be {best.text} or {rivals[0]}.")
    readings = best.readings
    if len(readings) > 1:
        shown = _order(best, dates, " ".join(row.plain for row in rows))
        readings = find_dates(best.text, day_first if shown is None else shown)[0]
    if len(readings) > 1:
        ways = " or ".join(map(str, sorted(readings)))
        return Found(None, evidence, f"The date {best.text} is ambiguous: {ways}. Give --day-first or --no-day-first.")
    return Found(min(readings), evidence, doubt("date", best.cells[0], best.text))


def doubt(name: str, cell: Cell, text: str) -> str:
    """A reason for review, if OCR was unsure of `text` in the cell."""
    start = cell.text.find(text)
    confidence = cell.part(start, start + len(text)).confidence
    return f"OCR is unsure of the {name} {text}." if confidence is not None and confidence < UNSURE else ""


def _dates(cell: Cell) -> Iterator[_Dated]:
    if not find_dates(cell.text):
        return
    spans, after = cell.spans(), 0
    for index, (_, end) in enumerate(spans):
        starts = [start for start, _ in spans[max(0, index - 5) : index + 1] if start >= after]
        if (start := next((at for at in reversed(starts) if find_dates(cell.text[at:end])), None)) is None:
            continue
        text = cell.text[start:end]
        # An invoice number can look like a date.
        if not re.search(r"[A-Za-z]-?\d+[-/]\d+[-/]\d|\d[-/]\d+[-/]\d+[-/]\d", text):
            rank, label = _ranked(cell, cell.plain[after:start] + re.split(r"\d", cell.plain[start:end])[0], start)
            yield _Dated(rank, find_dates(text)[0], text, [cell, label])
        after = end


def _ranked(cell: Cell, before: str, start: int) -> tuple[int, Cell]:
    """0 for the date of issue, 1 for a plain "date", 2 for no label and 3 for the date of something else."""
    near = [other for other in (cell.beside(-1), cell.stacked(-1)) if other and not re.search(r"\d", other.plain)]
    for text, label in [(before[-40:], cell), *((other.plain, other) for other in near if start < 12)]:
        for rank, pattern in ((0, labels.ISSUED), (3, labels.OTHER_DATE), (1, labels.DATE)):
            if pattern.search(text):
                return rank, label
    return 2, cell


def _order(own: _Dated, dates: list[_Dated], text: str) -> bool | None:
    """Whether the day is first, going by the other dates, the days allowed for payment, or the language."""
    figures = [one for one in dates if re.search(r"(?<!\d)\d\d?[-/]\d\d?[-/]\d", one.text)]
    orders = {
        int(re.findall(r"\d+", one.text)[0]) == day.day
        for one in figures
        for day in one.readings
        if len(one.readings) == 1 and day.day > 12 and not re.match(r"\D*\d{4}", one.text)
    }
    terms = {int(net or days) for net, days in re.findall(r"\bnet ?(\d{1,3})\b(?![.,]\d)|\b(\d{1,3}) days", text)}
    orders = orders or {
        order
        for order in (True, False)
        for other in dates
        if (min(find_dates(other.text, order)[0]) - min(find_dates(own.text, order)[0])).days in terms - {0}
    }
    if orders:
        return orders.pop() if len(orders) == 1 else None
    if re.search(r"\bmm[/-]dd[/-]y", text):
        return False
    return True if labels.DAY_FIRST.search(text) else None
