"""The session endpoints. Each docstring is its OpenAPI summary."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp

from agentx.components import Reset
from agentx.core import AgentXError

from ..errors import SessionNotFound
from ..handle import SessionHandle
from ..internals import (
    journal_of,
)
from ..response import Response
from ..result import Result, result_of
from ..stores.contract import SessionInfo
from . import schemas as s
from .callers import Caller
from .endpoint import Call, Endpoint, json_response
from .errors import Refused
from .streams import disconnected, frame


async def health(call: Call) -> s.Status:
    """The process is up."""
    return s.Status(status="ok")


async def ready(call: Call) -> s.Status:
    """The store answers, and the host is not shutting down."""
    if not call.host.sessions.draining:
        with suppress(AgentXError, TimeoutError):
            async with asyncio.timeout(5):
                await call.host.agent.store.sessions(parent="agentx.readiness", limit=1)
            return s.Status(status="ready")
    raise Refused(503, "The host is shutting down, or cannot reach its store.")


async def create_session(call: Call, body: s.NewSession) -> s.Summary:
    """Create a session."""
    return _summary(await call.host.sessions.create(call.caller, call.key, body.metadata))


async def list_sessions(call: Call, query: s.Listing) -> s.Summaries:
    """List the caller's sessions, latest first."""
    found = await call.host.agent.store.sessions(owner=call.caller.owner, **dict(query))
    return s.Summaries(sessions=list(map(_summary, found)))


async def read_session(call: Call) -> s.SessionState:
    """Show a session's last run, and what it waits for."""
    info = await _info(call, call.session_id)
    async with SessionHandle(call.host.agent.store, info.id, owner=info.owner) as session:
        state, run = journal_of(session).state, None
        if state.run:
            running: dict[str, Any] = {} if state.run.stop else {"status": "running", "next_action": ""}
            run = s.Run(**call.host.view.result(result_of(state, state.run, info.id)) | running)
        now: dict[str, Any] = {"status": session.status, "head": len(journal_of(session).entries)}
        return s.SessionState(**dict(_summary(info)) | now, run=run, queue=list(state.queue))


async def fork_session(call: Call, body: s.NewFork) -> s.Summary:
    """Start a session from this one's first steps."""
    source, store = await _info(call, call.session_id), call.host.agent.store
    fork_id = call.host.sessions.new_id(call.caller, call.key and f"fork\n{source.id}\n{call.key}")
    if not await store.info(fork_id, owner=source.owner):
        async with SessionHandle(store, source.id, owner=source.owner) as session:
            await session.fork(body.at, session_id=fork_id)
    return _summary(await _info(call, fork_id))


async def send_message(call: Call, body: s.NewMessage) -> s.Receipt | ASGIApp:
    """Add input, which is stored before this answers. With `wait`, the status is 200."""
    session = await call.session()
    if body.wait:
        call.hold_connection()
    async with call.host.sessions.starting(session):
        response = await session.send(body.prompt(), priority=body.priority, key=call.key)
    entries = journal_of(session).entries
    inputs = (index for index in reversed(range(len(entries))) if entries[index].type == "input")
    after = next(index for index in inputs if getattr(entries[index], "id", None) == response.id)
    receipt = s.Receipt(input_id=response.id or "", after=after)
    if not body.wait:
        return receipt
    result, gone = asyncio.create_task(outcome(response)), asyncio.create_task(disconnected(call.request.receive))
    try:
        await asyncio.wait([result, gone], return_when=asyncio.FIRST_COMPLETED)
        if result.done():
            receipt.run = s.Run(**call.host.view.result(result.result()))
    except AgentXError as error:
        if call.host.sessions.draining:
            raise Refused(503, "The host is shutting down. The input is stored, and its run will go on.") from error
        raise
    finally:
        result.cancel()
        gone.cancel()
    return json_response(receipt)


async def outcome(response: Response[Any]) -> Result[Any]:
    """A run that failed is a result. Only the host's own trouble is an error."""
    try:
        return await response.result()
    except AgentXError as error:
        result: Result[Any] | None = error.result
        if result and result.next_action == str(error):
            return result
        raise


