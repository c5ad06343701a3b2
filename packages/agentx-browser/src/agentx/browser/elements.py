"""What a page holds, and how to name an element so that it can be found on another visit."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.async_api import Frame


@dataclass(frozen=True, slots=True)
class Locator:
    """An element by role and name, in any frame. Case is ignored, and it is an error if several match."""

    role: str
    name: str = ""
    within: str | None = None
    """Text near the start of the row or card that it is in."""
    index: int | None = None
    """Which of the remaining matches, from 0."""

    def __str__(self) -> str:
        return f'{self.role} "{self.name}"' + (f' within "{self.within}"' if self.within else "")

    def as_data(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, slots=True)
class Table:
    """A table's caption, label or id, and the text of its cells. Header rows are included."""

    name: str
    rows: list[list[str]]


@dataclass(frozen=True, slots=True)
class Element:
    frame: "Frame"
    ref: str
    role: str
    name: str
    distinction: str | None
    surroundings: list[str]
    url: str


def matches(locator: Locator, elements: Collection[Element]) -> list[Element]:
    name = " ".join(locator.name.split()).casefold()
    found = [element for element in elements if element.role == locator.role and element.name.casefold() == name]
    if locator.within:
        within = locator.within.casefold()
        found = [element for element in found if within in map(str.casefold, element.surroundings)]
    return found if locator.index is None else found[locator.index : locator.index + 1]


def describe(element: Element, elements: Collection[Element]) -> Locator:
    """The simplest locator that finds this element alone."""
    locator = Locator(element.role, element.name, within=element.distinction)
    found = matches(locator, elements)
    return replace(locator, index=found.index(element)) if len(found) > 1 else locator
