"""`files()`: the file tools."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import validate_call

from agentx.components import Image, PathPolicy, ToolContext, ToolError, ToolGroup, ToolOutput, output, tool

from ..folders import Roots, existing
from ..output import clipped, noted
from .changes import Change, apply, changing
from .diffs import unified
from .disk import fingerprint, load, on_disk
from .places import entry_at, locate, path_targets, search_targets
from .plans import Edit, plan_delete, plan_edit, plan_patch, plan_write
from .reading import show
from .search import find_files, find_lines

MAX_DIFF_CHARS = 200_000
_PLANS: dict[str, Callable[..., list[Change]]] = {
    "write_file": plan_write,
    "edit_file": plan_edit,
    "patch_files": plan_patch,
    "delete_file": plan_delete,
}


class Files(ToolGroup):
    """The file tools for some roots. Make it with `files()`."""

    def __init__(self, policy: PathPolicy, read_only: bool) -> None:
        self._policy = policy
        reads = partial(tool, source="files", access="read", touches=partial(path_targets, policy))
        writes = partial(tool, source="files", access="write", touches=partial(path_targets, policy))
        members = [
            reads(self.read_file, timeout=120),
            reads(self.glob, touches=lambda values: search_targets(policy, values["pattern"])),
            reads(self.grep, touches=lambda values: search_targets(policy, values["path"])),
        ]
        if not read_only:
            members += [
                writes(self.write_file, idempotent=True),
                writes(self.edit_file),
                writes(self.patch_files),
                writes(self.move_file),
                writes(self.delete_file),
                reads(self.diff_files),
            ]
        super().__init__(members)

    async def preview(self, name: str, arguments: Mapping[str, Any]) -> str | None:
        """The unified diff that a write, edit, patch or delete would make now, or None for any other tool.

        Nothing is changed. Raises `ToolError` if the call does not apply to the files as they are.
        """
        member = next((member for member in self.members if member.spec.name == name), None)
        if member is None or name not in _PLANS:
            return None
        member.touches(arguments)  # refuses what the call would refuse
        plan = validate_call(partial(_PLANS[name], self._policy))
        return await on_disk(lambda: _diff(plan(**arguments)))

    async def read_file(
        self, context: ToolContext, path: str, start: int = 1, lines: int = 2000, column: int = 1
    ) -> str | Image:
        """Read a file."""
        if min(start, column) < 0 or lines < 1:
            raise ToolError("start and column count from 1, and lines must be at least 1.")
        file, name = locate(self._policy, path)
        shown, seen = await on_disk(lambda: show(file, name, start or 1, lines, column or 1))
        _remember(context, file, seen)
        return shown

    async def glob(self, pattern: str) -> str:
        """List files by name, such as *.md or src/**."""
        return await find_files(self._policy, pattern)

    async def grep(self, pattern: str, path: str = ".") -> str:
        """Find lines in files by regex. path may be a folder, file or glob."""
        return await find_lines(self._policy, pattern, path)

    async def write_file(self, context: ToolContext, path: str, content: str) -> ToolOutput:
        """Create a file, or replace one that you have read."""
        file, name = locate(self._policy, path)
        seen = context.state.get(str(file))

        def plan() -> list[Change]:
            [change] = plan_write(self._policy, path, content)
            if change.before and change.before != change.after and fingerprint(change.before) != seen:
                why = "has changed since you read it" if seen else "exists and you have not read it"
                raise ToolError(f"{name} {why}. Read it first, so that nothing is lost.")
            return [change]

        [change], diff = await on_disk(lambda: _commit(plan))
        _remember(context, file, fingerprint(change.after))
        return output(f"Wrote {name}.", data={"diff": diff})

    async def edit_file(self, context: ToolContext, path: str, old: str, new: str, all: bool = False) -> ToolOutput:
        """Replace exact text in a file. old must occur once, unless all is set."""
        return await _edit(context, lambda: plan_edit(self._policy, path, old, new, all))

    async def patch_files(self, context: ToolContext, edits: list[Edit]) -> ToolOutput:
        """Make several exact edits in order, all or none. An empty old creates a file."""
        return await _edit(context, lambda: plan_patch(self._policy, edits))

    async def move_file(self, context: ToolContext, source: str, destination: str) -> str:
        """Move or rename a file or folder. The destination must not exist."""
        old, new = entry_at(self._policy, source), entry_at(self._policy, destination)

        def move() -> None:
            with changing:
                old.lstat()
                if os.path.lexists(new) or new.is_relative_to(old):
                    raise ToolError(f"{destination} exists or is inside the source. Give a new, full path.")
                new.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(old, new)

        await on_disk(move)
        _remember(context, new, context.state.pop(str(old), None))
        return f"Moved {self._policy.display(old)} to {self._policy.display(new)}."

    async def delete_file(self, context: ToolContext, path: str) -> ToolOutput:
        """Delete a file or an empty folder."""
        entry = entry_at(self._policy, path)
        seen = context.state.get(str(entry))

        def delete() -> str:
            with changing:
                changes = plan_delete(self._policy, path)
                if seen and [fingerprint(change.before) for change in changes] != [seen]:
                    raise ToolError(f"{path} has changed since you read it. Read it first, so that nothing is lost.")
                entry.rmdir() if entry.is_dir() and not entry.is_symlink() else entry.unlink()
            return _diff(changes)

        diff = await on_disk(delete)
        _remember(context, entry, None)
        return output(f"Deleted {self._policy.display(entry)}.", data={"diff": diff})

    async def diff_files(self, a: str, b: str) -> str:
        """Compare two text files as a unified diff."""

        def read(path: str) -> tuple[str, bytes]:
            file, name = locate(self._policy, path)
            file.stat()
            return name, load(file, name) or b""

        diff = await on_disk(lambda: unified(read(a), read(b)))
        return clipped(diff, "Read the files for the rest.") or "The files have the same text."


def files(
    root: Roots,
    *,
    read_only: bool = False,
    allow_secrets: bool | Iterable[str] = False,
    exclude: Iterable[str | os.PathLike[str]] = (),
) -> Files:
    """Tools to read, search and change files inside `root`, which may be several folders.

    Files that usually hold credentials are refused, unless `allow_secrets` is True or has a pattern for their name.
    Paths in `exclude` count as outside the roots.
    """
    return Files(existing(PathPolicy(root, allow_secrets=allow_secrets, exclude=exclude)), read_only)


async def _edit(context: ToolContext, plan: Callable[[], list[Change]]) -> ToolOutput:
    changes, diff = await on_disk(lambda: _commit(plan))
    notes = []
    for change in changes:
        # An edit keeps what others wrote, but the agent has still not seen that, so it may not overwrite it.
        seen = context.state.get(str(change.file))
        if change.before is None or seen == fingerprint(change.before):
            _remember(context, change.file, fingerprint(change.after))
        elif seen:
            notes.append(f"{change.name} has other changes since you read it. They were kept.")
    return output(noted(f"Edited {', '.join(change.name for change in changes)}.", *notes), data={"diff": diff})


def _remember(context: ToolContext, file: Path, seen: str | None) -> None:
    if seen is None:
        context.state.pop(str(file), None)
    elif context.state.get(str(file)) != seen:
        context.state[str(file)] = seen


def _commit(plan: Callable[[], list[Change]]) -> tuple[list[Change], str]:
    with changing:
        apply(changes := plan())
    return changes, _diff(changes)


def _diff(changes: Sequence[Change]) -> str:
    return clipped("".join(change.diff() for change in changes), "The change itself is whole.", MAX_DIFF_CHARS)
