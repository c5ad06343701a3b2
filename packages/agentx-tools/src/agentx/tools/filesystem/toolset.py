"""`files()`: the file tools."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from agentx.components import (
    Image,
    PathPolicy,
    Target,
    ToolContext,
    ToolError,
    ToolGroup,
    ToolOutput,
    output,
    tool,
)

from ..folders import Roots, existing
from ..output import clipped, noted
from .changes import Change, apply, changing, on_disk, unified
from .editing import edited, rewritten
from .reading import MAX_BYTES, fingerprint, load, show
from .search import find_files, find_lines, scope_of

MAX_EDITS = 200
MAX_DIFF_CHARS = 200_000


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str


class Files(ToolGroup):
    """The file tools for some roots. Make it with `files()`."""

    def __init__(self, policy: PathPolicy, read_only: bool) -> None:
        self._policy = policy
        reads = partial(tool, source="files", access="read", touches=self._paths)
        writes = partial(tool, source="files", access="write", touches=self._paths)
        members = [
            reads(self.read_file, timeout=120),
            reads(self.glob, touches=lambda values: self._searched(values["pattern"])),
            reads(self.grep, touches=lambda values: self._searched(values["path"])),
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
        plans: dict[str, Callable[[], list[Change]]] = {
            "write_file": lambda: self._plan_write(**arguments),
            "edit_file": lambda: self._plan_edits([_edit(arguments)], arguments.get("all") not in _NO),
            "patch_files": lambda: self._plan_edits(list(map(_edit, arguments["edits"]))),
            "delete_file": lambda: self._plan_delete(**arguments),
        }
        member = next((member for member in self.members if member.spec.name == name), None)
        if member is None or name not in plans:
            return None
        member.touches(arguments)  # validates them
        return await on_disk(lambda: _diff(plans[name]()))

    async def read_file(
        self, context: ToolContext, path: str, start: int = 1, lines: int = 2000, column: int = 1
    ) -> str | Image:
        """Read a file."""
        if min(start, column) < 0 or lines < 1:
            raise ToolError("start and column count from 1, and lines must be at least 1.")
        file, name = self._locate(path)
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
        file, name = self._locate(path)
        seen = context.state.get(str(file))

        def plan() -> list[Change]:
            [change] = self._plan_write(path, content)
            if change.before and change.before != change.after and fingerprint(change.before) != seen:
                why = "has changed since you read it" if seen else "exists and you have not read it"
                raise ToolError(f"{name} {why}. Read it first, so that nothing is lost.")
            return [change]

        [change], diff = await on_disk(lambda: _commit(plan))
        _remember(context, file, fingerprint(change.after))
        return output(f"Wrote {name}.", data={"diff": diff})

    async def edit_file(self, context: ToolContext, path: str, old: str, new: str, all: bool = False) -> ToolOutput:
        """Replace exact text in a file. old must occur once, unless all is set."""
        return await self._edit(context, [Edit(path, old, new)], all)

    async def patch_files(self, context: ToolContext, edits: list[Edit]) -> ToolOutput:
        """Make several exact edits in order, all or none. An empty old creates a file."""
        return await self._edit(context, edits, False)

    async def move_file(self, context: ToolContext, source: str, destination: str) -> str:
        """Move or rename a file or folder. The destination must not exist."""
        old, new = self._entry(source), self._entry(destination)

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
        entry = self._entry(path)
        seen = context.state.get(str(entry))

        def delete() -> str:
            with changing:
                changes = self._plan_delete(path)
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
            file, name = self._locate(path)
            file.stat()
            return name, load(file, name) or b""

        diff = await on_disk(lambda: unified(read(a), read(b)))
        return clipped(diff, "Read the files for the rest.") or "The files have the same text."

    async def _edit(self, context: ToolContext, edits: Sequence[Edit], every: bool) -> ToolOutput:
        changes, diff = await on_disk(lambda: _commit(lambda: self._plan_edits(edits, every)))
        notes = []
        for change in changes:
            # An edit keeps what others wrote, but the agent has still not seen that, so it may not overwrite it.
            seen = context.state.get(str(change.file))
            if change.before is None or seen == fingerprint(change.before):
                _remember(context, change.file, fingerprint(change.after))
            elif seen:
                notes.append(f"{change.name} has other changes since you read it. They were kept.")
        return output(noted(f"Edited {', '.join(change.name for change in changes)}.", *notes), data={"diff": diff})

    def _plan_write(self, path: str, content: str) -> list[Change]:
        file, name = self._locate(path, writing=True)
        before = load(file, name)
        return [Change(file, name, before, rewritten(before, content, name))]

    def _plan_edits(self, edits: Sequence[Edit], every: bool = False) -> list[Change]:
        if not 0 < len(edits) <= MAX_EDITS:
            raise ToolError(f"Give between 1 and {MAX_EDITS} edits.")
        changes: dict[Path, Change] = {}
        for number, edit in enumerate(edits, 1):
            try:
                file, name = self._locate(edit.path, writing=True)
                change = changes.get(file) or Change(file, name, before := load(file, name), before)
                changes[file] = replace(change, after=edited(change.after, edit.old, edit.new, name, every=every))
            except ToolError as error:
                raise ToolError(f"Edit {number} failed, so none was made. {error}" if edits[1:] else error) from None
        return list(changes.values())

    def _plan_delete(self, path: str) -> list[Change]:
        entry = self._entry(path)
        if entry.lstat().st_size > MAX_BYTES or entry.is_symlink() or not entry.is_file():
            return []
        return [Change(entry, self._policy.display(entry), entry.read_bytes(), None)]

    def _locate(self, path: str | Path, *, writing: bool = False) -> tuple[Path, str]:
        file = self._policy.resolve(path)
        name = self._policy.display(file)
        # Hooks and settings in there are run by git, which would turn leave to write into leave to execute.
        if writing and ".git" in name.lower().split("/"):
            raise ToolError(f"{name} belongs to git. Use git commands to change it.")
        return file, name

    def _entry(self, path: str) -> Path:
        """The place that `path` names. If that is a link, the link itself."""
        real, _ = self._locate(path, writing=True)
        if any(kept.is_relative_to(real) for kept in (*self._policy.roots, *self._policy.excluded)):
            raise ToolError(f"{path} is or holds a folder that has to stay where it is.")
        given = self._policy.roots[0] / path
        return self._locate(given.parent, writing=True)[0] / given.name if os.path.islink(given) else real

    def _paths(self, values: dict[str, Any]) -> list[Target]:
        paths = [values[key] for key in ("path", "source", "destination", "a", "b") if key in values]
        targets = []
        for path in paths or [edit.path for edit in values["edits"]]:
            file, name = self._locate(path)
            # Moving a folder touches whatever is in it.
            certain = not ("source" in values and os.path.isdir(file))
            targets.append(Target(name, path=True, certain=certain, aliases=(os.path.normpath(path), file.as_posix())))
            if os.path.islink(self._policy.roots[0] / path):  # moving or deleting changes the link, not its file
                targets.append(Target(self._policy.display(self._entry(path)), path=True))
        return targets

    def _searched(self, pattern: str) -> list[Target]:
        places = scope_of(self._policy, pattern).places
        return [
            Target(self._policy.display(each), True, not os.path.isdir(each), (each.as_posix(),)) for each in places
        ]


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


_NO = (None, False, "false")


def _edit(values: Mapping[str, Any]) -> Edit:
    return Edit(values["path"], values["old"], values["new"])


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
