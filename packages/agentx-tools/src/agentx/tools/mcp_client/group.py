"""Several servers as one toolset that can change mid-session."""

import asyncio
import logging
from collections.abc import Iterable, Sequence

from agentx.components import RunContext, Tool, Toolset
from agentx.core import InvalidArgument

from .server import McpServer, McpStatus
from .settings import McpUnavailable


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
