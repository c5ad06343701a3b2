"""Finding files and lines with ripgrep."""

import asyncio
import base64
import os
import re
import shutil
import sysconfig
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from agentx.components import PathPolicy, ToolError

from ..output import MAX_CHARS, noted

MAX_RESULTS = 200
TIMEOUT = 60
_MAX_RECORD = 2**20
_LINE_CHARS = 300
_FLAGS = ("--no-config", "--no-messages", "--no-require-git", "--hidden", "--glob=!.git")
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
    if len(parts) == 1 and "/" not in pattern and (_MAGIC.search(pattern) or anywhere) and not real.is_dir():
        return Scope(policy.roots, f"**/{pattern}")
    # A name such as `[id]` is no wildcard if it exists.
    fixed = next(
        (
            at
            for at, part in enumerate(parts)
            if _MAGIC.search(part) and not policy.roots[0].joinpath(*parts[: at + 1]).exists()
        ),
        len(parts),
    )
    return Scope((policy.resolve(Path(*parts[:fixed])),), "/".join(parts[fixed:]))


async def find_files(policy: PathPolicy, pattern: str) -> str:
    def read(record: bytes) -> tuple[str, int, str]:
        return os.fsdecode(record), 0, ""

    scope = scope_of(policy, pattern, anywhere=True)
    found = await _search(policy, scope, ("--files", "--null"), b"\0", read)
    return found or "No files match."


async def find_lines(policy: PathPolicy, pattern: str, path: str) -> str:
    if "\0" in pattern or len(pattern) > 10_000:
        raise ToolError("The pattern must be at most 10000 characters, without NUL.")
    scope = scope_of(policy, path)
    if not scope.places[0].exists():
        raise ToolError(f"There is no file or folder {path}. Leave path out to search everything.")
    if not (scope.places[0].is_dir() or scope.places[0].is_file()):
        raise ToolError(f"{path} is not a regular file.")
    return await _search(policy, scope, ("--json", "--crlf", f"--regexp={pattern}"), b"\n", _match) or "No matches."


def _match(record: bytes) -> tuple[str, int, str] | None:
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
    policy: PathPolicy,
    scope: Scope,
    flags: Sequence[str],
    separator: bytes,
    read: Callable[[bytes], tuple[str, int, str] | None],
) -> str:
    # ripgrep's --glob would bring back ignored files. A file type does not, so it narrows by name and we do the rest.
    name = scope.glob.rpartition("/")[2]
    if re.fullmatch(r"[\w.*?-]*(\{[\w.,-]+\})?", name) and name.strip("*") and "**" not in name:
        flags = (*flags, f"--type-add=wanted:{name}", "--type=wanted")
    wanted, found, size, note = _matcher(scope.glob), set[tuple[str, int, str]](), 0, ""
    try:
        async with asyncio.timeout(TIMEOUT):
            for place in filter(Path.exists, scope.places):
                folder, target = (place, ()) if place.is_dir() else (place.parent, (f"./{place.name}",))
                prefix = f"{policy.display(folder)}/".removeprefix("./")
                excluded = tuple(
                    f"{path.as_posix()}/".removeprefix(f"{folder.as_posix()}/") for path in policy.excluded
                )
                async with aclosing(_ripgrep((*flags, *target), folder, separator)) as batches:
                    async for batch in batches:
                        for path, line, text in filter(None, map(read, batch)):
                            path = path.replace(os.sep, "/").removeprefix("./")
                            if not wanted(path) or f"{path}/".startswith(excluded):
                                continue
                            if any(map(policy.is_secret, path.split("/"))):
                                continue
                            size += len(prefix) + len(path) + len(text) + 1
                            if len(found) == MAX_RESULTS or size > MAX_CHARS:
                                return _listed(found, f"Only {len(found)} are shown. Narrow the search for the rest.")
                            found.add((prefix + path, line, text))
    except TimeoutError:
        note = f"Stopped after {TIMEOUT} s, so there may be more. Search a smaller folder."
    return _listed(found, note)


def _listed(found: set[tuple[str, int, str]], note: str) -> str:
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


async def _ripgrep(arguments: Sequence[str], folder: Path, separator: bytes) -> AsyncGenerator[list[bytes], None]:
    """Records as they arrive. Only the start of an overlong one is kept."""
    program = shutil.which("rg") or shutil.which("rg", path=sysconfig.get_path("scripts"))
    if not program:
        raise ToolError("Searching needs ripgrep, which is not installed. Install it so that `rg` is on PATH.")
    pipe, nothing = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        program, *_FLAGS, *arguments, cwd=folder, stdin=nothing, stdout=pipe, stderr=pipe
    )
    assert process.stdout
    try:
        partial = b""
        while chunk := await process.stdout.read(2**16):
            first, *others = chunk.split(separator)
            *records, partial = partial + first[: max(_MAX_RECORD - len(partial), 0)], *others
            yield records
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        raise
    finally:
        _, complaint = await process.communicate()
    if process.returncode not in (0, 1) and complaint and b"No files were searched" not in complaint:
        raise ToolError(f"The search failed: {complaint.decode(errors='replace').strip()[:1000]}")
