"""Running ripgrep."""

import asyncio
import os
import re
import shutil
import sysconfig
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from pathlib import Path

from agentx.components import ToolError

MAX_RECORD = 2**20
_FLAGS = ("--no-config", "--no-messages", "--no-require-git", "--hidden", "--glob=!.git")


async def records(
    arguments: Sequence[str], folder: Path, glob: str, separator: bytes
) -> AsyncGenerator[list[bytes], None]:
    """Output in batches, with only the start of an overlong record. Most paths that miss `glob` are left out."""
    process = await _start(arguments, folder, glob)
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


async def _start(arguments: Sequence[str], folder: Path, glob: str) -> asyncio.subprocess.Process:
    program = shutil.which("rg") or shutil.which("rg", path=sysconfig.get_path("scripts"))
    if not program:
        raise ToolError("Searching needs ripgrep, which is not installed. Install it so that `rg` is on PATH.")
    # --glob would bring back ignored files. An ignore file of our own ranks below .gitignore, so it does not.
    rules, feed = os.pipe()
    if os.name == "posix" and re.fullmatch(r"[\w./*?-]+(\{[\w.-]+(,[\w.-]+)+\})?", glob):
        os.write(feed, f"*\n!*/\n!/{re.sub('[*?]*[?][*?]*', '*', glob)}\n".encode())  # its ? is one byte
        arguments = ["--ignore-file=/dev/stdin", *arguments]
    os.close(feed)
    try:
        pipe = asyncio.subprocess.PIPE
        return await asyncio.create_subprocess_exec(
            program, *_FLAGS, *arguments, cwd=folder, stdin=rules, stdout=pipe, stderr=pipe
        )
    finally:
        os.close(rules)
