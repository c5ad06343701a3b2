"""Whole files, with failures in words for a model."""

import hashlib
import stat
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from agentx.components import ToolError, in_thread

T = TypeVar("T")
MAX_BYTES = 10 * 2**20
"""The largest file that is held whole: to change it, to compare it, or as an image."""


async def on_disk(work: Callable[[], T]) -> T:
    """Do file work in a thread."""
    try:
        return await in_thread(work)
    except FileNotFoundError as error:
        raise ToolError(f"There is no file {Path(error.filename).name} there. Find it with glob.") from None
    except OSError as error:
        raise ToolError(f"{Path(error.filename or 'The file').name}: {error.strerror or error}.") from None


def size_of(file: Path, name: str) -> int:
    """Refuses folders, and pipes and devices, which could block for ever."""
    status = file.stat()
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{name} is a folder. List its files with glob.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{name} is not a regular file.")
    return status.st_size


def load(file: Path, name: str) -> bytes | None:
    """All of a file, or None if there is none."""
    if not file.exists():
        return None
    if size_of(file, name) > MAX_BYTES:
        raise ToolError(f"{name} is over {MAX_BYTES >> 20} MB, too large to change or compare. It can still be read.")
    return file.read_bytes()


def fingerprint(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()[:24]