async def decide(call: Call, body: s.Decision) -> s.Status:
    """Decide what a run waits for, and let it go on. Questions need the right to chat; all else, to approve."""
    session = await call.session()
    await record(call.caller, session, call.request.path_params["pending_id"], body)
    await call.host.sessions.carry_on(session)
    return s.Status(status="decided")


async def record(caller: Caller, session: SessionHandle, pending_id: str, decision: s.Decision) -> None:
    asked = (entry.kind for entry in session.entries if entry.type == "pending" and entry.id == pending_id)
    caller.require("chat" if next(asked, None) == "question" and "approve" not in caller.rights else "approve")
    by = caller.name or caller.owner
    match decision.verdict:
        case "approve":
            await session.approve(pending_id, arguments=decision.arguments, remember=decision.remember, by=by)
        case "deny":
            await session.deny(pending_id, decision.text, by=by)
        case "answer":
            await session.answer(pending_id, decision.text, by=by)
        case "settle":
            await session.settle(pending_id, decision.text or None, is_error=decision.is_error, by=by)
        case "retry":
            await session.retry(pending_id, by=by)


async def abort(call: Call) -> s.Status:
    """Cancel the current run. The session stays usable."""
    session = await call.session()
    await session.abort()
    await call.host.sessions.adopt(session)
    return s.Status(status=session.status)


async def resume(call: Call) -> s.Status:
    """Continue a run that failed or was canceled."""
    session = await call.session()
    if not journal_of(session).state.inputs:
        raise Refused(409, "The session has no run to resume. Send it a message.")
    async with call.host.sessions.starting(session):
        await session.resume()
    return s.Status(status="accepted")


async def stream_events(call: Call, query: s.Position) -> ASGIApp:
    """Stream the journal's entries, each with its number as its id, and the deltas between them."""
    call.hold_connection()
    session, view = await call.session(), call.host.view
    head, last = len(journal_of(session).entries), call.request.headers.get("last-event-id") or str(query.after)
    if not (last.isdecimal() and len(last) < 20 and int(last) <= head):
        raise Refused(400, f"The last event id must be a number from 0 to {head}.")
    await call.host.sessions.adopt(session)

    async def stored() -> AsyncIterator[bytes]:
        for number, entry in enumerate(session.entries[int(last) :], int(last) + 1):
            yield frame(view.event(entry), number)

    async def live() -> AsyncIterator[bytes]:
        yield frame(view.event(Reset("connected")))  # the step's text so far is about to come again
        async for number, event in session.follow(int(last)):
            if not view.hides(event):
                yield frame(view.event(event), number)

    return call.host.streams.response(live() if query.follow else stored())


async def _info(call: Call, session_id: str) -> SessionInfo:
    info = await call.host.agent.store.info(session_id, owner=call.caller.owner)
    if info is None or info.parent:
        raise SessionNotFound.named(session_id)
    return info


def _summary(info: SessionInfo) -> s.Summary:
    shown = {name: getattr(info, name) for name in s.Summary.model_fields}
    return s.Summary(**shown | {"metadata": info.metadata.get("client", {})})


_ONE, _KEY = "/sessions/{session_id}", ("Idempotency-Key",)
ENDPOINTS = (
    Endpoint("GET", "/healthz", health, None, gives=s.Status),
    Endpoint("GET", "/readyz", ready, None, gives=s.Status),
    Endpoint("POST", "/sessions", create_session, "chat", s.NewSession, s.Summary, 201, _KEY),
    Endpoint("GET", "/sessions", list_sessions, "read", s.Listing, s.Summaries),
    Endpoint("GET", _ONE, read_session, "read", gives=s.SessionState),
    Endpoint("POST", _ONE + "/fork", fork_session, "chat", s.NewFork, s.Summary, 201, _KEY),
    Endpoint("POST", _ONE + "/messages", send_message, "chat", s.NewMessage, s.Receipt, 202, _KEY),
    Endpoint("POST", _ONE + "/pending/{pending_id}", decide, "read", s.Decision, s.Status),
    Endpoint("POST", _ONE + "/abort", abort, "chat", gives=s.Status),
    Endpoint("POST", _ONE + "/resume", resume, "chat", gives=s.Status, status=202),
    Endpoint("GET", _ONE + "/events", stream_events, "read", s.Position, headers=("Last-Event-ID",)),
)
