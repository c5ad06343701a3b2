"""A page that has been read. What costs more than its text is worked out when it is asked for."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Literal

from .characters import BREAK, rejoin
from .evidence import Evidence, WordIndex
from .geometry import Box, Line, Word, rows_of
from .layout import blocks_of
from .tables import Table, by_cells, find_tables

if TYPE_CHECKING:
    from .pdf import Pdf
    from .pictures import Pictures

Method = Literal["text", "layout", "ocr", "blank", "unread"]


@dataclass(frozen=True, kw_only=True)
class Page:
    """One page. Pages count from 1.

    It keeps the words, lines and tables that it was asked for. `dataclasses.replace(page)` is a copy without them.
    """

    number: int
    text: str = field(default="", repr=False)
    method: Method
    """"text" is the text layer as it was drawn, and "layout" the same put in order by position."""
    problem: str | None = None
    """Why the text is missing, partial or doubtful."""
    confidence: float | None = None
    """From 0 to 1, for OCR."""
    width: float = 0
    height: float = 0
    rotation: float = 0
    """Degrees clockwise by which the page was turned to be upright. Sizes, boxes and `image()` are after the turn."""
    _file: "Pdf | Pictures" = field(repr=False, compare=False)
    _recognised: Iterable[Word] = field(default=(), repr=False, compare=False)
    _traced: Sequence[Box] = field(default=(), repr=False, compare=False)
    _margins: Sequence[Box] = field(default=(), repr=False, compare=False)

    @cached_property
    def _drawn(self) -> Sequence[Word]:
        words = self._recognised
        if self.method in ("text", "layout"):
            with self._pdf.layer(self.number) as layer:
                words = layer.words()
        return [word for word in words if not any(box.holds(word.box) for box in self._margins)]

    @property
    def _pdf(self) -> "Pdf":
        return self._file  # type: ignore[return-value]  # only a PDF has a text layer

    def _rules(self) -> Sequence[Box]:
        if self.method not in ("text", "layout"):
            return self._traced
        with self._pdf.layer(self.number) as layer:
            return layer.rules()

    @cached_property
    def _blocks(self) -> list[list[Line]]:
        return blocks_of(self._drawn, self._rules)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """In reading order, one column after the other."""
        return _as_printed(line for block in self._blocks for line in block)

    @cached_property
    def rows(self) -> tuple[Line, ...]:
        """Lines that run straight across the page, through any columns."""
        return _as_printed(rows_of(self._drawn))

    @cached_property
    def words(self) -> tuple[Word, ...]:
        """In reading order, with their boxes."""
        return tuple(word for line in self.lines for word in line.words)

    @cached_property
    def tables(self) -> tuple[Table, ...]:
        return tuple(find_tables(self.number, self._blocks, self._rules()))

    @cached_property
    def _indexes(self) -> list[WordIndex]:
        orders = (by_cells(self._blocks, self._rules), chain(*self._blocks), rows_of(self._drawn))
        lists = [*([word for line in lines for word in line.words] for lines in orders), list(self._drawn)]
        return [WordIndex(self.number, words) for index, words in enumerate(lists) if words not in lists[:index]]

    def occurrences(self, quote: str) -> Iterator[Evidence]:
        """Every place where `quote` stands, whatever its case and spacing. Matches of whole words come first."""
        found = dict.fromkeys(match for index in self._indexes for match in index.find(quote))
        return (evidence for _, evidence in sorted(found, key=lambda match: not match[0]))

    def locate(self, quote: str) -> Evidence | None:
        """The first of `occurrences`."""
        return next(self.occurrences(quote), None)

    def image(self, max_side: int = 1600) -> bytes:
        """The upright page as a PNG whose longer side has `max_side` pixels."""
        from .cleaning import turned

        self._file.source.limits.check("pixels", max_side**2, "That picture")
        side = max(self.width, self.height)  # unknown for an image file that was not read
        image = turned(self._file.render(self.number, max_side / side if side else 1), self.rotation)
        image.thumbnail((max_side, max_side))
        image.save(png := io.BytesIO(), "PNG")
        return png.getvalue()


def text_of(blocks: Sequence[Sequence[Line]], rules: Callable[[], Sequence[Box]] = tuple) -> str:
    return rejoin("\n".join(line.text for line in by_cells(blocks, rules)))


def _as_printed(lines: Iterable[Line]) -> tuple[Line, ...]:
    def printed(word: Word) -> Word:
        return replace(word, text=word.text.replace(BREAK, "-")) if BREAK in word.text else word

    return tuple(Line(tuple(map(printed, line.words))) for line in lines)
