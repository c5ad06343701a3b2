"""What changed between two snapshots."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .views import REF, clip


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
