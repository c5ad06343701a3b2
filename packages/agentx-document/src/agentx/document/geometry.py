"""Words and lines, and where they are."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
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


class PackedWords:
    """Words in a tenth of the memory, since those of a scan are kept for as long as its page is."""

    def __init__(self, words: Sequence[Word]) -> None:
        self._texts = "\n".join(word.text for word in words)
        rows = ((*word.box, -1 if word.confidence is None else word.confidence) for word in words)
        self._numbers = array("f", chain.from_iterable(rows))

    def __iter__(self) -> Iterator[Word]:
        for index, text in enumerate(self._texts.split("\n")):
            *sides, confidence = (round(number, 2) for number in self._numbers[5 * index : 5 * index + 5])
            yield Word(text, Box(*sides), None if confidence < 0 else confidence)


def type_size(words: Iterable[Word]) -> float:
    """The usual height of a line, the unit in which gaps are judged."""
    return median([word.box.bottom - word.box.top for word in words]) or 1


def rows_of(words: Iterable[Word]) -> list[Line]:
    """Group words into lines that run straight across, from top to bottom."""
    rows: list[list[list[Word]]] = []
    top = bottom = weight = 0.0
    # A phrase's longest word says where it stands, as a superscript or a tall symbol would not.
    anchored = [(max(phrase, key=lambda word: len(word.text)), phrase) for phrase in _phrases(words)]
    for anchor, phrase in sorted(anchored, key=lambda pair: pair[0].box.top + pair[0].box.bottom):
        _, above, _, below = anchor.box
        if not rows or min(bottom, below) - max(top, above) <= 0.5 * min(bottom - top, below - above):
            rows.append([])
            weight = 0
        rows[-1].append(phrase)
        if len(anchor.text) > weight or bottom - top > 1.7 * (below - above) > 0.25 * (bottom - top):
            top, bottom, weight = above, below, len(anchor.text)
    across = [[word for phrase in sorted(row, key=lambda p: p[0].box.left) for word in phrase] for row in rows]
    return [Line(tuple(_from_the_right(row) if reads_backward(row) else row)) for row in across]


def _phrases(words: Iterable[Word]) -> list[list[Word]]:
    """Words that were drawn one after the other, and follow on."""
    phrases: list[list[Word]] = []
    left = top = right = bottom = 0.0
    for word in words:
        box = word.box
        size = min(bottom - top, box.bottom - box.top)
        level = min(bottom, box.bottom) - max(top, box.top) > 0.4 * size
        if phrases and level and left < box.left < right + size:
            phrases[-1].append(word)
        else:
            phrases.append([word])
        left, top, right, bottom = box
    return phrases


def _from_the_right(row: list[Word]) -> list[Word]:
    """Latin words within right-to-left text keep their own direction."""
    runs = groupby(row[::-1], key=lambda word: word.text.isascii() and word.text[0].isalpha())
    return [word for latin, run in runs for word in list(run)[:: -1 if latin else 1]]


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
