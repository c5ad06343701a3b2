"""A PDF's outline, metadata and form, through pypdf."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from .characters import tidy
from .errors import DamagedDocument
from .source import Source

if TYPE_CHECKING:
    from pypdf import PdfReader

T = TypeVar("T")
FormValue = str | bool | list[str] | None
_RADIO, _PUSH_BUTTON = 1 << 15, 1 << 16


@dataclass(frozen=True, slots=True)
class Heading:
    """An entry of the outline. Levels count from 1; `page` is None if it points nowhere."""

    title: str
    level: int
    page: int | None


def inspect(source: Source, password: str | None, part: Callable[["PdfReader"], T]) -> T:
    from pypdf import PdfReader

    with source.open() as file:
        try:
            reader = PdfReader(file)
            if reader.is_encrypted:
                reader.decrypt(password or "")
            return part(reader)
        except Exception as error:  # pypdf raises all kinds on broken files
            raise DamagedDocument(f"The {part.__name__} of {source.name} is damaged.") from error


def outline(reader: "PdfReader") -> tuple[Heading, ...]:
    def walk(items: list[Any], level: int) -> Iterator[Heading]:
        for item in items:
            if isinstance(item, list):
                yield from walk(item, level + 1)
            else:
                index = reader.get_destination_page_number(item)
                yield Heading(" ".join(tidy(item.title or "").split()), level, None if index is None else index + 1)

    return tuple(walk(reader.outline, 1))


def metadata(reader: "PdfReader") -> dict[str, str]:
    found: dict[str, Any] = {}
    with suppress(Exception):  # XMP is a second copy, and often malformed
        if xmp := reader.xmp_metadata:
            found = {"title": next(iter((xmp.dc_title or {}).values()), ""), "author": ", ".join(xmp.dc_creator or ())}
    if info := reader.metadata:
        found |= {key[1:].lower(): info[key] for key in info if info[key]}
        for key, name, date in (("creationdate", "created", "creation"), ("moddate", "modified", "modification")):
            found[name] = found.pop(key, "")
            with suppress(ValueError, AttributeError):
                found[name] = getattr(info, f"{date}_date").isoformat()
    return {key: tidy(value) for key, value in found.items() if isinstance(value, str) and value}


def form(reader: "PdfReader") -> dict[str, FormValue]:
    values: dict[str, FormValue] = {}
    for name, field in (reader.get_fields() or {}).items():
        kind, flags, value = field.get("/FT"), field.get("/Ff", 0), field.value
        value = value if value is None else value.get_object()
        if kind == "/Btn" and not flags & _PUSH_BUTTON:
            chosen = None if value in (None, "", "/", "/Off") else str(value).removeprefix("/")
            values[name] = chosen if flags & _RADIO else chosen is not None
        elif isinstance(value, list):
            values[name] = [str(item) for item in value]
        elif kind in ("/Tx", "/Ch") or isinstance(value, str):
            values[name] = str(value) if isinstance(value, str) else None
    return values
