"""What every endpoint does before its own work: know the caller, and read a bounded, valid request."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentx.components import dump_json

from ..hooks import resolved
from ..internals import (
    owner_of,
)
from ..names import check_name
from ..session import Session
from .callers import Caller, Right
from .errors import Refused, error_response, invalid

if TYPE_CHECKING:
    from .host import AgentHost


@dataclass(frozen=True)
class Call:
    """One request. What is put on `stack` is held until the response has been sent."""

    host: "AgentHost"
    request: Request
    caller: Caller
    stack: AsyncExitStack

    @property
    def session_id(self) -> str:
        session_id: str = self.request.path_params["session_id"]
        check_name("A session id", session_id)
        return session_id

    @property
    def key(self) -> str | None:
        if (key := self.request.headers.get("idempotency-key")) is not None:
            check_name("An Idempotency-Key", key)
        return key

    async def session(self, session_id: str | None = None) -> Session[Any]:
        using = self.host.sessions.use(self.caller.owner, session_id or self.session_id)
        session = await self.stack.enter_async_context(using)
        if self.request.method == "POST":
            self.host.sessions.require_ours(session)
        if not owner_of(session).task:
            await session.refresh()
        return session

    def hold_connection(self) -> None:
        self.stack.enter_context(self.host.streams.slot(self.caller.owner))


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    handler: Callable[..., Awaitable[BaseModel | ASGIApp]]
    right: Right | None
    """None is public."""
    takes: type[BaseModel] | None = None
    """The query of a GET, or the body of a POST."""
    gives: type[BaseModel] | None = None
    """None is an event stream."""
    status: int = 200
    headers: tuple[str, ...] = ()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, host = Request(scope, receive), scope["app"]
        async with AsyncExitStack() as stack:
            try:
                call = Call(host, request, await self._caller(host, request), stack)
                answer = await self.handler(call, *([await self._read(call, self.takes)] if self.takes else []))
            except ClientDisconnect:
                return
            except Exception as error:
                answer = await error_response(request, error)
            await (json_response(answer, self.status) if isinstance(answer, BaseModel) else answer)(
                scope, receive, send
            )

    async def _caller(self, host: "AgentHost", request: Request) -> Caller:
        if self.right is None:
            return Caller(None, ())
        caller = await resolved(host.authenticate(request))
        if not isinstance(caller, Caller):
            raise Refused(401, "Send a valid token as `Authorization: Bearer TOKEN`.")
        caller.require(self.right)
        if host.sessions.draining:
            raise Refused(503, "The host is shutting down. Try again.")
        return caller

    async def _read(self, call: Call, shape: type[BaseModel]) -> BaseModel:
        try:
            if self.method == "GET":
                return shape.model_validate(dict(call.request.query_params))
            return shape.model_validate_json(await _body(call) or b"{}")
        except ValidationError as error:
            raise invalid(error) from None


def json_response(value: object, status: int = 200) -> Response:
    return Response(dump_json(value), status, {"Cache-Control": "no-store"}, "application/json")


async def _body(call: Call) -> bytes:
    request, settings, body = call.request, call.host.settings, bytearray()
    too_large = Refused(413, f"The body is over {settings.max_body} bytes.")
    if int(request.headers.get("content-length", 0)) > settings.max_body:
        raise too_large
    try:
        async with asyncio.timeout(settings.client_timeout):
            async for chunk in request.stream():
                body += chunk
                if len(body) > settings.max_body:
                    raise too_large
    except TimeoutError:
        raise Refused(408, f"The body did not arrive within {settings.client_timeout} s.") from None
    # Another site's page can post other types without the browser asking first.
    if body and request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refused(415, "Send the body as `Content-Type: application/json`.")
    return bytes(body.removeprefix(b"\xef\xbb\xbf"))
