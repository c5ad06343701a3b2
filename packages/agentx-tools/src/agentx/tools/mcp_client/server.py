"""`mcp()`: one server as a toolset."""

import asyncio
import importlib
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from agentx.components import (
    Access,
    PerLoop,
    RunContext,
    Tool,
    ToolContext,
    ToolError,
    ToolOutput,
    Toolset,
    ToolSpec,
    dump_json,
    in_thread,
    tool,
)
from agentx.core import InvalidArgument

from .conversion import to_parts
from .settings import McpUnavailable, Settings

if TYPE_CHECKING:
    from .connection import Connection

T = TypeVar("T")
RETRY_AFTER = 30
"""Seconds for which steps do not wait again for a server that has just failed."""


@dataclass(frozen=True, slots=True)
class McpStatus:
    """How a server stood when it was last used."""

    state: Literal["idle", "connecting", "connected", "failed"]
    tools: int = 0
    error: str | None = None


@dataclass(frozen=True)
class RemoteTool(Tool):
    server: "McpServer" = field(repr=False)
    remote_name: str
    described: ToolSpec

    @property
    def spec(self) -> ToolSpec:
        return self.described

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            context.progress(message or "", progress / total if total else None)

        def send(client: Any) -> Any:
            return client.call_tool(self.remote_name, dict(arguments), progress_callback=report)

        result = await self.server._use(lambda connection: connection.request(send))
        data = result.structured_content
        blocks = _plain(result.content) or ([] if data is None else [{"text": dump_json(data).decode()}])
        return ToolOutput(content=to_parts(blocks, "Ask the tool for less."), data=data, is_error=result.is_error)


