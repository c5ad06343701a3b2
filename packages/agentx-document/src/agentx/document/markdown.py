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
from .tables import Table, flow

_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|\](?=[(:])|\\(?=[<\]\\])|^(?:[#>]|```|~~~|[-=](?=[-=]*$))", re.MULTILINE)


def to_markdown(document: Document) -> str:
    headings = headings_by_page(document)
    parts = [part for page in document.pages for part in _page(replace(page), headings.get(page.number, ()))]
    structure = document._structure()
    parts += (f"> The {part} of this file is damaged." for part in structure["damaged"])
    if form := structure["form"]:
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
    parts = list(flow(page._blocks, page.tables))
    texts = [part.text if isinstance(part, Line) else "|" for part in parts]
    placed = place(headings, texts)
    paragraph: list[Line] = []
    body_from = 0
    for index, part in enumerate(parts):
        starts = []
        for heading, count in placed.get(index, ()):
            title = " ".join(texts[index : index + count]) or heading.title
            starts.append(f"{'#' * min(heading.level, 6)} {_plain(title)}")
            body_from = index + count
        if isinstance(part, Table):
            starts.append(part.to_markdown())
        if starts or (paragraph and isinstance(part, Line) and _begins_paragraph(part, paragraph[-1])):
            yield from (_plain("\n".join(line.text for line in paragraph)), *starts)
            paragraph = []
        if isinstance(part, Line) and index >= body_from:
            paragraph.append(part)
    yield _plain("\n".join(line.text for line in paragraph))


def _begins_paragraph(line: Line, last: Line) -> bool:
    box, above, size = line.box, last.box, type_size(line.words)
    if not last.text.endswith((".", "!", "?", ":", "。")):
        return box.top - above.bottom > 0.7 * size
    return abs(box.top - above.bottom) > 0.5 * size or 0.6 * size < box.left - above.left < 4 * size
