"""Unified diffs."""

import re
from collections.abc import Sequence

from ..formats import text_of

MAX_DIFF_LINES = 10_000
_CONTEXT = 3


def unified(old: tuple[str, bytes], new: tuple[str, bytes]) -> str:
    """A unified diff of two named contents."""
    import difflib

    a, b = (re.findall(r".*\n|.+", text_of(data)) for _, data in (old, new))
    header = f"--- {old[0]}\n+++ {new[0]}\n"
    if any("\0" in line for line in (*a, *b)):
        return "" if old[1] == new[1] else f"{header}Binary files differ.\n"
    # difflib is quadratic, so it gets only the stretch that differs.
    head = shared(a, b)
    tail = shared(a[head:][::-1], b[head:][::-1])
    if min(len(a), len(b)) - head - tail > MAX_DIFF_LINES:
        return f"{header}Lines {head + 1}-{len(a) - tail} differ: over {MAX_DIFF_LINES} lines, too many to compare.\n"
    # Its context is tagged, so that each such line can only be matched with itself.
    first = max(head - _CONTEXT, 0)
    above, below = (
        [f"\0{side}{at}{line}" for at, line in enumerate(context)]
        for side, context in (("<", a[first:head]), (">", a[len(a) - tail :][:_CONTEXT]))
    )
    a, b = (above + lines[head : len(lines) - tail] + below for lines in (a, b))
    lines = [re.sub("\0..", "", line) for line in difflib.unified_diff(a, b, n=_CONTEXT)][2:]
    for index, line in enumerate(lines):
        if line.startswith("@@"):
            lines[index] = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + first), line)
        elif not line.endswith("\n"):
            lines[index] += "\n\\ No newline at end of file\n"
    return header + "".join(lines) if lines else ""


def shared(a: Sequence[str], b: Sequence[str]) -> int:
    """How many leading items are the same."""
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
