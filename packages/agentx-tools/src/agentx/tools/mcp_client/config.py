"""`mcp_servers()`: the servers that an `mcpServers` file names."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from agentx.core import InvalidArgument

from .group import McpServers
from .server import McpServer, mcp

_KINDS = {"command": str, "args": list, "env": dict, "cwd": str, "url": str, "headers": dict, "disabled": bool}
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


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
            raise ValueError(
                f"${{{match[1]}}} has no value. Set it{'' if variables else ', and pass it in variables='}"
            )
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