class McpServer(Toolset):
    """The tools and resources of one server. Make it with `mcp()`. Concurrent runs share its connection."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.name
        self.status = McpStatus("idle")
        self._settings = settings
        self._held = PerLoop(partial(_open, settings))
        self._tools: tuple[Tool, ...] | None = None
        self._failed_at = 0.0
        self._removed = False  # from its group, though a reply in flight may still call it
        options: dict[str, Any] = {"access": "read" if settings.trusted else "execute", "idempotent": True}
        self._resource_tools = [
            tool(method, name=f"{self.name}_{method.__name__}", timeout=settings.timeout, source=self.name, **options)
            for method in (self._list_resources, self._read_resource)
        ]

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        # Once known, tools stay through an outage: requests keep their prefix, and a call says what is wrong.
        if self._tools is None:
            await self.connect()
        elif not self.resting:
            with suppress(McpUnavailable):
                await self.connect()
        return self._tools or ()

    @property
    def resting(self) -> bool:
        """Whether it failed too recently to be worth another wait."""
        return self.status.state == "failed" and time.monotonic() - self._failed_at < RETRY_AFTER

    async def connect(self) -> None:
        """Connect now instead of on first use, if not connected. Raises `McpUnavailable`."""
        try:
            connection = await self._connection()
            async with connection.listing:
                if connection.tools_changed:
                    await self._list_tools(connection)
        except McpUnavailable as error:
            if not self._removed:
                self.status, self._failed_at = McpStatus("failed", error=str(error)), time.monotonic()
            raise
        self.status = McpStatus("connected", len(self._tools or ()))

    async def reconnect(self) -> None:
        """Close the connection and open a new one. Calls in flight fail."""
        await self.aclose()
        await self.connect()

    async def aclose(self) -> None:
        await self._held.aclose()
        self.status = McpStatus("idle")

    async def _connection(self) -> "Connection":
        if self._removed:
            raise McpUnavailable(f"The MCP server {self.name} was removed.")
        if (known := self._held.peek()) and known.alive:
            return known
        self.status = McpStatus("connecting")
        if known:
            await self._held.aclose(everywhere=False)
        await in_thread(importlib.import_module, ".connection", __package__)  # too slow for the event loop
        try:
            return await self._held.get()
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise McpUnavailable(f"The MCP server {self.name} was closed while it was connecting.") from None

    async def _use(self, action: Callable[["Connection"], Awaitable[T]]) -> T:
        from .connection import NotDelivered

        try:
            with suppress(NotDelivered):
                await self.connect()
                return await action(await self._connection())
            await self.connect()
            return await action(await self._connection())
        except McpUnavailable as error:
            raise ToolError(f"The call did not run. {error}") from error

    async def _list_tools(self, connection: "Connection") -> None:
        offers = connection.client.server_capabilities
        connection.tools_changed = False  # first, so that a change during the listing is not lost
        try:
            async with asyncio.timeout(self._settings.connect_timeout):
                listed = await connection.pages("list_tools", "tools") if offers.tools else []
        except BaseException as error:
            connection.tools_changed = True
            if isinstance(error, ToolError | TimeoutError):
                raise McpUnavailable(f"The MCP server {self.name} did not list its tools. {error}".strip()) from error
            raise
        named: dict[str, Tool] = {}
        for each in (*map(self._adopt, listed), *(self._resource_tools if offers.resources else ())):
            named.setdefault(each.spec.name, each)
        if tuple(named.values()) != self._tools:
            self._tools = tuple(named.values())

    def _adopt(self, remote: Any) -> Tool:
        trusted = self._settings.trusted
        hints = remote.annotations if trusted else None  # they are only the server's own word
        access: Access | None = "execute" if not trusted else "read" if hints and hints.read_only_hint else None
        spec = ToolSpec(
            name=f"{self.name}__{remote.name}",
            description=(remote.description or "")[:4000],
            parameters=remote.input_schema,
            access=access,
            idempotent=bool(hints and hints.idempotent_hint),
            timeout=self._settings.timeout,
            source=self.name,
        )
        return RemoteTool(self, remote.name, spec)

    async def _list_resources(self, start: int = 0) -> ToolOutput:
        """List the server's resources and URI templates."""
        found = await self._use(lambda connection: connection.pages("list_resources", "resources"))
        with suppress(ToolError):  # templates are optional
            found += await self._use(lambda each: each.pages("list_resource_templates", "resource_templates"))
        lines = (f"{r.get('uri') or r['uriTemplate']} {r['name']}: {r.get('description', '')}" for r in _plain(found))
        return ToolOutput(content=to_parts(({"text": line} for line in dict.fromkeys(lines)), _GO_ON, start))

    async def _read_resource(self, uri: str, start: int = 0) -> ToolOutput:
        """Read one of the server's resources."""
        result = await self._use(lambda connection: connection.request(lambda client: client.read_resource(uri)))
        return ToolOutput(content=to_parts(_plain(result.contents), _GO_ON, start))


_GO_ON = "For more, set start to where it was cut."


def _plain(models: Sequence[Any]) -> list[dict[str, Any]]:
    return [model.model_dump(by_alias=True, exclude_none=True) for model in models]


def _open(settings: Settings) -> AbstractAsyncContextManager["Connection"]:
    from .connection import Connection

    return Connection(settings).opened()


def mcp(
    name: str,
    *,
    command: Sequence[str] | None = None,
    url: str | None = None,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    headers: Mapping[str, str] | None = None,
    auth: Any = None,
    trusted: bool = False,
    timeout: float = 300,
    connect_timeout: float = 60,
) -> McpServer:
    """A server's tools, named `<name>__<tool>`: over stdio from `command`, or over streamable HTTP from `url`.

    They ask for approval unless the server is `trusted`. `auth` is a bearer token or an `httpx2.Auth`, such as
    one of the SDK's OAuth providers. `timeout` is for one call, in seconds.
    """
    if not find_spec("mcp"):
        raise InvalidArgument("mcp() needs the MCP SDK. Install agentx-tools with its extra: agentx-tools[mcp].")
    return McpServer(
        Settings(
            name=name,
            command=command,
            url=url,
            env=dict(env or {}),
            cwd=cwd,
            headers=dict(headers or {}),
            auth=auth,
            trusted=trusted,
            timeout=timeout,
            connect_timeout=connect_timeout,
        )
    )
