"""Mistakes in a workflow's definition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from agentx.core import InvalidArgument

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """One mistake, with the keys that lead to it."""

    path: Path
    message: str
    place: str = ""
    """The file and line, if it came from one."""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.place, ".".join(map(str, self.path)), self.message]))


class InvalidWorkflow(InvalidArgument):
    """The workflow cannot run. `problems` has every reason."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("The workflow is invalid:" + "".join(f"\n  {problem}" for problem in problems))
        self.problems = tuple(problems)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    names = [each for each in known if isinstance(each, str)]
    close = get_close_matches(str(name), names[:200], 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(names[:20]) or 'none'}."
    return f"There is no {what} {name!r}. {hint}"
