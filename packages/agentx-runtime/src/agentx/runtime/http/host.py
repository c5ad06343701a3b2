"""The app, and its life from recovery to drain."""

import asyncio
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from agentx.core import InvalidArgument

from ..agent import Agent
from ..stores.contract import SessionInfo
from .agui import AG_UI
from .callers import Authenticate, by_token
from .endpoint import json_response
from .errors import error_response, log
from .openapi import document
from .routes import ENDPOINTS
from .sessions import Sessions
from .settings import Settings
from .streams import Streams
from .views import View

_ENDPOINTS = (*ENDPOINTS, AG_UI)
_REQUEST_ID = re.compile(r"[A-Za-z0-9_.:=/+-]{1,128}")
_RECOVERY = 60


class AgentHost(Starlette):
    """Serves one agent. Run it with `serve()`, or mount it and give the outer app its `lifespan`.

    `authenticate` maps a request to a `Caller`, or to None to refuse it, in place of the settings' tokens.
    `deps` builds a run's dependencies from its `SessionInfo` whenever the host opens a session. Either may be async.
    """

    def __init__(
        self,
        agent: Agent[Any, Any],
        settings: Settings | None = None,
        *,
        authenticate: Authenticate | None = None,
        deps: Callable[[SessionInfo], Any] | None = None,
    ) -> None:
        if not isinstance(agent, Agent):
            raise InvalidArgument(f"A host serves an Agent, not {type(agent).__name__}.")
        self.agent, self.settings = agent, settings or Settings()
        if authenticate and (self.settings.token or self.settings.approver_token):
            raise InvalidArgument("authenticate= replaces the settings' tokens. Give one or the other.")
        self.authenticate = authenticate or by_token(self.settings)
        self.view = View(self.settings.expose)
        self.sessions = Sessions(agent, deps, self.settings)
        self.streams = Streams(self.settings)
        routes = [Route(each.path, each, methods=[each.method], name=each.handler.__name__) for each in _ENDPOINTS]
        super().__init__(
            routes=[*routes, Route("/openapi.json", self._openapi)],
            exception_handlers={HTTPException: error_response},
            lifespan=self.lifespan,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        scope.setdefault("state", {})["request_id"] = request_id

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        return await super().__call__(scope, receive, send_with_id)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """While entered, continue the runs that stopped hosts left behind. On leaving, drain."""
        self.sessions.draining = False
        recovery = asyncio.create_task(self._recover())
        try:
            yield
        finally:
            recovery.cancel()
            await asyncio.wait([recovery])
            await self.drain()
            await self.agent.aclose()

    async def drain(self) -> None:
        """Refuse requests, pause every run at a safe point, and end the streams."""
        try:
            await self.sessions.pause()
        finally:
            self.streams.end()
            await self.sessions.aclose()

    async def serve(self, started: Callable[[str], object] = lambda url: None) -> None:
        """Listen on the settings' address until SIGINT or SIGTERM, then drain. `started` is told the URL."""
        import uvicorn

        host, settings = self, self.settings

        class Server(uvicorn.Server):
            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                await host.drain()  # first, since uvicorn waits for open streams before it ends the lifespan
                await super().shutdown(sockets)

        family, name = (
            (socket.AF_INET6, f"[{settings.host}]") if ":" in settings.host else (socket.AF_INET, settings.host)
        )
        try:
            listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
        except OSError as error:
            raise InvalidArgument(f"Cannot listen on {name}:{settings.port}: {error.strerror}.") from error
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            started(f"http://{name}:{listener.getsockname()[1]}")
            # An idle connection must outlast a client's or proxy's idea of it, or a request on it is reset.
            config = uvicorn.Config(
                self, log_level="warning", ws="none", timeout_keep_alive=75, timeout_graceful_shutdown=5
            )
            await Server(config).serve([listener])

    async def _recover(self) -> None:
        while True:
            try:
                await self.sessions.recover()
            except Exception:
                log.exception("Could not look for interrupted runs")
            await asyncio.sleep(_RECOVERY)

    async def _openapi(self, request: Request) -> Response:
        return json_response(document(_ENDPOINTS, self.agent.name, request.scope.get("root_path", "")))
