"""Which pages were asked for."""

import re
from collections.abc import Iterable

from agentx.core import InvalidArgument

Pages = int | str | Iterable[int] | None


def select(pages: Pages, count: int) -> list[int]:
    """Page numbers in order, each once."""
    if pages is None:
        return list(range(1, count + 1))
    chosen = set()
    for number in _parse(pages, count) if isinstance(pages, str) else [pages] if isinstance(pages, int) else pages:
        if not isinstance(number, int) or not 1 <= number <= count:
            raise InvalidArgument(f"There is no page {number!r}. The pages run from 1 to {count}.")
        chosen.add(number)
    if not chosen:
        raise InvalidArgument("No pages were chosen.")
    return sorted(chosen)


def _parse(text: str, count: int) -> Iterable[int]:
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,9})\s*(?:([-–])\s*(\d{0,9})\s*)?", part)
        if not found or (found[3] and int(found[3]) < int(found[1])):
            raise InvalidArgument(f"Expected pages such as 3, 1-5 or 2,7-, not {text[:50]!r}.")
        first = int(found[1])
        yield from range(first, (int(found[3] or max(count, first)) if found[2] else first) + 1)
