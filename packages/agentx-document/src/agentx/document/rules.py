"""Extraction without a model: by regular expressions, or by the labels that are printed beside values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from agentx.core import InvalidArgument

from .document import Document
from .evidence import squashed
from .extraction import Checker, Claim, Extraction, M
from .geometry import Line
from .page import Page
from .shapes import Leaf, Shape, shape_of
from .values import Separator

Rules = Mapping[str, str | re.Pattern[str]]


def extract(
    document: Document,
    schema: type[M],
    rules: Rules | None = None,
    *,
    decimal: Separator | None = None,
    day_first: bool | None = None,
) -> Extraction[M]:
    """Fill a pydantic model by rules.

    Args:
        rules: By field path, a pattern whose first group is the value; for a list of models, named groups.
            A field without one is looked for after its title, or under it in a table if it is a list of models.
        decimal: Settles numbers such as 1.234, where the document's other amounts do not.
        day_first: Settles dates such as 01/02/2024, where the document's other dates do not.
    """
    shape, unused = shape_of(schema), dict(rules or {})

    def claims(part: Shape, path: str) -> Any:
        if isinstance(part, dict):
            return {name: claims(item, f"{path}.{name}".lstrip(".")) for name, item in part.items()}
        item = part[0] if isinstance(part, list) else part
        found = _matches(document, path, unused.pop(path)) if path in unused else None
        if isinstance(item, Leaf):
            labels = _labels(path.rpartition(".")[2], item)
            values = (
                _labelled(document, labels) if found is None else (_claim(*m, min(1, m[1].re.groups)) for m in found)
            )
            return [[claim] for claim in values if claim] if isinstance(part, list) else list(filter(None, values))
        if isinstance(item, list) or not all(isinstance(leaf, Leaf) for leaf in item.values()):
            raise InvalidArgument(f"Rules cannot fill {path}, whose items are nested. Use extract_with_model().")
        if found is None:
            return list(_table_rows(document, item))
        return [{name: list(filter(None, [_claim(*match, name)])) for name in item} for match in found]

    gathered = claims(shape, "")
    if unused:
        raise InvalidArgument(f"There is a rule for {min(unused)!r}, but {schema.__name__} has no such value.")
    return Checker(document, decimal, day_first).build(schema, shape, gathered)


def _matches(document: Document, path: str, rule: str | re.Pattern[str]) -> list[tuple[int, re.Match[str]]]:
    try:
        pattern = re.compile(rule, re.IGNORECASE | re.MULTILINE) if isinstance(rule, str) else rule
    except re.error as error:
        raise InvalidArgument(f"The rule for {path} is not a regular expression: {error}.") from error
    return [(page.number, match) for page in document.pages for match in pattern.finditer(page.text)]


def _claim(page: int, match: re.Match[str], group: int | str) -> Claim | None:
    value = match[group] if isinstance(group, int) else match.groupdict().get(group)
    return Claim(value.strip(), page, match[0], printed=True) if value and value.strip() else None


def _labels(name: str, leaf: Shape) -> set[str]:
    return {name.replace("_", " "), getattr(leaf, "title", "")} - {""}


def _labelled(document: Document, labels: set[str]) -> Iterator[Claim]:
    names = "|".join(re.escape(label).replace(r"\ ", r"\s*") for label in sorted(labels, key=len, reverse=True))
    # "Total: 5", "Total (EUR) 5" and "Total $5", but neither "Subtotal 5" nor "Total weight 5".
    label = re.compile(rf"(?i:{names})\.?(?: ?\([^)]*\))?(?:\s*[:：#]+\s*|$|\s+(?=(?:[A-Z]{{3}} )?\S*\d))")
    keys = [squashed(name) for name in labels]
    for page in document.pages:
        if any(key in squashed(page.text) for key in keys):
            yield from _beside_or_below(replace(page), label)


def _beside_or_below(page: Page, label: re.Pattern[str]) -> Iterator[Claim]:
    rows = [row.cells for row in page.rows]
    for cells, below in zip(rows, [*rows[1:], ()], strict=False):
        for index, cell in enumerate(cells):
            if not (found := label.match(cell.text)):
                continue
            beside = cells[index + 1] if index + 1 < len(cells) else None
            if value := cell.text[found.end() :]:
                yield Claim(value, page.number, cell.text, printed=True)
            elif beside and not _is_heading_row(cells, cell, below):
                yield Claim(beside.text, page.number, f"{cell.text} {beside.text}", printed=True)
            elif len(cells) < 3 or not any(table.box.holds(cell.box) and len(table.rows) > 2 for table in page.tables):
                under = (other for other in below if _is_under(other, cell))
                yield from (Claim(other.text, page.number, other.text, printed=True) for other in under)


def _is_heading_row(cells: Sequence[Line], cell: Line, below: Sequence[Line]) -> bool:
    """Labels side by side, with their values beneath."""
    if all(other.text.endswith((":", "：")) for other in cells):
        return True
    wordy = not any(character.isdigit() for other in cells for character in other.text)
    return wordy and len(cells) > 2 and not cell.text.endswith((":", "：")) and len(below) > 1


def _is_under(other: Line, cell: Line) -> bool:
    a, b = other.box, cell.box
    return a.left < b.right and b.left < a.right and a.top - b.bottom < 1.5 * b.height and not other.text.endswith(":")


def _table_rows(document: Document, item: dict[str, Shape]) -> Iterator[dict[str, list[Claim]]]:
    for page in map(replace, document.pages):
        for table in page.tables:
            head = [squashed(cell) for cell in table.rows[0]]
            titled = ((name, squashed(label)) for name, leaf in item.items() for label in _labels(name, leaf))
            columns = {name: head.index(title) for name, title in titled if title in head}
            for row in table.rows[1:] if 2 * len(columns) > len(item) else ():
                cells = {name: row[column] for name, column in columns.items() if row[column]}
                # The totals under a table of items leave its first column empty, or most of the others.
                if row[min(columns.values())] and 2 * len(cells) > len(columns):
                    quote = whole if page.locate(whole := " ".join(row)) else None
                    claims = {
                        name: [Claim(text, page.number, quote or text, printed=True)] for name, text in cells.items()
                    }
                    yield {name: claims.get(name, []) for name in item}
