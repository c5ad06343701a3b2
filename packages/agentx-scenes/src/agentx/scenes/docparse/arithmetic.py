"""Finding the total that the lines, adjustments and taxes add up to, and accounting for every other total."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import accumulate, product

from . import labels
from .entries import CENT, Entry
from .sheet import overlap

ZERO = Decimal("0.00")


@dataclass(frozen=True)
class Sums:
    """One way to read the totals. Without a `problem`, everything adds up."""

    total: Entry | None
    taxes: Sequence[Entry] = ()
    problem: str = ""

    @property
    def tax(self) -> Decimal:
        return sum((entry.value for entry in self.taxes), Decimal())


def balance(amounts: Sequence[Decimal], entries: Sequence[Entry], end: int, included: bool) -> Sums:
    """The line items end before the row `end`. With `included`, the document says that prices include tax."""
    largest = max((abs(entry.value) for entry in entries if entry.role == "total"), default=ZERO)
    # "Total VAT included" is the total on one receipt, and the tax on another.
    small = [entry for entry in entries if entry.role == "total" and 3 * abs(entry.value) < largest]
    taxes = {entry for entry in small if labels.TAX_INCLUDED.search(f"{entry.label} {entry.figure.cell.plain}")}
    entries = [replace(entry, role="tax", label="included") if entry in taxes else entry for entry in entries]
    totals = [entry for entry in entries if entry.role in ("total", "due")]
    if not any(entry.value for entry in totals):
        totals = [e for e in entries if e.role == "paid" and e.label.startswith(("total", "amount"))] or totals
    totals.sort(key=lambda entry: (not entry.certain, entry.role != "total", -abs(entry.value), -entry.row))
    if not totals and amounts:  # the label may be unknown or misread, but lines plus tax are no coincidence
        taxed = {sum(amounts) + tax for way in _tax_readings(entries) if (tax := Sums(None, way).tax)}
        totals = [entry for entry in entries if entry.role is None and entry.row > end and entry.value in taxed]
    if not totals:
        return Sums(None, _tax_readings(entries)[0], "No total was found.")
    if not amounts:
        return Sums(totals[0], _tax_readings(entries)[0], "No line items were found, so the total is unchecked.")
    tried = [sums for total in totals[:8] for sums in _readings(amounts, entries, total, end, included)]
    if tried:
        return min(tried, key=lambda sums: bool(sums.problem))
    shown = Sums(totals[0], _tax_readings(entries)[0])
    changes = [_signs(entry)[0] for entry in entries if entry.role in ("discount", "charge")]
    terms = [f"the lines come to {sum(amounts)}", *[f"adjustments to {sum(changes)}"] * bool(changes)]
    problem = (
        f"The amounts do not add up: {', '.join(terms)} and tax to {shown.tax}, but the total is {totals[0].value}."
    )
    return Sums(shown.total, shown.taxes, problem)


def _readings(
    amounts: Sequence[Decimal], entries: Sequence[Entry], total: Entry, end: int, included: bool
) -> Iterator[Sums]:
    changes = [
        entry
        for entry in entries
        if (entry.role in ("discount", "charge") and (entry.row <= total.row or total.row < end))
        or (entry.role is None and end <= entry.row < total.row)
    ]
    if len(changes) > 6 or sum(entry.role is None for entry in changes) > 2:
        return
    lines = sum(amounts, ZERO)
    # A credit note may print its lines as they were sold, and only its totals as negative.
    way = -1 if total.value < 0 < min(amounts) else 1
    for taxes, signed in product(_tax_readings(entries), product(*map(_signs, changes))):
        sums, steps = Sums(total, taxes), list(zip(changes, signed, strict=True))
        before_tax, tax = way * lines + sum(signed), sums.tax
        if before_tax + tax == total.value:
            steps += [(entry, entry.value) for entry in taxes]
        elif before_tax != total.value or not _holds_tax(sums, entries, included):
            continue
        steps.sort(key=lambda step: step[0].row)
        running = list(accumulate([way * lines, *(value for _, value in steps)]))
        problem = _overtaxed(sums, running, len(amounts)) or _unexplained(sums, amounts, entries, running, steps, end)
        yield Sums(total, taxes, problem)


def _signs(entry: Entry) -> tuple[Decimal, ...]:
    """What an adjustment may add."""
    if entry.role == "discount":
        # On a credit note it lessens a negative sum. A "total discount" may repeat what the lines took off.
        return (-abs(entry.value), abs(entry.value))[: 1 + (entry.value > 0 and _in_credit(entry))] + (ZERO,) * (
            "total" in entry.label
        )
    if entry.role is None:
        return entry.value, -entry.value, ZERO
    return (entry.value, -entry.value) if "round" in entry.label else (entry.value,)


def _in_credit(entry: Entry) -> bool:
    return any(labels.CREDIT_NOTE.search(row.plain) for row in entry.figure.cell.row.sheet[:15])


def _tax_readings(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Taxes are often printed twice: by rate, and then summed or in a table of their own."""
    taxes = [entry for entry in entries if entry.role == "tax"]
    taxes = [
        entry for entry in taxes if entry.certain or entry.rate or not any(other.certain for other in taxes)
    ] or taxes
    named = list({(entry.label, entry.value): entry for entry in taxes[::-1]}.values())[::-1]
    distinct = list({entry.value: entry for entry in taxes[::-1]}.values())[::-1]
    summed = [[one] for group in (named, distinct) for one in group if 2 * one.value == sum(e.value for e in group)]
    return [*summed, distinct, named, [entry for entry in entries if entry.role == "tax"]]


