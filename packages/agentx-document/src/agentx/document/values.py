"""Numbers and dates as people print them. What can be read in two ways gives both readings."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal

from .evidence import folded

Separator = Literal[".", ","]
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w.,)%])-(?:[$€£¥] ?)?|(?<=[$€£¥])-|\([$€£¥]? ?)?"
    r"(?P<digits>\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    r"(?P<after>\)|-(?![\w-]))?"
)
_MONTHS = (
    "january januar jänner janner janvier enero janv ene gennaio januari",
    "february februar février fevrier febrero févr fevr febbraio februari",
    "march märz marz maerz mars marzo mrz maart mrt",
    "april avril abril avr abr aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio juil luglio",
    "august août aout agosto ago augustus",
    "september septembre septiembre sept settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre decembre diciembre dicembre",
)
_MONTH = {
    spelling: number
    for number, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for spelling in (name, name[:3])
    if spelling != "jui"
}
_NAME = "|".join(sorted(_MONTH, key=len, reverse=True))
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th|er|[o°])?"
# Two digits after a month are not its year if they go on as a day or a time: "12 March 15th, 2024".
_SHORT_YEAR = r"\d\d(?![:,]|\.\d|st|nd|rd|th)"
_DATES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        r"(?P<y>\d{4}) ?[-/.年] ?(?P<m>\d{1,2}) ?[-/.月] ?(?P<d>\d{1,2})",
        r"(?<![-/.])(?P<d>\d{1,2})(?P<mark>[-/.]) ?(?P<m>\d{1,2})(?P=mark) ?(?P<y>\d{4}|\d\d)",
        r"(?P<d>\d{1,2}) (?P<mark>[-/.]) (?P<m>\d{1,2}) (?P=mark) (?P<y>\d{4})",
        rf"{_DAY}[-./ ]*(?:of |de )?(?P<m>{_NAME})[-.,/' ]*(?:del? )?(?P<y>\d{{4}}|{_SHORT_YEAR})",
        rf"\b(?P<m>{_NAME})[-./ ]*{_DAY}[-,/ ]+(?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}})[-/](?P<m>{_NAME})[-/](?P<d>\d{{1,2}})",
    )
]


def find_numbers(text: str, decimal: Separator | None = None) -> list[set[Decimal]]:
    """The readings of each number in `text`. `decimal` settles those, such as 1.234, that have two."""
    numbers = []
    for found in _NUMBER.finditer(folded(text)):
        readings = _readings(found["digits"])
        if len(set(readings.values())) > 1 and decimal:
            readings = {decimal: readings[decimal]}
        sign, after, cents = found["sign"] or "", found["after"], re.search(r"[.,]\d", found["digits"])
        # Accountants write a loss as (12.00) or 12.00-.
        negative = sign.startswith("-") or (cents and (after == "-" or (sign and after == ")")))
        if readings:
            numbers.append({-number if negative else number for number in readings.values()})
    return numbers


def _readings(digits: str) -> dict[str, Decimal]:
    readings = {}
    for point, group in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|[1-9]\d?(?:{re.escape(group)}\d\d)+[{group}]\d{{3}}"
        if found := re.fullmatch(rf"({grouped}|\d*)(?:[{point}](\d+))?", digits):
            readings[point] = Decimal(re.sub(r"\D", "", found[1]) + (f".{found[2]}" if found[2] else ""))
    return readings


def find_dates(text: str, day_first: bool | None = None) -> list[set[date]]:
    """The readings of each date in `text`. `day_first` settles those, such as 01/02/2024, that have two."""
    return [
        {readings[day_first]} if day_first is not None and len(readings) > 1 else set(readings.values())
        for _, readings in _dates(text)
    ]


def _dates(text: str) -> list[tuple[bool, dict[bool, date]]]:
    """For each date, whether it is all figures with the year last, and its readings by whether the day is first."""
    text, dates, end = " ".join(folded(text).split()), [], 0
    for found in sorted((f for pattern in _DATES for f in pattern.finditer(text)), key=re.Match.start):
        day, month, year = int(found["d"]), _MONTH.get(found["m"]) or int(found["m"]), int(found["y"])
        year += 0 if len(found["y"]) == 4 else 2000 if year < 69 else 1900
        mark, readings = found.groupdict().get("mark"), {}
        with suppress(ValueError):
            readings[True] = date(year, month, day)
        if mark and not (mark == "." and readings):  # those who write dates with dots put the day first
            with suppress(ValueError):
                readings[False] = date(year, day, month)
        if readings and found.start() >= end:
            dates.append((mark in ("/", "-"), readings))
            end = found.end()
    return dates


def decimal_of(text: str) -> Separator | None:
    """The decimal separator, if all the amounts in `text` agree on one."""
    marks = set(re.findall(r"(?<![\d.,])\d+(?:[.,]\d{3})*([.,])\d\d(?![.,]?\d)", text))
    return marks.pop() if len(marks) == 1 else None


def day_first_in(text: str) -> bool | None:
    """Whether days come first, if all the dates in `text` that can be read only one way agree."""
    orders = {order for figures, readings in _dates(text) if figures and len(readings) == 1 for order in readings}
    return orders.pop() if len(orders) == 1 else None
