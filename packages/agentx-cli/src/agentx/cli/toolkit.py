"""The toolsets for one folder. They outlive changes of model and session, so MCP servers start only once."""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from agentx import tools
from agentx.components import Model, RunContext, Toolset
from agentx.core import InvalidArgument
from agentx.runtime import Hook, catalog, skills, subagents_from

from .config import Strict, line_of, read_json, read_text
from .extras import installed
from .home import home
from .settings import Project
from .shortlist import BASIC


class Toolkit:
    def __init__(self, project: Project, resolver: Callable[[str], Model]) -> None:
        self._project = project
        self.files = tools.files(project.folder, exclude=project.hidden)
        has_shell = os.name == "posix" and shutil.which("bash")
        self._basic: list[Toolset] = [self.files, *([tools.shell(project.folder)] if has_shell else [])]
        self.mcp = _mcp_servers(project)
        self.skills = skills(*self._folders("skills"))
        self.subagents = subagents_from(*self._folders("agents"), resolver=resolver)

    def built_in(self, patterns: Sequence[str]) -> Toolset:
        """Those whose names match."""
        return catalog([*self._basic, *([] if set(patterns) <= set(BASIC) else self._others)], allow=patterns)

    async def aclose(self) -> None:
        await catalog([*self._basic, self.subagents, self.mcp, *vars(self).get("_others", ())]).aclose()

    @cached_property
    def _others(self) -> list[Toolset]:
        found: list[Toolset] = [tools.todos(), tools.web()]
        if installed("agentx.document"):
            from agentx.document import documents

            found.append(documents(self._project.folder))
        if installed("agentx.browser"):
            from agentx.browser import browser

            found.append(browser())
        return found

    def _folders(self, name: str) -> list[Path]:
        """The user's folder first, so that a project cannot replace what is in it."""
        own, project = home() / name, self._project.config / name
        folders = [own] if own.is_dir() else []
        if project.is_dir() and project.resolve() != own.resolve():
            links = (path for path in project.rglob("*") if path.is_symlink())
            if stray := next((path for path in (project, *links) if not self._project.holds(path)), None):
                logging.getLogger("agentx").warning(
                    "Not loaded: %s, since %s leads out of the project.", project, stray
                )
            else:
                folders.append(project)
        return folders


class WarnOfUnmatched(Hook):
    """A misspelt name would otherwise just leave its tool out."""

    def __init__(self, built_in: Toolset, patterns: Sequence[str]) -> None:
        self._built_in, self._patterns = built_in, patterns

    async def session_start(self, context: RunContext) -> None:
        names = [tool.spec.name for tool in await self._built_in.tools(context)]
        for pattern in self._patterns:
            if not any(fnmatchcase(name, pattern) for name in names):
                logging.getLogger("agentx").warning("No built-in tool here is named %r. Check the spelling.", pattern)


def _mcp_servers(project: Project) -> tools.McpServers:
    servers = tools.mcp_servers()
    for path in project.sources("mcp.json"):
        for name, entry in read_json(path, _McpFile).servers.items():
            try:
                found = tools.mcp_servers({"mcpServers": {name: entry}}, variables=os.environ)
                for each in found.status:
                    servers.add(found[each])
            except InvalidArgument as error:
                raise InvalidArgument(f"{path}:{line_of(read_text(path), ['mcpServers', name])}: {error}") from None
    return servers


class _McpFile(Strict):
    servers: dict[str, Any] = Field(default_factory=dict, alias="mcpServers")
    schema_url: str = Field(default="", alias="$schema")
