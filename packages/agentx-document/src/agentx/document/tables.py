"""Tables, found from ruled grids and from text that lines up."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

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
    _lines: tuple[Line, ...] = field(default=(), repr=False, compare=False)
    """Each row's words, cell by cell."""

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


def flow(blocks: Sequence[Sequence[Line]], tables: Sequence[Table]) -> Iterator[Line | Table]:
    """The page's lines, with each table in the place of its own."""
    owners = {id(word): table for table in tables for line in table._lines for word in line.words}
    shown = set()
    if not tables:
        yield from chain(*blocks)
        return
    for line in (line for block in blocks for line in block):
        if rest := tuple(word for word in line.words if id(word) not in owners):
            yield Line(rest)
        for word in line.words:
            if (table := owners.get(id(word))) and id(table) not in shown:
                shown.add(id(table))
                yield table


def has_cells(blocks: Sequence[Sequence[Line]]) -> bool:
    """A quick sign that looking for tables is worth it."""
    return sum(len(line.cells) > 1 for block in blocks for line in block) > 1


def by_cells(blocks: Sequence[Sequence[Line]], rules: Callable[[], Sequence[Box]]) -> list[Line]:
    """The page's lines, with a row of a table as one line, however its cells wrap."""
    parts = flow(blocks, find_tables(0, blocks, rules()) if has_cells(blocks) else ())
    return [line for part in parts for line in (part._lines if isinstance(part, Table) else (part,))]


def _ordered(cell: Sequence[Word]) -> tuple[Word, ...]:
    return tuple(word for line in rows_of(cell) for word in line.words)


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
    return _table(page, box, [row for band in bands for row in _unstacked(band)])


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
        if len(cells := line.cells) == 1 and not run:
            continue
        size = type_size(line.words)
        spans = [(cell.box.left, cell.box.right) for cell in cells]
        wider, apart = merged(columns + spans, 0), (line.box.top - bottom) / size
        fits = len(wider) >= max(len(columns), len(cells), 2) and len(wider) <= max(len(columns), len(cells)) + 1
        if len(run) > 1 and len(cells) > len(columns) and apart > 0.8:  # the header of another table
            fits = False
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
    # The parts of a formula line up too, and so does a list of contents.
    texts = [cell.text for cells in run for cell in cells]
    plain = sum(bool(_DATUM.search(text)) and not _FORMULA.search(text) for text in texts)
    if plain <= 0.7 * len(texts) or max(map(len, texts)) < 3:
        return None
    gaps = [(below[0].box.top - above[0].box.bottom) / type_size(below[0].words) for above, below in pairwise(run)]
    padded = [gap > min(gaps) + 0.2 for gap in gaps]
    rows: list[list[list[Word]]] = []
    for cells, spaced in zip(run, [True, *padded], strict=True):
        wordy = all(any(map(str.isalpha, cell.text)) for cell in cells)
        runs_on = len(cells) < len(starts) or any(cell.text[0].islower() for cell in cells)
        wraps = not spaced and (len(cells) == 1 or (sum(padded) > 1 and wordy and runs_on))
        if not wraps:
            rows.append([[] for _ in starts])
        for cell in cells:
            rows[-1][bisect_right(starts, cell.box.left) - 1] += cell.words
    return _table(page, Box.around(boxes), rows)


def _table(page: int, box: Box, rows: list[list[list[Word]]]) -> Table | None:
    columns = [column for column in zip(*filter(any, rows), strict=True) if any(column)]
    if len(columns) < 2 or len(columns[0]) < 2:
        return None
    if 2.5 * sum(map(bool, chain(*columns))) < len(columns) * len(columns[0]):  # labels in a diagram
        return None
    cells = [[_ordered(cell) for cell in row] for row in zip(*columns, strict=True)]
    texts = tuple(tuple(rejoin(Line(cell).text) for cell in row) for row in cells)
    return Table(page, box, texts, tuple(Line(tuple(chain(*row))) for row in cells))
