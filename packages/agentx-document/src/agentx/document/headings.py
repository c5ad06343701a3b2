"""A document's headings: its bookmarks, or else the lines that are set like headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from .document import Document
from .errors import DamagedDocument
from .evidence import squashed
from .geometry import type_size
from .structure import Heading

_NUMBERED = re.compile(r"(\d{1,2}(?:\.\d{1,2})*)\.? +[^\W\d].*[^\d.,;:]")
_PREFIX = re.compile(r"(?:[^\W\d]{0,10}[\d.]{1,10}|[a-z]|[ivx]{1,5})?[.:)]?")


def headings_by_page(document: Document) -> dict[int, list[Heading]]:
    outline: Sequence[Heading] = ()
    with suppress(DamagedDocument):
        outline = [heading for heading in document.outline if heading.page]
    found = defaultdict(list)
    for heading in outline or _by_appearance(document):
        found[heading.page or 0].append(heading)
    return found


def place(headings: Sequence[Heading], lines: Sequence[str]) -> dict[int, list[tuple[Heading, int]]]:
    """By the index of its first line, each heading and how many lines it takes: none if the page does not show it."""
    keys = [squashed(line) for line in lines] if headings else []
    placed, start = defaultdict(list), 0
    for heading in headings:
        title = squashed(heading.title)
        spans = ((index, count) for index in range(start, len(keys)) for count in (1, 2, 3))
        index, count = next(((i, n) for i, n in spans if _shows("".join(keys[i : i + n]), title)), (start, 0))
        placed[index].append((heading, count))
        start = index + count
    return placed


def _shows(line: str, title: str) -> bool:
    """Bookmarks often leave out the "2.1" or "Chapter 2" before a title."""
    return bool(title) and line.endswith(title) and bool(_PREFIX.fullmatch(line.removesuffix(title)))


def _by_appearance(document: Document) -> list[Heading]:
    sizes: Counter[float] = Counter()
    short = []
    for page in map(replace, document.pages):
        bottom = 0.0
        for line in page.lines:
            size, text, box = round(type_size(line.words) * 2) / 2 or 1, line.text, line.box
            sizes[size] += len(text)
            if len(text) < 100 and len(line.cells) <= 2 and 2 * sum(map(str.isalpha, text)) > max(2, len(text)):
                # A scanned line's height depends on its letters, so it takes more to stand out.
                short.append((page.number, text, size, abs(box.top - bottom) / size, 1.4 if page.confidence else 1.14))
            bottom = box.bottom
    body = max(sizes, key=lambda size: (sizes[size], -size), default=0)
    large = sorted({size for _, _, size, _, ratio in short if size >= ratio * body}, reverse=True)
    found: list[Heading] = []
    for number, text, size, gap, ratio in short:
        if size >= ratio * body:
            level = min(large.index(size) + 1, 6)
            if found and gap < 0.5 and (found[-1].page, found[-1].level) == (number, level):
                text = f"{found.pop().title} {text}"
            found.append(Heading(text, level, number))
        elif gap > 0.6 and size >= body and len(text) < 60 and (numbered := _NUMBERED.fullmatch(text)):
            found.append(Heading(text, min(len(large) + numbered[1].count(".") + 1, 6), number))
    return found
