"""Finding files and lines, within a policy."""

import asyncio
import base64
import os
import re
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from agentx.components import PathPolicy, ToolError

from ..output import MAX_CHARS, noted
from .ripgrep import narrowing, records

MAX_RESULTS = 200
TIMEOUT = 60
_LINE_CHARS = 300
Hit = tuple[str, int, str]
"""A path, a line number to sort by, and what follows the path."""
_MAGIC = re.compile(r"[*?\[{]")


@dataclass(frozen=True, slots=True)
class Scope:
    """Where to search, and a glob that paths below there must match."""

    places: tuple[Path, ...]
    glob: str = ""


def scope_of(policy: PathPolicy, pattern: str, *, anywhere: bool = False) -> Scope:
    """Split a path or glob at its first wildcard. With `anywhere`, a bare name is looked for in every folder."""
    if len(pattern) > 1000 or pattern.count("*") > 16:
        raise ToolError("The pattern is too long. Use at most 1000 characters and 16 stars.")
    real, parts = policy.resolve(pattern), Path(pattern).parts
    if not parts:
        return Scope(policy.roots)
    if len(parts) == 1 and "/" not in pattern and (_MAGIC.search(pattern) or anywhere) and not os.path.isdir(real):
        return Scope(policy.roots, f"**/{pattern}")
    # A name such as `[id]` is no wildcard if it exists.
    fixed = next(
        (
            at
            for at, part in enumerate(parts)
            if _MAGIC.search(part) and not os.path.exists(policy.roots[0].joinpath(*parts[: at + 1]))
        ),
        len(parts),
    )
    return Scope((policy.resolve(Path(*parts[:fixed])),), "/".join(parts[fixed:]))


async def find_files(policy: PathPolicy, pattern: str) -> str:
    def read(record: bytes) -> Hit:
        return os.fsdecode(record), 0, ""

    scope = scope_of(policy, pattern, anywhere=True)
    found = await _search(policy, scope, ("--files", "--null"), b"\0", read)
    return found or "No files match."


async def find_lines(policy: PathPolicy, pattern: str, path: str) -> str:
    if "\0" in pattern or len(pattern) > 10_000:
        raise ToolError("The pattern must be at most 10000 characters, without NUL.")
    scope = scope_of(policy, path)
    if not os.path.exists(scope.places[0]):
        raise ToolError(f"There is no file or folder {path}. Leave path out to search everything.")
    if not (scope.places[0].is_dir() or scope.places[0].is_file()):
        raise ToolError(f"{path} is not a regular file.")
    return await _search(policy, scope, ("--json", "--crlf", f"--regexp={pattern}"), b"\n", _match) or "No matches."


def _match(record: bytes) -> Hit | None:
    if not record.startswith(b'{"type":"match"'):
        return None
    match = from_json(record, allow_partial=True)["data"]
    path = os.fsdecode(_bytes(match["path"]))
    if not match.get("submatches"):
        return path, 0, ": (a match in a line too long to show)"
    line, at = _bytes(match["lines"]).rstrip(b"\r\n"), match["submatches"][0].get("start", 0)
    begin = max(at - _LINE_CHARS // 3, 0) if len(line) > _LINE_CHARS else 0
    text = line[begin:].decode(errors="replace")
    shown = ("…" if begin else "") + text[:_LINE_CHARS] + ("…" if len(text) > _LINE_CHARS else "")
    return path, match["line_number"], f":{match['line_number']}:{shown}"


def _bytes(value: dict[str, Any]) -> bytes:
    return value["text"].encode() if "text" in value else base64.b64decode(value["bytes"])


async def _search(
    policy: PathPolicy, scope: Scope, flags: Sequence[str], separator: bytes, read: Callable[[bytes], Hit | None]
) -> str:
    found, size = set[Hit](), 0
    try:
        async with asyncio.timeout(TIMEOUT):
            for place in filter(os.path.exists, scope.places):
                folder, target = (place, "./") if place.is_dir() else (place.parent, f"./{place.name}")
                prefix, shown = f"{policy.display(folder)}/".removeprefix("./"), _filter(policy, folder, scope.glob)
                rules = await narrowing(folder, scope.glob, scout="--files" in flags)
                async with aclosing(records([*flags, target], folder, rules, separator)) as batches:
                    async for batch in batches:
                        for path, line, text in filter(None, map(read, batch)):
                            if not shown(path := path.replace(os.sep, "/").removeprefix("./")):
                                continue
                            size += len(prefix) + len(path) + len(text) + 1
                            if len(found) == MAX_RESULTS or size > MAX_CHARS:
                                return _listed(found, f"Only {len(found)} are shown. Narrow the search for the rest.")
                            found.add((prefix + path, line, text))
    except TimeoutError:
        return _listed(found, f"Stopped after {TIMEOUT} s, so there may be more. Search a smaller folder.")
    return _listed(found, "")


def _filter(policy: PathPolicy, folder: Path, pattern: str) -> Callable[[str], bool]:
    """Whether a path below `folder` was asked for and may be shown."""
    matches = _matcher(pattern)
    excluded = tuple(f"{path.as_posix()}/".removeprefix(f"{folder.as_posix()}/") for path in policy.excluded)
    return lambda path: (
        bool(matches(path)) and not (f"{path}/".startswith(excluded) or any(map(policy.is_secret, path.split("/"))))
    )


def _listed(found: set[Hit], note: str) -> str:
    return noted("\n".join(path + text for path, _, text in sorted(found)), note)


def _matcher(pattern: str) -> Callable[[str], object]:
    if not pattern:
        return bool
    from wcmatch import glob

    try:
        regexes, _ = glob.translate(pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX)
        return re.compile("|".join(regexes)).match
    except Exception as error:  # wcmatch does not export its errors
        raise ToolError(f"That is not a usable glob: {error}.") from None
