"""One live connection, on the official SDK."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import ToolListChangedNotification

from agentx.components import ToolError, in_thread

from ..capture import Capture
from ..processes import Lifeline, environment
from .conversion import as_object
from .settings import McpUnavailable, Settings

T = TypeVar("T")
MAX_PAGES = 1000
# The SDK keeps the child's id to itself, so a shell reports it and then becomes the server.
_ANNOUNCE = ["/bin/sh", "-c", 'echo $$ >&2; exec "$@"', "sh"] if os.name == "posix" else []


class NotDelivered(ToolError):
    """The server certainly did not act on the request, so it may be sent again."""


async def _mend_schemas(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """Before the SDK sees them, since it refuses the whole list over one schema that is not an object."""
    result = await send(message)
    for each in result.get("tools") or () if message.method == "tools/list" else ():
        each["inputSchema"] = as_object(each.get("inputSchema") or {})
        each.pop("outputSchema", None)
    return result


class Connection:
    client: Client

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tools_changed = True
        self.listing = asyncio.Lock()
        self._lost = False
        self._stderr = Capture(0, 2000)
        self._reader: threading.Thread | None = None
        self._lifeline: Lifeline | None = None
        self._pid: int | None = None
        self._http_status = 200

    @property
    def alive(self) -> bool:
        if self._pid and not self._lost:
            try:
                os.kill(self._pid, 0)
            except OSError:
                self._lost = True
        return not self._lost

    async def request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        """Send once. Whatever goes wrong is a `ToolError`."""
        name = self.settings.name
        try:
            return await send(self.client)
        except (SessionNotFoundError, ConnectionClosedError) as error:
            self._lost = True
            if isinstance(error, SessionNotFoundError) or isinstance(error.__cause__, httpx2.ConnectError):
                raise NotDelivered(f"The MCP server {name} is not there. The call did not run.") from error
            raise ToolError(
                f"The connection to the MCP server {name} broke, so the call may or may not have taken effect. "
                f"Check before repeating it.{await self._last_words()}"
            ) from error
        except Exception as error:  # its refusal, or a reply that breaks the protocol
            raise ToolError(f"The MCP server {name} failed: {self._describe(error)}") from error

    async def pages(self, method: str, field: str) -> list[Any]:
        """All of a paged list. A cursor that comes round again ends it."""
        items: list[Any] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            page = await self.request(lambda client: getattr(client, method)(cursor=cursors[-1]))
            items += getattr(page, field)
            if not page.next_cursor or page.next_cursor in cursors:
                return items
            cursors.append(page.next_cursor)
        raise ToolError(f"The MCP server {self.settings.name} lists over {MAX_PAGES} pages of {field}.")

    @asynccontextmanager
    async def opened(self) -> AsyncIterator["Connection"]:
        """Enter and leave this in one task, as the SDK requires."""
        settings = self.settings
        try:
            async with AsyncExitStack() as stack:
                # An anyio deadline, since the SDK's clean-up is only shielded from those.
                deadline = stack.enter_context(anyio.fail_after(settings.connect_timeout))
                transport = await (self._stdio(stack) if settings.command else self._http(stack))
                client = Client(
                    transport,
                    message_handler=self._notified,
                    middleware=[_mend_schemas],
                    cache=None,
                    validate_tool_results=False,
                )
                reaping = asyncio.create_task(self._reap_if_dead())
                try:
                    self.client = await stack.enter_async_context(client)
                finally:
                    reaping.cancel()
                with suppress(MCPError, RuntimeError):  # older protocols notify without being asked
                    if (tools := client.server_capabilities.tools) and tools.list_changed:
                        changes = await stack.enter_async_context(client.listen(tools_list_changed=True))
                        stack.callback(asyncio.create_task(self._follow(changes)).cancel)
                deadline.deadline = float("inf")
                try:
                    yield self
                finally:
                    self._lost = True
                    deadline.deadline = anyio.current_time() + 5  # saying goodbye must not hang
        except Exception as error:
            why = self._describe(error) + await self._last_words()
            raise McpUnavailable(f"Could not connect to the MCP server {settings.name}: {why}") from error

    async def _stdio(self, stack: AsyncExitStack) -> Any:
        # Our own pipe, since the host's stderr may be a notebook's or a terminal interface's.
        read, write = os.pipe()
        self._reader = threading.Thread(target=self._watch, args=(read,), name="agentx-mcp", daemon=True)
        self._reader.start()
        stack.callback(lambda: self._lifeline.cut() if self._lifeline else None)
        errors = stack.enter_context(open(write, "w"))  # noqa: SIM115
        program, *arguments = *_ANNOUNCE, *map(str, self.settings.command or ())
        env, cwd = environment(self.settings.env), os.path.expanduser(self.settings.cwd or os.curdir)
        return stdio_client(StdioServerParameters(command=program, args=arguments, env=env, cwd=cwd), errors)

    async def _reap_if_dead(self) -> None:
        """Cancelled while it starts a process, asyncio kills only that one, then waits for its children's pipes."""
        while not self._lifeline or self.alive:
            await asyncio.sleep(0.1)
        self._lifeline.signal(signal.SIGKILL)

    def _watch(self, descriptor: int) -> None:
        with open(descriptor, "rb") as stream:
            if _ANNOUNCE and (line := stream.readline().strip()).isdigit():
                self._pid, self._lifeline = int(line), Lifeline(int(line))
            self._stderr.drain(stream)

    async def _http(self, stack: AsyncExitStack) -> Any:
        headers, auth = dict(self.settings.headers), self.settings.auth
        if isinstance(auth, str):
            headers["Authorization"], auth = f"Bearer {auth}", None
        timeout = httpx2.Timeout(self.settings.connect_timeout, read=None, pool=None)
        http = httpx2.AsyncClient(headers=headers, auth=auth, timeout=timeout, event_hooks={"response": [self._saw]})
        await stack.enter_async_context(http)
        return streamable_http_client(self.settings.url or "", http_client=http, keep_open_on_network_error=True)

    async def _saw(self, response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        # Many servers answer 400 for a session that they lost in a restart, where the protocol asks for 404.
        in_session = "mcp-session-id" in response.request.headers
        if response.status_code == 400 and in_session and b"session" in (await response.aread()).lower():
            response.status_code = 404
        self._http_status = response.status_code

    async def _notified(self, message: object) -> None:
        self.tools_changed |= isinstance(message, ToolListChangedNotification)

    async def _follow(self, changes: AsyncIterator[object]) -> None:
        with suppress(Exception):
            async for _ in changes:
                self.tools_changed = True
        self.tools_changed = True

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer within {self.settings.connect_timeout:g} s."
        if self._http_status in (401, 403):
            return f"HTTP {self._http_status}. Check its headers or auth."
        status = f" (HTTP {self._http_status})" if self._http_status >= 400 else ""
        return f"{self.settings.redact(str(error) or type(error).__name__)[:2000].rstrip('.')}{status}."

    async def _last_words(self) -> str:
        if self._reader:
            await in_thread(self._reader.join, 0.3)
        text = self.settings.redact(self._stderr.take(keep=True)[2].strip())
        return f" Its last output: {text}" if text else ""
