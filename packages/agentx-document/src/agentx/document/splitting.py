"""Sections and chunks that remember their pages."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from agentx.core import InvalidArgument

from .document import Document, text_or_notice
from .headings import headings_by_page, place

_BREAKS = [re.compile(pattern) for pattern in (r"[.!?:]\n|[。！？]\n", r"[.!?]\s|[。！？]", r"\n", r"\s")]


@dataclass(frozen=True, slots=True)
class Section:
    """A heading and the text up to the next. Text before the first heading has no title, and level 0."""

    title: str
    level: int
    text: str
    first_page: int
    last_page: int


@dataclass(frozen=True, slots=True)
class Chunk:
    """Part of one section."""

    text: str
    section: str
    first_page: int
    last_page: int


def sections(document: Document) -> list[Section]:
    """Split at the bookmarks or, without any, at lines in larger type and numbered headings."""
    return [
        Section(title, level, "\n".join(text for _, text in lines), lines[0][0], lines[-1][0])
        for title, level, lines in _split(document)
    ]


def chunks(document: Document, size: int = 2000, overlap: int = 0) -> list[Chunk]:
    """Pieces of at most `size` characters, cut at sentences where possible. Up to `overlap` characters repeat."""
    if not 0 <= 2 * overlap < size:
        raise InvalidArgument("A chunk's size must be positive, and its overlap less than half of that.")
    found = []
    for title, _, lines in _split(document):
        text = "\n".join(line for _, line in lines)
        ends = list(accumulate(len(line) + 1 for _, line in lines))
        for start, end in spans(text, size, overlap):
            first, last = (lines[bisect_right(ends, at)][0] for at in (start, end - 1))
            found.append(Chunk(text[start:end], title, first, last))
    return found


def spans(text: str, size: int, overlap: int = 0) -> Iterator[tuple[int, int]]:
    """Where to cut, with no white space at either end of a piece."""
    start = 0
    while visible := re.compile(r"\S").search(text, start):
        start = visible.start()
        end = min(start + size, len(text))
        if end < len(text):
            cuts = ([cut.end() for cut in pattern.finditer(text, start + size // 2, end)] for pattern in _BREAKS)
            end = next(filter(None, cuts), [end])[-1]
        yield start, start + len(text[start:end].rstrip())
        if end == len(text):
            return
        space = _BREAKS[-1].search(text, end - overlap - 1, end - 1)
        start = max(start + 1, space.end() if space else end - overlap)


def _split(document: Document) -> list[tuple[str, int, list[tuple[int, str]]]]:
    headings = headings_by_page(document)
    parts: list[tuple[str, int, list[tuple[int, str]]]] = [("", 0, [])]
    for page in document.pages:
        lines = text_or_notice(page).splitlines()
        placed = place(headings.get(page.number, ()), lines)
        for index, line in enumerate([*lines, ""]):
            for heading, count in placed.get(index, ()):
                parts.append((heading.title, heading.level, [] if count else [(page.number, heading.title)]))
            if line:
                parts[-1][2].append((page.number, line))
    return [part for part in parts if part[2]]
