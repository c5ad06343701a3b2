"""Words and lines, and where they are."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

Span = tuple[float, float]
UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
"""Scripts that put no space between words, as the inside of a character class."""
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


class Box(NamedTuple):
    """A rectangle on the upright page, from its top left corner: in points, or in pixels for an image file."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @staticmethod
    def around(boxes: Iterable["Box"]) -> "Box":
        """The smallest box that holds them all."""
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return Box(min(lefts), min(tops), max(rights), max(bottoms))

    def holds(self, other: "Box") -> bool:
        """Whether the middle of `other` is inside."""
        x, y = other.middle
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def rounded(self) -> "Box":
        return Box(*(round(side, 1) for side in self))


@dataclass(frozen=True, slots=True)
class Word:
    """Text between spaces. `confidence` runs from 0 to 1 for OCR, and is None for a text layer."""

    text: str
    box: Box
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Line:
    """Words side by side."""

    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return " ".join([word.text for word in self.words])

    @property
    def box(self) -> Box:
        return Box.around([word.box for word in self.words])

    @property
    def confidence(self) -> float | None:
        """That of the least certain word."""
        return min((word.confidence for word in self.words if word.confidence is not None), default=None)

    @property
    def cells(self) -> tuple["Line", ...]:
        """The line, split at gaps too wide to be spaces."""
        gap = 0.9 * type_size(self.words)
        cells = [[self.words[0]]]
        for word in self.words[1:]:
            last = cells[-1][-1].box
            if max(word.box.left - last.right, last.left - word.box.right) > gap:
                cells.append([])
            cells[-1].append(word)
        return tuple(Line(tuple(cell)) for cell in cells)


def type_size(words: Iterable[Word]) -> float:
    """The usual height of a line, the unit in which gaps are judged."""
    return median([word.box.bottom - word.box.top for word in words]) or 1


def rows_of(words: Iterable[Word]) -> list[Line]:
    """Group words into lines that run straight across, from top to bottom."""
    rows: list[list[Word]] = []
    top = bottom = 0.0
    for word in sorted(words, key=lambda word: word.box.top + word.box.bottom):
        _, above, _, below = word.box
        if rows and min(bottom, below) - max(top, above) > 0.5 * min(bottom - top, below - above):
            rows[-1].append(word)
            # Follow the ordinary type: neither a superscript nor a tall initial says where the line is.
            if (0.6 < (ratio := (bottom - top) / (below - above)) < 1) or ratio > 1.7:
                top, bottom = above, below
        else:
            rows.append([word])
            top, bottom = above, below
    return [Line(_in_writing_order(row)) for row in rows]


def _in_writing_order(row: list[Word]) -> tuple[Word, ...]:
    return tuple(sorted(row, key=lambda word: word.box.left, reverse=reads_backward(row)))


def reads_backward(words: Sequence[Word]) -> bool:
    text = "".join([word.text for word in words])
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > len(text)


def merged(spans: Iterable[Span], gap: float) -> list[Span]:
    """Join stretches that are at most `gap` apart."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if not joined or start - joined[-1][1] > gap:
            joined.append((start, end))
        elif end > joined[-1][1]:
            joined[-1] = (joined[-1][0], end)
    return joined
