"""A document's headings: its bookmarks, or else the lines that are set like headings."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from .characters import rejoin
from .document import Document
from .errors import DamagedDocument
from .evidence import squashed
from .geometry import Line, type_size
from .page import Page
from .structure import Heading
from .tables import flow, has_cells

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
        spans = ((index, count) for count in (1, 2, 3) for index in range(start, len(keys)))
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
        # A scanned line's height depends on its letters, so it takes more to stand out.
        ratio = 1.14 if page.confidence is None else 1.4
        for size, lines in _passages(page):
            text = rejoin(" ".join(line.text for line in lines))
            sizes[size] += len(text)
            brief = len(lines) <= 3 and len(text.encode()) < 150 and not text.endswith((".", ",", ";", "。"))
            if brief and 2 * sum(map(str.isalpha, text)) >= max(3, len(text)):
                short.append((page.number, text, size, ratio))
    body = max(sizes, key=lambda size: (sizes[size], -size), default=0)
    large = sorted({size for _, _, size, ratio in short if size >= ratio * body}, reverse=True)
    found = []
    for number, text, size, ratio in short:
        if size >= ratio * body:
            found.append(Heading(text, min(large.index(size) + 1, 6), number))
        elif size >= body and len(text) < 60 and (numbered := _NUMBERED.fullmatch(text)):
            found.append(Heading(text, min(len(large) + numbered[1].count(".") + 1, 6), number))
    return found


def _passages(page: Page) -> list[tuple[float, list[Line]]]:
    """Runs of close lines in one size of type, outside tables."""
    passages: list[tuple[float, list[Line]]] = []
    for line in flow(page._blocks, page.tables if has_cells(page._blocks) else ()):
        if isinstance(line, Line):
            size = round(type_size(line.words) * 2) / 2
            last_size, last = passages[-1] if passages else (0, [])
            if last and abs(size - last_size) < 0.1 * size and abs(line.box.top - last[-1].box.bottom) < 0.6 * size:
                last.append(line)
            else:
                passages.append((size, [line]))
    return passages
