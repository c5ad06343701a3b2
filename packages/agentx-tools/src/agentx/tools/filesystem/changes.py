"""Changes to files, applied all or not at all."""

import os
import secrets
import shutil
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from agentx.components import ToolError

from .diffs import unified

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
