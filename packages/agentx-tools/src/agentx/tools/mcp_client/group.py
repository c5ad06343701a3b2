"""`mcp_servers()`: several servers as one toolset that can change mid-session."""

import asyncio
import json
import logging
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from agentx.components import RunContext, Tool, Toolset
from agentx.core import InvalidArgument

from .server import McpServer, McpStatus, mcp
from .settings import McpUnavailable

_KINDS = {"command": str, "args": list, "env": dict, "cwd": str, "url": str, "headers": dict, "disabled": bool}
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class McpServers(Toolset):
    """Servers by name. One that cannot be reached is left out, logged, shown in `status` and tried again later."""

    def __init__(self, servers: Iterable[McpServer] = ()) -> None:
        self._servers: dict[str, McpServer] = {}
        self._offered: dict[McpServer, Sequence[Tool]] = {}
        for server in servers:
            self.add(server)

    def __getitem__(self, name: str) -> McpServer:
        if name not in self._servers:
            raise InvalidArgument(f"There is no MCP server {name!r}. Known: {', '.join(self._servers) or 'none'}.")
        return self._servers[name]

    @property
    def status(self) -> dict[str, McpStatus]:
        return {name: server.status for name, server in self._servers.items()}

    def add(self, server: McpServer) -> None:
        """Its tools are offered from the next step."""
        if self._servers.setdefault(server.name, server) is not server:
            raise InvalidArgument(f"There is already an MCP server named {server.name!r}. Remove it first.")
        server._removed = False

    async def remove(self, name: str) -> None:
        """Close a server. Its tools are gone from the next step."""
        server = self._servers.pop(self[name].name)
        self._offered.pop(server, None)
        server._removed = True
        await server.aclose()

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        await asyncio.gather(*(self._ask(server, context) for server in self._servers.values() if not server.resting))
        return [tool for server in self._servers.values() for tool in self._offered.get(server, ())]

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))

    async def _ask(self, server: McpServer, context: RunContext) -> None:
        try:
            self._offered[server] = await server.tools(context)
        except McpUnavailable as error:
            logging.getLogger("agentx").warning("%s", error)


def mcp_servers(
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    trusted: bool | Collection[str] = False,
    variables: Mapping[str, str] | None = None,
) -> McpServers:
    """The servers in an `mcpServers` JSON file or dict, or none to begin with.

    `trusted` is True or the names to trust; a file cannot trust itself. `${NAME}` and `${NAME:-default}` are filled
    from `variables`: pass `os.environ` if the file may see your environment.
    """
    if config is None:
        return McpServers()
    where, data = ("The MCP configuration", config) if isinstance(config, Mapping) else (str(config), _load(config))
    entries = data.get("mcpServers") if isinstance(data, Mapping) else None
    if not isinstance(entries, Mapping):
        raise InvalidArgument(f'{where} needs an object named "mcpServers" at its top.')
    names = set(entries if trusted is True else [trusted] if isinstance(trusted, str) else trusted or ())
    if unknown := names - entries.keys():
        raise InvalidArgument(f"{where} has no server {min(unknown)!r} to trust.")
    servers = []
    for name, entry in entries.items():
        try:
            servers.append(_server(name, entry, name in names, variables or {}))
        except InvalidArgument as error:
            raise InvalidArgument(f"{where}: {error}") from None
        except ValueError as error:
            raise InvalidArgument(f"{where}: MCP server {name!r}: {error}.") from None
    return McpServers(filter(None, servers))


def _load(path: str | os.PathLike[str]) -> Any:
    try:
        return json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InvalidArgument(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{path} is not valid JSON (no comments or trailing commas): {error}.") from None


def _server(name: str, entry: Any, trusted: bool, variables: Mapping[str, str]) -> McpServer | None:
    def value_of(match: re.Match[str]) -> str:
        if (value := variables.get(match[1], match[2])) is None:
            raise ValueError(f"${{{match[1]}}} has no value. Set it, and pass it in variables=")
        return value

    def fill(value: Any) -> str:
        return _VARIABLE.sub(value_of, value) if isinstance(value, str) else json.dumps(value)

    if not isinstance(entry, Mapping):
        raise ValueError("it must be an object")
    given = {key: value for key, value in entry.items() if value is not None}
    for key, kind in _KINDS.items():
        if not isinstance(given.get(key, kind()), kind):
            raise ValueError(f'"{key}" must be a {kind.__name__}, not {type(given[key]).__name__}')
    if given.get("disabled"):
        return None
    if given.get("type") == "sse":
        raise ValueError("the old SSE transport is not supported. Use the server's streamable HTTP address")
    return mcp(
        re.sub(r"[^\w.-]+", "_", name),
        command=[fill(word) for word in (given["command"], *given.get("args", ()))] if given.get("command") else None,
        url=fill(given.get("url", "")) or None,
        env={key: fill(value) for key, value in given.get("env", {}).items()},
        cwd=fill(given.get("cwd", "")) or None,
        headers={key: fill(value) for key, value in given.get("headers", {}).items()},
        trusted=trusted,
    )
