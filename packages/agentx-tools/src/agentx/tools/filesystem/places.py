"""Where a call's paths lead, for the tools and for permission rules."""

import os
from pathlib import Path
from typing import Any

from agentx.components import PathPolicy, Target, ToolError

from .search import scope_of


def locate(policy: PathPolicy, path: str | Path, *, writing: bool = False) -> tuple[Path, str]:
    """The real file, and its name for a model."""
    file = policy.resolve(path)
    name = policy.display(file)
    # Hooks and settings in there are run by git, which would turn leave to write into leave to execute.
    if writing and ".git" in name.lower().split("/"):
        raise ToolError(f"{name} belongs to git. Use git commands to change it.")
    return file, name


def entry_at(policy: PathPolicy, path: str) -> Path:
    """The place that `path` names. If that is a link, the link itself."""
    real, _ = locate(policy, path, writing=True)
    if any(kept.is_relative_to(real) for kept in (*policy.roots, *policy.excluded)):
        raise ToolError(f"{path} is or holds a folder that has to stay where it is.")
    given = policy.roots[0] / path
    return locate(policy, given.parent, writing=True)[0] / given.name if os.path.islink(given) else real


def path_targets(policy: PathPolicy, values: dict[str, Any]) -> list[Target]:
    paths = [values[key] for key in ("path", "source", "destination", "a", "b") if key in values]
    targets = []
    for path in paths or [edit.path for edit in values["edits"]]:
        file, name = locate(policy, path)
        # Moving a folder touches whatever is in it.
        certain = not ("source" in values and os.path.isdir(file))
        targets.append(Target(name, path=True, certain=certain, aliases=(os.path.normpath(path), file.as_posix())))
        if os.path.islink(policy.roots[0] / path):  # moving or deleting changes the link, not its file
            targets.append(Target(policy.display(entry_at(policy, path)), path=True))
    return targets


def search_targets(policy: PathPolicy, pattern: str) -> list[Target]:
    places = scope_of(policy, pattern).places
    return [Target(policy.display(each), True, not os.path.isdir(each), (each.as_posix(),)) for each in places]
