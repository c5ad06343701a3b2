"""What each writing tool would change. A plan takes its tool's arguments, and changes nothing itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agentx.components import PathPolicy, ToolError

from .changes import Change
from .disk import MAX_BYTES, load
from .editing import edited, rewritten
from .places import entry_at, locate

MAX_EDITS = 200


@dataclass(frozen=True)
class Edit:
    path: str
    old: str
    new: str


def plan_write(policy: PathPolicy, path: str, content: str) -> list[Change]:
    file, name = locate(policy, path, writing=True)
    before = load(file, name)
    return [Change(file, name, before, rewritten(before, content, name))]


def plan_edit(policy: PathPolicy, path: str, old: str, new: str, all: bool = False) -> list[Change]:
    return plan_patch(policy, [Edit(path, old, new)], all)


def plan_patch(policy: PathPolicy, edits: Sequence[Edit], every: bool = False) -> list[Change]:
    if not 0 < len(edits) <= MAX_EDITS:
        raise ToolError(f"Give between 1 and {MAX_EDITS} edits.")
    changes: dict[Path, Change] = {}
    for number, edit in enumerate(edits, 1):
        try:
            file, name = locate(policy, edit.path, writing=True)
            change = changes.get(file) or Change(file, name, before := load(file, name), before)
            changes[file] = replace(change, after=edited(change.after, edit.old, edit.new, name, every=every))
        except ToolError as error:
            raise ToolError(f"Edit {number} failed, so none was made. {error}" if edits[1:] else error) from None
    return list(changes.values())


def plan_delete(policy: PathPolicy, path: str) -> list[Change]:
    entry = entry_at(policy, path)
    if entry.lstat().st_size > MAX_BYTES or entry.is_symlink() or not entry.is_file():
        return []
    return [Change(entry, policy.display(entry), entry.read_bytes(), None)]
