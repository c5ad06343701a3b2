"""New bytes for a file, with its encoding, line endings and every untouched byte kept."""

import re

from agentx.components import ToolError

from ..formats import encoding_of
from .diffs import shared

# Text is matched as `read_file` shows it: any line ending as \n, and a byte that is not UTF-8 as U+FFFD.
_NEWLINE = re.compile(r"\r\n|\r(?!\n)|(?<!\r)\n")
_FOREIGN = re.compile("[\udc80-\udcff]")


def _decode(data: bytes, name: str) -> str:
    """Text that encodes back to exactly `data`."""
    try:
        text = data.decode(encoding_of(data), "surrogateescape")
        if "\0" not in text and _encode(text, data) == data:
            return text
    except UnicodeError:
        pass
    raise ToolError(f"{name} is binary, or in an encoding that cannot be written back unchanged.")


def rewritten(data: bytes | None, content: str, name: str) -> bytes:
    """`content` in the manner of the file that it replaces."""
    text = _decode(data or b"", name)
    _check_fits(content, text, name)
    return _encode(content if "\r" in content else content.replace("\n", _newline(text)), data or b"")


def edited(data: bytes | None, old: str, new: str, name: str, *, every: bool = False) -> bytes:
    """`data` with `old` replaced. An empty `old` fills a new or empty file."""
    if not old:
        if data:
            raise ToolError(f"old is empty, but {name} is not. Give the text to replace.")
        return new.encode()
    if data is None:
        raise ToolError(f"There is no file {name}. Find it with glob.")
    text, old, new = _decode(data, name), _NEWLINE.sub("\n", old), _NEWLINE.sub("\n", new)
    if old == new:
        raise ToolError("old and new are the same, so there is nothing to change.")
    # What old and new share is only there to find the place, so it keeps its bytes.
    before = old[: shared(old, new)]
    old, new = old[len(before) :], new[len(before) :]
    after = old[len(old) - shared(old[::-1], new[::-1]) :]
    old, new = old.removesuffix(after), new.removesuffix(after)
    pattern = re.compile(f"({_as_shown(before)}){_as_shown(old)}({_as_shown(after)})")
    if not (first := pattern.search(text)):
        close = "".join((before + old + after).split()) in "".join(text.split())
        hint = ", though text that differs only in white space was" * close
        raise ToolError(f"old was not found in {name}{hint}. Read the file and copy the text exactly.")
    if not every and pattern.search(text, first.start() + 1):
        raise ToolError(f"old occurs more than once in {name}. Include more of the lines around it.")
    _check_fits(new, text, name)
    new = new.replace("\n", _newline(text, first.start()))
    return _encode(pattern.sub(lambda match: match[1] + new + match[2], text), data)


def _as_shown(text: str) -> str:
    return re.escape(text).replace("\\\n", f"(?:{_NEWLINE.pattern})").replace("\ufffd", "[\ufffd\udc80-\udcff]")


def _newline(text: str, near: int = 0) -> str:
    found = _NEWLINE.search(text, near) or _NEWLINE.search(text)
    return found[0] if found else "\n"


def _check_fits(new: str, text: str, name: str) -> None:
    if not new.isascii() and _FOREIGN.search(text):
        raise ToolError(f"{name} is not UTF-8, so only ASCII can be put in it. Edit around the other characters.")


def _encode(text: str, like: bytes) -> bytes:
    return text.encode(encoding_of(like), "surrogateescape")
