"""Line items without a header, as a till prints them."""

import re
from collections.abc import Sequence

from . import labels
from .items import Draft, factors, without
from .sheet import Figure, Row

_UNIT = r"(?:x|×|@|\*|a|at|ea|each|pcs?|stk|st|h|hrs?|hours?|days?|kg|g|lbs?|l|m|units?)"
_GLUE = re.compile(rf"(?:\W|{_UNIT}(?![a-z])|{labels.MONEY_SIGN})*")
_TIMES = re.compile(rf" ?(?:{_UNIT} ?)?[x×@*](?![a-z])")


def in_receipt(row: Row, figures: Sequence[Figure]) -> Draft:
    """With no columns to go by, the last amount counts, and the quantity and price are what multiplies to it."""
    money = [figure for figure in figures if figure.money]
    plain = [figure for figure in figures if not figure.percent]
    draft, used = Draft(row, "", row.cells), money[-1:]
    counted = next((one for one in plain if _TIMES.match(one.cell.plain, one.end) and one not in used), None)
    bare = all(len(without(cell, plain)) < 3 or _GLUE.fullmatch(without(cell, plain).lower()) for cell in row.cells)
    if len(plain) == 2 and money and plain[0].cell is money[-1].cell and (bare or (counted and "@" in row.plain)):
        draft.quantity, draft.price, used = plain[0].value, plain[1].value, plain
        if bare:
            return draft
    elif money:
        draft.amount = money[-1].value
        if pair := factors([one for one in plain[-6:] if one not in used], draft.amount):
            draft.quantity, draft.price, used = pair[0].value, pair[1].value, [*pair, *used]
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
        without(cell, [*used, *draft.others])
        for index, cell in enumerate(row.cells)
        if index < end or len(without(cell, used)) > 2
    ]
    text = " ".join(text for text in texts if not _GLUE.fullmatch(text.lower()))
    draft.text = re.sub(r"^[x×*] |(?: [x×@*])+$", "", text, flags=re.IGNORECASE) if draft.quantity else text
    return draft


def _counts(figure: Figure, row: Row) -> bool:
    """Whether a number is a quantity, as in "2 Tea", "Tea x2" or a cell of its own."""
    before, after = figure.cell.plain[: figure.start], figure.cell.plain[figure.end :]
    opens = not before and (figure.cell is row.cells[0] or _GLUE.fullmatch(after)) and re.match(r"$| |[x×]\b", after)
    return bool(opens or (re.search(r"(?:^| )(?:[x×]|qty:?) ?$", before) and not after[:1].isalpha()))
