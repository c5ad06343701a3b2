"""Finding a quote among a page's words."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from .characters import BREAK, rejoin
from .geometry import Box, Line, Word

_TYPED = str.maketrans("‘’‚“”„‐‑‒–—−", "'''\"\"\"------")
_IGNORED = re.compile(rf"{BREAK}|(?<=[^\W\d])-(?!\d)")
_SPLIT_NUMBER = re.compile(r"(?:^|[^\d.,/-]|^-)\d{1,3} \d{3}(?!\d)")


@dataclass(frozen=True, slots=True)
class Evidence:
    """Where something stands. `quote` is the page's own text, in whole words."""

    page: int
    quote: str
    box: Box
    confidence: float | None = None
    """For OCR, that of the least certain word."""
    _cells: str = field(default="", repr=False, compare=False)
    """The quote with tabs at its wide gaps, which tell a 2 beside a 100 from 2 100."""


def folded(text: str) -> str:
    """Without differences of case or typography."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPED)).casefold()


def squashed(text: str) -> str:
    """Also without spaces, or hyphens between letters."""
    return "".join(_IGNORED.sub("", folded(text)).split())


class WordIndex:
    """Finds quotes whatever their spacing, case and hyphenation."""

    def __init__(self, page: int, words: Sequence[Word]) -> None:
        self._page, self._words = page, words
        keys = [squashed(word.text) for word in words]
        self._text = "".join(keys)
        self._ends = list(accumulate(map(len, keys)))

    def find(self, quote: str) -> Iterator[tuple[bool, Evidence]]:
        """Each place, and whether the quote there is whole words."""
        key, start, words = squashed(quote), -1, self._words
        while key and (start := self._text.find(key, start + 1)) >= 0:
            first, last = bisect_right(self._ends, start), bisect_left(self._ends, start + len(key))
            # A quote must not make "234,00" of "1 234,00".
            while first and _one_number(words[first - 1], words[first]):
                first -= 1
            while last + 1 < len(words) and _one_number(words[last], words[last + 1]):
                last += 1
            line = Line(tuple(words[first : last + 1]))
            whole = self._ends[last] - (self._ends[first - 1] if first else 0) == len(key)
            cells = rejoin("\t".join(cell.text for cell in line.cells))
            yield whole, Evidence(self._page, rejoin(line.text), line.box.rounded(), line.confidence, cells)


def _one_number(a: Word, b: Word) -> bool:
    near = abs(b.box.left - a.box.right) < 0.5 * a.box.height and abs(a.box.top - b.box.top) < 0.5 * a.box.height
    return near and bool(_SPLIT_NUMBER.search(f"{a.text} {b.text}"))
