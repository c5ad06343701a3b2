"""Which built-in tools a model is offered by default. A small model does far better with few."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from agentx.components import Content, Model, RunContext, Target, Text, Tool, ToolContext, ToolOutput, Toolset, ToolSpec
from agentx.runtime import Hook, Permissions

ROOMY_WINDOW = 32_000
SHORT_FILE_BYTES = 8000
_CHANGING = ("write_file", "edit_file", "shell")
_WOULD_ASK = {"default": _CHANGING, "plan": _CHANGING, "accept-edits": ("shell",), "bypass": ()}
BASIC = ("read_file", "glob", "grep", *_CHANGING)


def default_tools(model: Model, permissions: Permissions, *, attended: bool) -> Sequence[str]:
    """Patterns for the tools that the agent has."""
    window = model.context_window  # an embedded model has none until it has been downloaded
    roomy = window >= ROOMY_WINDOW if window else attended and not model.name.startswith("local:")
    return ["*"] if roomy else [*BASIC, *_named_in_rules(permissions)]


class Shortlist(Toolset):
    """Leaves unlisted the basic tools that a script's job cannot use. A call to one still asks, as any other.

    Asked about one short file, a small model searches for words of the question, or reads from a line or path that it
    makes up. So for that job it hears of neither searching nor paging, and is told where to begin.
    """

    def __init__(self, toolset: Toolset, permissions: Permissions, short_files: Sequence[str]) -> None:
        unused = [*_WOULD_ASK[permissions.mode], *(("glob", "grep") if short_files else ())]
        named = _named_in_rules(permissions)
        self._unlisted = {name for name in unused if not any(fnmatchcase(name, each) for each in named)}
        self._toolset, self._files = toolset, short_files
        self.hooks = [_ReadFirst(short_files[0])] if short_files else []

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        return [_Described(tool, self._spec(tool.spec)) for tool in await self._toolset.tools(context)]

    async def instructions(self, context: RunContext) -> str:
        return await self._toolset.instructions(context)

    async def release(self, session_id: str) -> None:
        await self._toolset.release(session_id)

    def _spec(self, spec: ToolSpec) -> ToolSpec:
        if spec.name == "read_file" and self._files:
            path = spec.parameters["properties"]["path"]
            return replace(spec, parameters=spec.parameters | {"properties": {"path": path}})
        return replace(spec, listed=False) if spec.name in self._unlisted else spec


@dataclass(frozen=True)
class _Described:
    """A tool under another spec."""

    tool: Tool
    spec: ToolSpec

    def touches(self, arguments: Mapping[str, Any]) -> Sequence[Target]:
        return self.tool.touches(arguments)

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        return await self.tool.call(arguments, context)


class _ReadFirst(Hook):
    def __init__(self, file: str) -> None:
        self._hint = Text(f'Use the read_file tool on "{file}" first.')

    def user_input(self, context: RunContext, content: tuple[Content, ...]) -> tuple[Content, ...]:
        return (*content, self._hint)


def short_files_named(prompt: str, folder: str) -> list[str]:
    """The files that a prompt names, if they are short enough to read whole."""
    paths = {word: os.path.join(folder, word) for word in re.findall(r"[\w./-]+\.\w+", prompt[:2000], re.ASCII)}
    sizes = {word: os.path.getsize(path) for word, path in paths.items() if os.path.isfile(path)}
    return list(sizes) if sum(sizes.values()) <= SHORT_FILE_BYTES else []


def _named_in_rules(permissions: Permissions) -> Sequence[str]:
    return [rule.partition("(")[0].strip() for rule in (*permissions.allow, *permissions.ask)]
