"""Running headers, footers and page numbers."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from .document import Document
from .evidence import squashed
from .geometry import Box, Line, type_size
from .page import Page, text_of

NEIGHBOURS = 4
_NUMBER = re.compile(r"\d{1,9}")
_FOLIO = re.compile(r"\W*(?:\d{1,4}|[ivx]{1,6})\W*")


@dataclass(frozen=True, slots=True)
class _Candidate:
    page: int
    text: str
    box: Box
    offset: float
    """From the top of the page, or, if negative, from the bottom."""
    numbers: list[int]

    def level_with(self, other: "_Candidate") -> bool:
        return abs(self.offset - other.offset) < self.box.height

    def repeats(self, other: "_Candidate") -> bool:
        """The same words in the same place, where only page numbers have changed."""
        if not self.level_with(other):
            return False
        if _NUMBER.sub("#", self.text) != _NUMBER.sub("#", other.text):
            return bool(_FOLIO.fullmatch(self.text) and _FOLIO.fullmatch(other.text))
        return all(a - b in (0, self.page - other.page) for a, b in zip(self.numbers, other.numbers, strict=False))

    def counts_on_from(self, other: "_Candidate") -> bool:
        """Other words, as when a new section begins, but with the page number at one end."""
        ends = ({*line.numbers[:1], *line.numbers[-1:]} for line in (self, other))
        mine, theirs = ends
        return self.level_with(other) and any(number - self.page + other.page in theirs for number in mine)


def strip_margins(document: Document) -> Document:
    """The document without the lines that repeat at the top and bottom of its pages."""
    edges = [_candidates(replace(page)) for page in document.pages]

    def near(lines: list[list[_Candidate]], index: int) -> list[_Candidate]:
        around = lines[max(0, index - NEIGHBOURS) : index] + lines[index + 1 : index + 1 + NEIGHBOURS]
        return [line for page in around for line in page]

    repeated = [[line for line in edge if any(map(line.repeats, near(edges, i)))] for i, edge in enumerate(edges)]
    running = [
        [line for line in edge if line in repeated[i] or any(map(line.counts_on_from, near(repeated, i)))]
        for i, edge in enumerate(edges)
    ]
    return replace(document, pages=tuple(map(_without, document.pages, running)))


def _candidates(page: Page) -> list[_Candidate]:
    """The outer lines that are set apart from the body, and no larger than it."""
    rows, found = page.rows, []
    if len(rows) < 2:
        return []
    size = type_size(word for row in rows for word in row.words)
    for inward, edge, reach in ((rows, 0, 0.13), (rows[::-1], page.height, 0.2)):
        group: list[Line] = []
        for row, following in pairwise(inward[:5]):
            if abs(row.box.middle[1] - edge) > reach * page.height or type_size(row.words) > 1.3 * size:
                break
            group.append(row)
            if max(following.box.top - row.box.bottom, row.box.top - following.box.bottom) > 0.7 * size:
                for line in group:
                    numbers = [int(number) for number in _NUMBER.findall(line.text)]
                    found.append(
                        _Candidate(page.number, squashed(line.text), line.box, line.box.middle[1] - edge, numbers)
                    )
                group, reach = [], 0.075
    return found


def _without(page: Page, running: list[_Candidate]) -> Page:
    page = replace(page, _margins=(*page._margins, *(line.box for line in running)))
    lines = page.text.split("\n")
    for line in running:
        outer = range(len(lines))[:6] if line.offset > 0 else range(len(lines))[::-1][:6]
        index = next((index for index in outer if squashed(lines[index]) == line.text), None)
        if index is None:  # it was drawn in pieces
            return replace(page, text=text_of(page._blocks, page._rules))
        del lines[index]
    return replace(page, text="\n".join(lines))
