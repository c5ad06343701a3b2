"""Tables, found from ruled grids and from text that lines up."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .characters import rejoin
from .geometry import Box, Line, Span, Word, merged, rows_of, type_size

TOUCH = 3
_MARKER = re.compile(r"\W|\(?\w{1,2}[.)]|\[\w+\]")
_DATUM = re.compile(r"\w{2}|^[\W\d]*\d[\W\d]*$|^[-–xX✓]$")
_FORMULA = re.compile(r"[={}\u2190-\u2211\u2213-\u22ff\ue000-\uf8ff]|(?:\. ?){5}")


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of equal length. A cell that spans several has its text in one of them."""

    page: int
    box: Box
    rows: tuple[tuple[str, ...], ...]

    def to_markdown(self) -> str:
        """With the first row as the header."""
        head, *body = ([re.sub(r"[|\\<\[]", r"\\\g<0>", cell) for cell in row] for row in self.rows)
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def find_tables(page: int, blocks: Sequence[Sequence[Line]], rules: Sequence[Box]) -> list[Table]:
    words = [word for block in blocks for line in block for word in line.words]
    tables = [table for grid in _grids(rules) if (table := _ruled(page, grid, words))]
    ruled = [table.box for table in tables]
    for block in blocks:
        free = [line for line in block if not any(box.holds(line.box) for box in ruled)]
        tables += (table for run in _runs(free) if (table := _aligned(page, run)))
    return sorted(tables, key=lambda table: table.box.top)


def _text(words: Sequence[Word]) -> str:
    return rejoin(" ".join(line.text for line in rows_of(words)))


def _grids(rules: Sequence[Box]) -> Iterator[list[Box]]:
    """Groups of rules that touch, found by cutting wherever there is a clear strip."""
    for axis in (1, 0):
        spans = merged([(rule[axis], rule[axis + 2]) for rule in rules], TOUCH)
        if len(spans) > 1:
            starts, parts = [start for start, _ in spans], [list[Box]() for _ in spans]
            for rule in rules:
                parts[bisect_right(starts, rule[axis]) - 1].append(rule)
            for part in parts:
                yield from _grids(part)
            return
    if len(rules) >= 5:
        yield list(rules)


def _ruled(page: int, grid: list[Box], words: Sequence[Word]) -> Table | None:
    box = Box.around(grid)
    uprights = [rule for rule in grid if rule.height > rule.width]
    xs = [x for x, _ in merged([(x, x) for x in (box.left, box.right, *(rule.left for rule in uprights))], TOUCH)]
    levels = (rule.top for rule in grid if rule.width > rule.height)
    ys = [y for y, _ in merged([(y, y) for y in (box.top, box.bottom, *levels)], TOUCH)]
    inside = [word for word in words if box.holds(word.box)]
    if len(xs) < 3 or len(ys) < 3 or len(xs) * len(ys) > 20 * len(inside):
        return None
    bands: list[list[list[Word]]] = [[[] for _ in xs] for _ in ys]
    for row in rows_of(inside):
        y = row.box.middle[1]
        walls = sorted([box.left, *(rule.left for rule in uprights if rule.top <= y <= rule.bottom)])
        for word in row.words:
            wall = walls[bisect_right(walls, word.box.middle[0]) - 1]
            bands[bisect_right(ys, word.box.middle[1]) - 1][bisect_right(xs, wall + 0.01) - 1].append(word)
    rows = [[_text(cell) for cell in row] for band in bands for row in _unstacked(band)]
    return _table(page, box, rows)


def _unstacked(band: list[list[Word]]) -> list[list[list[Word]]]:
    """Some tables rule their columns but not their rows. There, each line of a column of figures starts a row."""
    stacks = [rows_of(cell) for cell in band if cell]
    figures = max((s for s in stacks if not any(c.isalpha() for line in s for c in line.text)), key=len, default=[])
    if len(figures) < 2 or sum(len(stack) >= len(figures) for stack in stacks) < 2:
        return [band]
    tops = [line.box.top for line in figures[1:]]
    return [
        [[word for word in cell if bisect_right(tops, word.box.middle[1]) == row] for cell in band]
        for row in range(len(figures))
    ]


def _runs(lines: Sequence[Line]) -> Iterator[list[tuple[Line, ...]]]:
    """Stretches of lines whose cells keep to the same columns."""
    run: list[tuple[Line, ...]] = []
    columns: list[Span] = []
    bottom = 0.0
    for line in lines:
        cells, size = line.cells, type_size(line.words)
        spans = [(cell.box.left, cell.box.right) for cell in cells]
        wider, apart = merged(columns + spans, 0), (line.box.top - bottom) / size
        fits = len(wider) >= max(len(columns), len(cells), 2) and len(wider) <= max(len(columns), len(cells)) + 1
        if not (run and fits and apart < (2.5 if len(cells) > 1 else 0.6)):
            yield run
            run, wider = [], spans
        if run or len(cells) > 1:
            run.append(cells)
        columns, bottom = wider, line.box.bottom
    yield run


def _aligned(page: int, run: list[tuple[Line, ...]]) -> Table | None:
    while run and len(run[-1]) == 1 and not run[-1][0].text[0].islower():
        run.pop()
    boxes = [cell.box for cells in run for cell in cells]
    starts = [start for start, _ in merged([(box.left, box.right) for box in boxes], 0)]
    full = [cells for cells in run if len(cells) > 1]
    if len(full) < max(2 if len(starts) > 2 else 3, len(run) / 3):
        return None
    if len(starts) == 2 and all(_MARKER.fullmatch(cells[0].text) for cells in full):  # a list
        return None
    rows: list[list[list[Word]]] = []
    for cells in run:
        if len(cells) > 1:  # a lone cell is the rest of the one above
            rows.append([[] for _ in starts])
        for cell in cells:
            rows[-1][bisect_right(starts, cell.box.left) - 1] += cell.words
    texts = [[_text(cell) for cell in row] for row in rows]
    # The parts of a formula line up too, and so does a list of contents.
    filled = [text for row in texts for text in row if text]
    plain = sum(bool(_DATUM.search(text)) and not _FORMULA.search(text) for text in filled)
    return _table(page, Box.around(boxes), texts) if plain > 0.7 * len(filled) and max(map(len, filled)) > 2 else None


def _table(page: int, box: Box, rows: list[list[str]]) -> Table | None:
    columns = [column for column in zip(*filter(any, rows), strict=True) if any(column)]
    if len(columns) < 2 or len(columns[0]) < 2:
        return None
    cells = [cell for column in columns for cell in column if cell]
    if 2.5 * len(cells) < len(columns) * len(columns[0]):  # labels in a diagram
        return None
    return Table(page, box, tuple(zip(*columns, strict=True)))
