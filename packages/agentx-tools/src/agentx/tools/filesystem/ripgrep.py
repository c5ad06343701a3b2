"""Running ripgrep."""

import asyncio
import os
import re
import shutil
import sysconfig
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from pathlib import Path

from agentx.components import ToolError

MAX_RECORD = 2**20
_MAX_SCOUTED = 1000
_PIPE_ROOM = 8192
_FLAGS = ("--no-config", "--no-messages", "--no-require-git", "--hidden", "--glob=!.git")


async def narrowing(folder: Path, glob: str, *, scout: bool) -> str:
    """Ignore rules that leave out most of the paths that miss `glob`, and none that match.

    --glob would bring back ignored files, but rules of our own rank below .gitignore. --glob is twice as fast at
    listing, though, so a `scout` uses it to find the few folders that are worth a second look.
    """
    wide = re.sub(r"\**((\?|\[[\w!^-]+\])\**)+", "*", glob)  # ripgrep's ? and [] match bytes, not characters
    if os.name != "posix" or not re.fullmatch(r"([\w./*-]|\{[\w.-]+(,[\w.-]+)+\})+", wide):
        return ""
    everywhere = f"*\n!/{wide}\n!*/\n"
    if not scout:
        return everywhere
    count, folders = 0, set[bytes]()
    async with aclosing(records(["--files", "--null", f"--glob=/{wide}", "./"], folder, "", b"\0")) as found:
        async for batch in found:
            if (count := count + len(batch)) > _MAX_SCOUTED:
                return everywhere
            for parent in set(map(os.path.dirname, batch)):
                while parent != b"." and parent not in folders:
                    folders.add(parent)
                    parent = os.path.dirname(parent)
    names = (re.sub(rb"[^\w./-]+", b"*", name[1:]).decode() for name in folders)
    rules = f"*\n!/{wide}\n" + "".join(f"!{name}/\n" for name in names)
    return rules if len(rules.encode()) <= _PIPE_ROOM else everywhere


async def records(
    arguments: Sequence[str], folder: Path, rules: str, separator: bytes
) -> AsyncGenerator[list[bytes], None]:
    """Output in batches, with only the start of an overlong record."""
    process = await _start(arguments, folder, rules)
    assert process.stdout
    try:
        partial = b""
        while chunk := await process.stdout.read(2**16):
            first, *others = chunk.split(separator)
            *batch, partial = partial + first[: max(MAX_RECORD - len(partial), 0)], *others
            yield batch
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        raise
    finally:
        _, complaint = await process.communicate()
    if process.returncode not in (0, 1) and complaint:
        raise ToolError(f"The search failed: {complaint.decode(errors='replace').strip()[:1000]}")


async def _start(arguments: Sequence[str], folder: Path, rules: str) -> asyncio.subprocess.Process:
    program = shutil.which("rg") or shutil.which("rg", path=sysconfig.get_path("scripts"))
    if not program:
        raise ToolError("Searching needs ripgrep. Put `rg` on PATH, or install agentx-tools with its [ripgrep] extra.")
    stdin, feed = os.pipe()
    if rules:
        os.write(feed, rules.encode())
        arguments = ["--ignore-file=/dev/stdin", *arguments]
    os.close(feed)
    try:
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(
            program, *arguments, *_FLAGS, cwd=folder, stdin=stdin, stdout=pipe, stderr=pipe
        )
    finally:
        os.close(stdin)
