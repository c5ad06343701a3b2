"""Changes to files: shown as a diff, and applied all or not at all."""

import os
import re
import secrets
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from agentx.components import ToolError, in_thread

from .reading import encoding_of

MAX_DIFF_LINES = 10_000
_CONTEXT = 3
T = TypeVar("T")
changing = threading.Lock()
"""Held from reading a file to replacing it. Shared, since two toolsets may have the same root."""


@dataclass(frozen=True, slots=True)
class Change:
    """A file's bytes before and after. None means that there is no file."""

    file: Path
    name: str
    before: bytes | None
    after: bytes | None

    def diff(self) -> str:
        old, new = (f"a/{self.name}", self.before), (f"b/{self.name}", self.after)
        return unified(*(("/dev/null", b"") if data is None else (name, data) for name, data in (old, new)))


def unified(old: tuple[str, bytes], new: tuple[str, bytes]) -> str:
    """A unified diff of two named contents."""
    import difflib

    a, b = (re.findall(r".*\n|.+", data.decode(encoding_of(data), "replace")) for _, data in (old, new))
    header = f"--- {old[0]}\n+++ {new[0]}\n"
    if any("\0" in line for line in (*a, *b)):
        return "" if old[1] == new[1] else f"{header}Binary files differ.\n"
    # difflib is quadratic, so it gets only the stretch that differs.
    head = shared(a, b)
    tail = shared(a[head:][::-1], b[head:][::-1])
    if min(len(a), len(b)) - head - tail > MAX_DIFF_LINES:
        return f"{header}Lines {head + 1}-{len(a) - tail} differ: over {MAX_DIFF_LINES} lines, too many to compare.\n"
    # Its context is tagged, so that each such line can only be matched with itself.
    first = max(head - _CONTEXT, 0)
    above, below = (
        [f"\0{side}{at}{line}" for at, line in enumerate(context)]
        for side, context in (("<", a[first:head]), (">", a[len(a) - tail :][:_CONTEXT]))
    )
    a, b = (above + lines[head : len(lines) - tail] + below for lines in (a, b))
    lines = [re.sub("\0..", "", line) for line in difflib.unified_diff(a, b, n=_CONTEXT)][2:]
    for index, line in enumerate(lines):
        if line.startswith("@@"):
            lines[index] = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + first), line)
        elif not line.endswith("\n"):
            lines[index] += "\n\\ No newline at end of file\n"
    return header + "".join(lines) if lines else ""


def shared(a: Sequence[str], b: Sequence[str]) -> int:
    """How many leading items are the same."""
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


async def on_disk(work: Callable[[], T]) -> T:
    """Do file work in a thread, with its failures in words for a model."""
    try:
        return await in_thread(work)
    except FileNotFoundError as error:
        raise ToolError(f"There is no file {Path(error.filename).name} there. Find it with glob.") from None
    except OSError as error:
        raise ToolError(f"{Path(error.filename or 'The file').name}: {error.strerror or error}.") from None


def apply(changes: Sequence[Change]) -> None:
    """Write every new version beside its file, then rename each into place. A failure undoes what was done."""
    changes = [change for change in changes if change.before != change.after]
    with ExitStack() as undo:
        drafts = [_draft(change.file, change.after or b"", undo) for change in changes]
        for change, draft in zip(changes, drafts, strict=True):
            if (change.file.read_bytes() if change.file.exists() else None) != change.before:
                raise ToolError(f"{change.name} was changed by someone else just now. Read it and try again.")
            os.replace(draft, change.file)
            undo.callback(_restore, change)
        undo.pop_all()


def _draft(file: Path, data: bytes, undo: ExitStack) -> Path:
    for folder in reversed([parent for parent in file.parents if not parent.exists()]):
        folder.mkdir()
        undo.callback(folder.rmdir)
    status = file.stat() if file.exists() else None
    if status and not (status.st_mode & 0o222 and os.access(file, os.W_OK)):  # a rename would not notice
        raise ToolError(f"{file.name} is read-only.")
    draft = file.with_name(f".agentx-{secrets.token_hex(6)}.tmp")
    with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600 if status else 0o666)) as stream:
        undo.callback(draft.unlink, missing_ok=True)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    if status:
        with suppress(AttributeError, PermissionError):  # Windows has no owners, and only root may give a file away
            os.chown(draft, status.st_uid, status.st_gid)
        shutil.copymode(file, draft)
    return draft


def _restore(change: Change) -> None:
    if change.before is None:
        change.file.unlink()
    else:
        apply([Change(change.file, change.name, change.after, change.before)])
