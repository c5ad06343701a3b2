"""Showing part of a file, in memory that does not grow with the file."""

import io
from pathlib import Path
from typing import BinaryIO

from agentx.components import Image, ToolError

from ..formats import encoding_of, image_type, text_of
from ..output import MAX_CHARS, noted
from .disk import MAX_BYTES, fingerprint, size_of

_CHUNK = 2**18


def show(file: Path, name: str, start: int, lines: int, column: int) -> tuple[str | Image, str | None]:
    """What the model sees of a file, and the fingerprint of the whole if it is small enough to be changed."""
    data = file.read_bytes() if size_of(file, name) <= MAX_BYTES else None
    with file.open("rb") if data is None else io.BytesIO(data) as stream:
        head = stream.read(4096)
        stream.seek(0)
        if not (image := image_type(head)):
            if "\0" in text_of(head):
                raise ToolError(f"{name} is a binary file. Only text and PNG, JPEG, GIF or WebP images can be read.")
            return _excerpt(stream, encoding_of(head), start, lines, column), fingerprint(data)
    if data is None:
        raise ToolError(f"{name} is an image of over {MAX_BYTES >> 20} MB. Make a smaller copy.")
    return Image(data, image), fingerprint(data)


def _excerpt(stream: BinaryIO, encoding: str, start: int, lines: int, column: int) -> str:
    with io.TextIOWrapper(stream, encoding, "replace") as text:
        line, rest = 1, ""
        while line < start and (chunk := text.read(_CHUNK)):
            count = min(chunk.count("\n"), start - line)
            line += count
            rest = chunk.split("\n", count)[-1] if line == start else ""
        skip = column - 1
        while len(rest) <= skip + MAX_CHARS and (chunk := text.read(_CHUNK)):
            passed = min(skip, len(rest.partition("\n")[0]))
            rest, skip = rest[passed:] + chunk, skip - passed
            if "\n" in rest[:skip]:
                break
    if skip and len(rest.partition("\n")[0]) < skip:
        raise ToolError(f"Line {start} has fewer than {column} characters.")
    if not (rest := rest[skip:]):
        return noted("", "The file is empty." if (start, column) == (1, 1) else f"The file ends at line {line}.")

    window, more = rest[:MAX_CHARS], ""
    whole = min(window.count("\n"), lines)
    if whole == lines or (whole and len(rest) > MAX_CHARS):
        window = window.removesuffix(window.split("\n", whole)[-1])
    if len(window) < len(rest) and whole:
        more = f"Lines {start}-{start + whole - 1}. For more, use start={start + whole}."
    elif len(window) < len(rest):
        more = f"Line {start} is cut. For more, use start={start}, column={column + len(window)}."
    return noted(window, "Bytes that are not UTF-8 are shown as \ufffd." if "\ufffd" in window else "", more)
