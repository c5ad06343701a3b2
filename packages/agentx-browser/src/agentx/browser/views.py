"""Lines of a snapshot as the model gets them: one page of them, or the matches of a search."""

import re
from collections.abc import Sequence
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
