"""Which built-in tools a model is offered by default. A small model does far better with few."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from agentx.components import ModelRequest, RunContext
from agentx.runtime import Hook, Permissions

ROOMY_WINDOW = 32_000
BASIC = ("read_file", "glob", "grep", "write_file", "edit_file", "shell")


def default_tools(window: int | None, permissions: Permissions, *, attended: bool) -> Sequence[str]:
    """Patterns for the tools that the agent has."""
    roomy = window >= ROOMY_WINDOW if window else attended
    return ["*"] if roomy else [*BASIC, *_named_in_rules(permissions)]


class Shortlist(Hook):
    """Keeps quiet about the basic tools that a script's job cannot use. A call to one still asks, as any other."""

    def __init__(self, permissions: Permissions, *, searching: bool) -> None:
        unlisted = {"default": BASIC[3:], "plan": BASIC[3:], "accept-edits": BASIC[5:], "bypass": ()}[permissions.mode]
        # Asked about a file by name, a small model searches for words of the question instead of reading it.
        needless = () if searching else ("glob", "grep")
        named = _named_in_rules(permissions)
        self._unlisted = {name for name in (*unlisted, *needless) if not any(fnmatchcase(name, each) for each in named)}

    def before_model(self, context: RunContext, request: ModelRequest) -> ModelRequest:
        return replace(request, tools=tuple(spec for spec in request.tools if spec.name not in self._unlisted))


def _named_in_rules(permissions: Permissions) -> Collection[str]:
    return [rule.partition("(")[0].strip() for rule in (*permissions.allow, *permissions.ask)]


def names_a_file(prompt: str, folder: str) -> bool:
    words = re.findall(r"[\w./-]+\.\w+", prompt[:2000], re.ASCII)
    return any(os.path.isfile(os.path.join(folder, word)) for word in words)