def _holds_tax(sums: Sums, entries: Sequence[Entry], included: bool) -> bool:
    """Whether there is reason to think that the tax is already in the lines."""
    total = sums.total.value if sums.total else ZERO
    if any(entry.role == "subtotal" and entry.value + sums.tax == total for entry in entries):
        return True
    if all(entry.rate for entry in sums.taxes):
        rates = [(entry.value, entry.rate) for entry in sums.taxes if entry.rate]
        gross = sum(tax * (100 + rate) / rate for tax, rate in rates)
        if abs(gross - total) <= sum(CENT * (100 + rate) / rate for _, rate in rates):
            return True
    return abs(sums.tax) < abs(total) and (included or all(labels.INCLUDED.search(entry.label) for entry in sums.taxes))


def _overtaxed(sums: Sums, running: list[Decimal], lines: int) -> str:
    """Less than the rate gives is no fault, since some lines may be exempt."""
    base = max(
        abs(value)
        for value in running
        if len(running) == 1 or not sums.total or value != sums.total.value or value == running[0]
    )
    for entry in sums.taxes:
        rounding = (lines + 1) * (CENT if entry.value % 1 else 1)
        if entry.rate and abs(entry.value) > base * entry.rate / 100 + rounding:
            return f"The tax of {entry.value} is more than {entry.rate}% of {base}."
    return ""


def _unexplained(
    sums: Sums,
    amounts: Sequence[Decimal],
    entries: Sequence[Entry],
    running: list[Decimal],
    steps: list[tuple[Entry, Decimal]],
    end: int,
) -> str:
    """A reading only stands if no other total on the document contradicts it."""
    assert sums.total is not None
    total, used = sums.total.value, {entry for entry, _ in steps}
    paid = [abs(entry.value) for entry in entries if entry.role == "paid"][:6]
    owed = {
        total + sum(way * value for way, value in zip(ways, paid, strict=True))
        for ways in product((0, -1, 1), repeat=len(paid))
    }
    known = {abs(value) for value in (*running, total, total - sums.tax, running[0] - sums.tax)}
    so_far = {ZERO, *accumulate(amounts)}
    for entry in entries:
        if entry in used or abs(entry.value) in known or not entry.value:
            continue
        if entry.role in ("subtotal", "total"):
            of_a_section = entry.row <= end and any(value + entry.value in so_far for value in so_far)
            of_a_rate = entry.role == "subtotal" and (entry.rate or len(sums.taxes) > 1 or "taxable" in entry.label)
            fits = of_a_section or of_a_rate or (not entry.certain and abs(entry.value) < abs(total))
        elif entry.role == "due":
            fits = entry.value in owed or not entry.certain
        else:
            under = overlap(entry.figure.line.box, sums.total.figure.line.box) > 0 and entry.row > sums.total.row >= end
            fits = (
                entry.role is not None
                or not under
                or abs(entry.value) <= abs(total)
                or any(e.role == "aside" and entry.value - abs(e.value) == total for e in entries)
            )
        if not fits:
            quote = " ".join(dict.fromkeys(cell.text for cell in sorted(entry.cells, key=lambda cell: cell.box.left)))
            return (
                f'The amounts do not add up: "{quote}" fits neither the lines ({running[0]}) nor the total ({total}).'
            )
    return ""
