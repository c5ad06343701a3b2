"""A document as Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .characters import rejoin
from .document import Document, text_or_notice
from .geometry import Line, type_size
from .headings import headings_by_page, place
from .page import Page
from .structure import Heading
from .tables import Table

_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|\](?=[(:])|\\(?=[<\]\\])|^(?:[#>]|```|~~~|[-=](?=[-=]*$))", re.MULTILINE)


def to_markdown(document: Document) -> str:
    headings = headings_by_page(document)
    parts = [part for page in document.pages for part in _page(replace(page), headings.get(page.number, ()))]
    if form := document.form:
        fields = (f"{name}: {'' if value is None else value}" for name, value in form.items())
        parts += ["## Form values", "\n".join(f"- {_plain(' '.join(field.split()))}" for field in fields)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _plain(text: str) -> str:
    """The document's own text makes no links, HTML or headings."""
    return _MARKUP.sub(r"\\\g<0>", rejoin(text))


def _page(page: Page, headings: Sequence[Heading]) -> Iterator[str]:
    yield f"<!-- page {page.number}{', by OCR' if page.method == 'ocr' else ''} -->"
    if page.problem:
        yield f"> {_plain(text_or_notice(page) if page.method == 'unread' else page.problem)}"
    lines = [line for block in page._blocks for line in block]
    placed = place(headings, [line.text for line in lines])
    paragraph: list[Line] = []
    shown: set[Table] = set()
    body_from = 0
    for index, line in enumerate(lines):
        starts: list[str] = []
        for heading, count in placed.get(index, ()):
            title = " ".join(part.text for part in lines[index : index + count]) or heading.title
            starts.append(f"{'#' * min(heading.level, 6)} {_plain(title)}")
            body_from = index + count
        tables = [table for table in page.tables if any(table.box.holds(word.box) for word in line.words)]
        starts += [table.to_markdown() for table in tables if table not in shown]
        shown.update(tables)
        if starts or (paragraph and abs(line.box.top - paragraph[-1].box.bottom) > 0.7 * type_size(line.words)):
            yield from (_plain("\n".join(part.text for part in paragraph)), *starts)
            paragraph = []
        rest = tuple(word for word in line.words if not any(table.box.holds(word.box) for table in tables))
        if rest and index >= body_from:
            paragraph.append(Line(rest))
    yield _plain("\n".join(part.text for part in paragraph))
