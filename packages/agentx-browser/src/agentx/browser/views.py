"""Lines of a snapshot as the model gets them: a page, the matches of a search, or what changed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from agentx.components import ToolError

REF = re.compile(r"\[ref=(e\d+)\]")
SAMPLE_ROWS = 10


def clip(text: str, size: int) -> str:
    return text if len(text) <= size else text[: size - 1] + "…"


def paginate(lines: Sequence[str], size: int) -> list[str]:
    text, pages, start = "\n".join(lines), [], 0
    while len(text) - start > size:
        cuts = (text.rfind(gap, start + size // 2, start + size) for gap in "\n ")
        end = next((cut for cut in cuts if cut > 0), start + size)
        pages.append(text[start:end])
        start = end + text[end].isspace()
    return [*pages, text[start:]]


def page_of(lines: Sequence[str], number: int, size: int) -> tuple[str, str]:
    """One page, and a note on how to get the others."""
    pages = paginate(lines, size)
    if not 1 <= number <= len(pages):
        raise ToolError(f"There is no page {number}. The last is {len(pages)}.")
    note = f"Page {number} of {len(pages)}. browser_snapshot takes page= for another, or find= to search them all."
    return pages[number - 1], note if len(pages) > 1 else ""


def overview(lines: Sequence[str], size: int) -> tuple[str, str]:
    """A first look. If the page is too long, its big tables are cut short so that what follows them shows."""
    pages = len(paginate(lines, size))
    folded: list[str] = []
    for is_table, group in groupby(lines, _is_row):
        run = list(group)
        big = is_table and len(run) > 3 * SAMPLE_ROWS
        folded += [*run[:SAMPLE_ROWS], f"({len(run) - SAMPLE_ROWS} more rows)"] if big else run
    if pages == 1 or len(folded) == len(lines):
        return page_of(lines, 1, size)
    return paginate(folded, size)[0], f"Shortened. browser_snapshot has it all: find= to search, or page= 1 to {pages}."


def _is_row(line: str) -> bool:
    return line.lstrip().startswith("| ")


def search(lines: Sequence[str], query: str) -> list[str]:
    """Lines with the phrase, or else with all its words. A row comes with its table's head, others with neighbours."""
    words = query.casefold().split()
    folded = [line.casefold() for line in lines]
    phrase = " ".join(words)
    hits = {at for at, line in enumerate(folded) if phrase in line}
    hits = hits or {at for at, line in enumerate(folded) if all(word in line for word in words)}
    shown, head = set(hits), None
    for at, line in enumerate(lines):
        head = (at if head is None else head) if _is_row(line) else None
        if at in hits:
            shown.update(range(max(at - 1, 0), min(at + 5, len(lines))) if head is None else [head])
    found: list[str] = []
    for at in sorted(shown):
        found += ["…"] if found and at - 1 not in shown else []
        found.append(lines[at] if at in hits or REF.search(lines[at]) else clip(lines[at], 200))
    return found


@dataclass(slots=True)
class _Change:
    after: str
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def changes(old: Sequence[str], new: Sequence[str]) -> list[str] | None:
    """Added (+) and removed (-) lines, or None when most of the page is different."""
    found = list(_compare(old, new))
    size = sum(map(len, new))
    added, removed = (sum(len(line) for c in found for line in getattr(c, side)) for side in ("added", "removed"))
    if max(added, removed) > size * 0.8:
        return None
    alive = {ref for change in found for line in change.added for ref in REF.findall(line)}
    alike = Counter(REF.sub("", line) for line in new)
    lines = []
    for change in found:
        # A control that is still there needs only its new line.
        gone = [line for line in change.removed if alive.isdisjoint(REF.findall(line))]
        # Text, or one of several controls that read the same, means little without the line before it.
        first = change.added[0] if change.added else ""
        if change.after and first and (not REF.search(first) or alike[REF.sub("", first)] > 1):
            lines.append(f"  {change.after if len(change.after) <= 80 else '…' + change.after[-60:].partition(' ')[2]}")
        # Without their refs, which no longer work.
        shown = [f"- {clip(REF.sub('', line).strip(), 80)}" for line in gone]
        lines += shown if len(shown) <= 4 else [shown[0], f"- ({len(shown) - 2} more lines)", shown[-1]]
        lines += [f"+ {line}" for line in change.added]
    return lines


def _compare(old: Sequence[str], new: Sequence[str]) -> Iterator[_Change]:
    """In one pass, where difflib is quadratic: at a mismatch, give up the line whose next match is further off."""
    in_old, in_new = _positions(old), _positions(new)
    change, i, j = _Change(""), 0, 0
    while i < len(old) and j < len(new):
        if old[i] == new[j]:
            if change.removed or change.added:
                yield change
            change, i, j = _Change(new[j]), i + 1, j + 1
        elif _distance(in_new[old[i]], j) >= _distance(in_old[new[j]], i):
            change.removed.append(old[i])
            i += 1
        else:
            change.added.append(new[j])
            j += 1
    change.removed += old[i:]
    change.added += new[j:]
    if change.removed or change.added:
        yield change


def _positions(lines: Sequence[str]) -> defaultdict[str, deque[int]]:
    positions: defaultdict[str, deque[int]] = defaultdict(deque)
    for at, line in enumerate(lines):
        positions[line].append(at)
    return positions


def _distance(positions: deque[int], start: int) -> float:
    while positions and positions[0] < start:
        positions.popleft()
    return positions[0] - start if positions else float("inf")
