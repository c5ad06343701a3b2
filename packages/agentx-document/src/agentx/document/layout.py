"""Reading order from positions: columns of prose one after the other, everything else row by row."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median

from .geometry import UNSPACED, Box, Line, Span, Word, merged, reads_backward, rows_of, type_size

GUTTER = 0.65
"""The narrowest gap between columns, in line heights."""
MAX_BANDS_TRIED = 6
_WORD = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_{UNSPACED}]+")


def blocks_of(words: Sequence[Word], rules: Callable[[], Sequence[Box]] = tuple) -> list[list[Line]]:
    """Columns, and the stretches between them, in reading order. `words` come in the order they were drawn."""
    return _Layout(words, rules).blocks(words) if words else []


class _Layout:
    def __init__(self, words: Sequence[Word], rules: Callable[[], Sequence[Box]]) -> None:
        self._size = type_size(words)
        self._drawn = {id(word): index for index, word in enumerate(words)}
        self._rules = rules

    def blocks(self, words: Sequence[Word]) -> list[list[Line]]:
        bands = _split(words, merged([_core(word.box) for word in words], 0), axis=1)
        inked = [merged([(w.box.left, w.box.right) for w in band], GUTTER * self._size) for band in bands]
        blocks: list[list[Line]] = []
        plain: list[Word] = []
        start = 0
        while start < len(bands):
            end, columns = self._columns_from(start, bands, inked)
            if columns:
                blocks += [rows_of(plain), *(block for column in columns for block in self.blocks(column))]
                plain = []
            else:
                plain += [word for band in bands[start:end] for word in band]
            start = end
        return [block for block in (*blocks, rows_of(plain)) if block]

    def _columns_from(
        self, start: int, bands: list[list[Word]], inked: list[list[Span]]
    ) -> tuple[int, list[list[Word]]]:
        """Follow the gutters down from one band. Returns where to go on, and the columns if there are any."""
        spans = inked[start]
        if len(spans) == 1 and not self._heads_later_column(start, bands, inked):
            return start + 1, []
        stops: list[tuple[int, list[Span]]] = []  # where the columns might end, and their extents up to there
        end = start + 1
        while end < len(bands):
            wider = merged(spans + inked[end], GUTTER * self._size)
            if len(wider) == 1 and (len(spans) > 1 or end - start > 3):
                break
            apart = min(w.box.top for w in bands[end]) - max(w.box.bottom for w in bands[end - 1])
            if apart > 1.5 * self._size and len(spans) > 1:
                if end - start == 1 and len(bands[start]) < 20:  # a running header
                    return end, []
                stops.append((end, spans))
                if len(wider) > len(spans) or (end == len(bands) - 1 and len(bands[end]) < 20):  # a table or a footer
                    break
            spans, end = wider, end + 1
        if end - start > 2 and self._is_next_heading(bands[end - 1], bands[end - 2]):
            end -= 1
        for stop, extents in [(end, spans), *reversed(stops[:MAX_BANDS_TRIED])]:
            columns = self._columns([word for band in bands[start:stop] for word in band], extents)
            if columns is not None:
                return stop, columns
        # Skip on through a long table, or this search would be quadratic in its rows.
        return (stops[0][0] if stops else start + max(1, (end - start) // 4)), []

    def _is_next_heading(self, band: list[Word], above: list[Word]) -> bool:
        apart = min(word.box.top for word in band) - max(word.box.bottom for word in above)
        return apart > 0.4 * self._size and type_size(band) > 1.15 * self._size

    def _heads_later_column(self, start: int, bands: list[list[Word]], inked: list[list[Span]]) -> bool:
        """Whether a lone line is the top of a column that begins a little higher than its neighbour."""
        for below in range(start + 1, min(start + 4, len(bands))):
            if bands[below][0].box.top - bands[below - 1][0].box.bottom > 1.5 * self._size:
                break
            staggered = bands[below][0].box.top - bands[start][0].box.bottom < 0.5 * self._size
            if staggered and len(merged(inked[start] + inked[below], GUTTER * self._size)) > len(inked[below]):
                return True
            if len(inked[below]) > 1:
                return any(abs(inked[start][0][0] - left) < 2 * self._size for left, _ in inked[below][1:])
        return False

    def _columns(self, words: list[Word], spans: list[Span]) -> list[list[Word]] | None:
        """The columns; none for a table of prose; or None if this stretch is neither."""
        # Bullets and numbers in a margin belong to the text after them.
        spans = [
            spans[0],
            *(b for a, b in pairwise(spans) if a[1] - a[0] > 2 * self._size or b[0] - a[1] > 2 * self._size),
        ]
        if len(spans) < 2 or not all(columns := _split(words, spans, axis=0)):
            return None
        drawn = sorted((min(order), max(order)) for order in ([self._drawn[id(w)] for w in c] for c in columns))
        drawn_apart = words[0].confidence is None and all(a[1] < b[0] for a, b in pairwise(drawn))
        rows = [rows_of(column) for column in columns]
        least_words = 1 if drawn_apart and len(columns) == 2 else 3
        if max(map(len, rows)) < 3 or not all(_is_prose(lines, least_words) for lines in rows):
            return None
        if not drawn_apart and self._is_table(rows, spans[1][0]):
            return []
        return columns[::-1] if reads_backward(words) else columns

    def _is_table(self, columns: list[list[Line]], edge: float) -> bool:
        """Wordy cells look like columns, but they have rules between their rows, or gaps below the shorter cells."""
        first, second = ([line.box for line in lines] for lines in columns[:2])
        steps = [[b.top - a.top for a, b in pairwise(boxes)] for boxes in (first, second)]
        if max(map(median, steps)) > 1.8 * min(map(median, steps)):
            return True
        # Cells begin level with each other, though they end at different heights.
        tight = 1.15 * min(map(min, steps))
        left, right = (
            {
                round(box.top / self._size): round(step / self._size)
                for box, step in zip(boxes[1:], down, strict=True)
                if step > tight
            }
            for boxes, down in zip((first, second), steps, strict=True)
        )
        level = left.keys() & right.keys()
        fewer, more = sorted((len(left), len(right)))
        if len(level) >= max(2, 0.75 * fewer, 0.5 * more) and any(left[y] != right[y] for y in level):
            return True
        top, bottom = first[0].bottom, first[-1].top
        across = {round(r.top) for r in self._rules() if top < r.top < bottom and r.left < edge < r.right}
        return len(across) >= 2


def _is_prose(lines: list[Line], least_words: int) -> bool:
    texts = [line.text for line in lines]
    letters = sum(map(str.isalpha, "".join(texts)))
    return (
        len(lines) >= 2
        and median(len(_WORD.findall(text)) for text in texts) >= min(least_words, 2 if len(lines) >= 10 else 3)
        and letters > sum(map(str.isdigit, "".join(texts)))
        and 2 * sum(text.endswith((":", "：")) for text in texts) < len(texts)
    )


def _core(box: Box) -> Span:
    """The boxes of closely set lines overlap; their middles do not."""
    margin = (box.bottom - box.top) / 4
    return box.top + margin, box.bottom - margin


def _split(words: Sequence[Word], spans: list[Span], axis: int) -> list[list[Word]]:
    starts = [start for start, _ in spans[1:]]
    parts: list[list[Word]] = [[] for _ in spans]
    for word in words:
        parts[bisect_right(starts, (word.box[axis] + word.box[axis + 2]) / 2)].append(word)
    return parts
