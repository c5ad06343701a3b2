"""Entries as JSON, with images and files set aside by hash."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated

from pydantic import Discriminator, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from agentx.components import dump_json

from ..errors import DamagedJournal
from .entries import Entry

FORMAT = 1


@cache
def _adapter() -> TypeAdapter[list[Entry]]:
    return TypeAdapter(list[Annotated[Entry, Discriminator("type")]])


def encode(entry: Entry, blobs: dict[str, bytes] | None = None) -> bytes:
    """One line of JSON. Media goes into `blobs` by hash, or inline as base64 without it."""
    try:
        return _adapter().serializer.to_json([entry], context=blobs)[1:-1]
    except PydanticSerializationError:  # a lone surrogate
        return dump_json(_adapter().dump_python([entry], context=blobs, mode="json")[0])


def decode(
    lines: Sequence[bytes], blobs: Mapping[str, bytes] | None = None, *, where: str, first: int = 1
) -> list[Entry]:
    """Read what `encode` wrote. An error names `where`, and the entry's number counted from `first`."""
    try:
        entries = _adapter().validate_json(b"[%b]" % b",".join(lines), context=blobs)
        if len(entries) == len(lines):
            return entries
        cause = None
    except (ValidationError, KeyError) as error:
        cause = error
    if len(lines) == 1:
        raise damaged(where, first) from cause
    return [decode([line], blobs, where=where, first=number)[0] for number, line in enumerate(lines, first)]


def damaged(where: str, number: int) -> DamagedJournal:
    return DamagedJournal(f"Entry {number} of {where} is damaged, missing or from a newer AgentX. Restore a backup.")


def check_format(version: int, where: str) -> None:
    if version > FORMAT:
        raise DamagedJournal(f"{where} has format {version}, and this AgentX reads up to {FORMAT}. Upgrade AgentX.")
