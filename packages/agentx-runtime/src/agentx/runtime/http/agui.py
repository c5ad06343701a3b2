"""The AG-UI endpoint. A thread is a session, and the journal, not the client's copy, is its history."""

from collections.abc import AsyncIterator
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, ValidationError
from starlette.types import ASGIApp

from agentx.components import Content, File, Image, Message, Text
from agentx.core import AgentXError

from ..internals import (
    journal_of,
)
from ..journal.entries import Imported, Pending
from ..response import Response
from ..session import Session
from .agui_events import Translator
from .endpoint import Call, Endpoint
from .errors import Refused, explain, invalid
from .routes import outcome, record
from .schemas import Decision
from .streams import frame


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", val_json_bytes="base64", ser_json_bytes="base64")


class AgUiText(_Open):
    type: Literal["text"]
    text: str


class AgUiData(_Open):
    type: Literal["data"]
    value: bytes
    mimeType: str


class AgUiMedia(_Open):
    type: Literal["image", "document"]
    source: AgUiData


class AgUiMessage(_Open):
    id: str
    role: str
    content: str | list[Annotated[AgUiText | AgUiMedia, Discriminator("type")]] | dict[str, Any] | None = None

    def parts(self) -> list[Content]:
        if not isinstance(self.content, list):
            return [Text(self.content)] if isinstance(self.content, str) and self.content.strip() else []
        return [
            Text(part.text)
            if isinstance(part, AgUiText)
            else (Image if part.type == "image" else File)(part.source.value, part.source.mimeType)
            for part in self.content
        ]


class AgUiResume(_Open):
    interruptId: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None


class AgUiInput(_Open):
    threadId: str = Field(min_length=1, max_length=256)
    runId: str
    messages: list[AgUiMessage]
    resume: list[AgUiResume] = []


async def run_agui(call: Call, body: AgUiInput) -> ASGIApp:
    """Run the agent for an AG-UI client."""
    call.caller.require("read")
    call.hold_connection()
    users = [index for index, message in enumerate(body.messages) if message.role == "user"]
    if not users:
        raise Refused(400, "The request has no user message.")
    asked = body.messages[: users[-1] + 1]
    turn = list(takewhile(lambda message: message.role == "user", reversed(asked)))
    info = await call.host.sessions.create(
        call.caller, f"ag-ui\n{body.threadId}", entries=_history(asked[: -len(turn)])
    )
    session = await call.session(info.id)
    known = journal_of(session).state.inputs
    turn[1:] = takewhile(lambda message: message.id not in known, turn[1:])
    resuming = bool(body.resume) and turn[0].id in known
    async with call.host.sessions.starting(session):
        response = None
        if not await _decide(call, session, body.resume):
            await session.abort()
        elif resuming:
            response = await session.resume()
        if not resuming:
            response = await session.send([part for each in reversed(turn) for part in each.parts()], key=turn[0].id)
    kept = body.messages if resuming else asked
    translator = Translator(call.host.view, [each.model_dump(mode="json", exclude_none=True) for each in kept])

    async def frames() -> AsyncIterator[bytes]:
        ids = {"threadId": body.threadId, "runId": body.runId}
        yield frame({"type": "RUN_STARTED", **ids})
        ignored = [name for name in ("tools", "context", "state", "forwardedProps") if getattr(body, name, None)]
        yield frame({"type": "CUSTOM", "name": "agentx.session", "value": {"id": session.id, "ignored": ignored}})
        if len(kept) < len(body.messages):  # a repeated request: the answer comes again from its start
            yield frame(translator.snapshot())
        async for event in _events(call, response, translator):
            yield frame(event | ids if event["type"] == "RUN_FINISHED" else event)

    return call.host.streams.response(frames())


async def _events(call: Call, response: Response[Any] | None, translator: Translator) -> AsyncIterator[dict[str, Any]]:
    if response is None:
        yield {"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}
        return
    try:
        async for event in response.events():
            if event.type == "finished":
                break
            for translated in translator.translate(event):
                yield translated
        for translated in translator.finish(await outcome(response)):
            yield translated
    except AgentXError as error:
        yield {"type": "RUN_ERROR", "code": error.code, "message": explain(error, call.request)[1]}


def _history(messages: list[AgUiMessage]) -> list[Imported]:
    """For a thread that began elsewhere. A client's system messages and tool results are not taken on trust."""
    said = [
        Message("user" if message.role == "user" else "assistant", tuple(parts))
        for message in messages
        if message.role in ("user", "assistant") and (parts := message.parts())
    ]
    while said and said[0].role != "user":
        del said[0]
    return [Imported(messages=tuple(said))] if said else []


async def _decide(call: Call, session: Session[Any], answers: list[AgUiResume]) -> bool:
    """Record the answers. False if the caller backs out of something that is not theirs to decide."""
    waiting = {pending.id: pending for pending in session.pending}
    for answer in answers:
        if pending := waiting.get(answer.interruptId):  # or else someone has decided it already
            if answer.status == "cancelled" and pending.kind != "question" and "approve" not in call.caller.rights:
                return False
            await record(call.caller, session, pending.id, _decision(pending, answer))
    return True


def _decision(pending: Pending, answer: AgUiResume) -> Decision:
    payload = answer.payload
    if answer.status == "cancelled":
        return Decision(verdict="deny")
    if pending.kind == "question" and isinstance(payload, str):
        return Decision(verdict="answer", text=payload)
    if isinstance(payload, dict) and isinstance(payload.get("approved"), bool):
        rest = {name: value for name, value in payload.items() if name != "approved"}
        payload = {**rest, "verdict": "approve" if payload["approved"] else "deny"}
    try:
        return Decision.model_validate(payload)
    except ValidationError as error:
        raise invalid(error) from None


AG_UI = Endpoint("POST", "/ag-ui", run_agui, "chat", AgUiInput)
