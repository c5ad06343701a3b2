"""A run's events as AG-UI's."""

import secrets
from collections.abc import Iterator
from typing import Any

from agentx.components import Message, ToolResult, dump_json

from ..events import Event
from ..journal.entries import Pending
from ..result import Result
from .schemas import Decision
from .views import View

Json = dict[str, Any]
_ANSWERS: dict[str, Json] = {
    "approval": {"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]},
    "question": {"type": "string"},
    "unknown_outcome": Decision.model_json_schema(),
}


class Translator:
    """Keeps the client's list of messages, since abandoned text can only be taken back by sending that list."""

    def __init__(self, view: View, messages: list[Json]) -> None:
        self._view, self._messages = view, messages
        self._calls = {str(each.get("id")) for message in messages for each in _calls_of(message)}
        self._results = {str(message.get("toolCallId")) for message in messages}
        self._text_id: str | None = None
        self._reasoning_id: str | None = None
        self._said = ""

    def snapshot(self) -> Json:
        return {"type": "MESSAGES_SNAPSHOT", "messages": self._messages}

    def translate(self, event: Event) -> Iterator[Json]:
        if self._view.hides(event):
            return
        if event.type == "text_delta":
            yield from self._text(event.text)
        elif event.type == "reasoning_delta":
            if not self._reasoning_id:
                self._reasoning_id = _new_id()
                yield {"type": "REASONING_START", "messageId": self._reasoning_id}
                yield {"type": "REASONING_MESSAGE_START", "messageId": self._reasoning_id, "role": "reasoning"}
            yield {"type": "REASONING_MESSAGE_CONTENT", "messageId": self._reasoning_id, "delta": event.text}
        elif event.type == "reset":
            yield from self._abandon()
        elif event.type == "replied":
            yield from self._replied(event.message)
        elif event.type == "tool_finished":
            yield from self._finished(event.result)
        elif event.type in ("progress", "nested"):
            yield {"type": "CUSTOM", "name": f"agentx.{event.type}", "value": self._view.event(event)}

    def finish(self, result: Result[Any]) -> Iterator[Json]:
        yield from self._abandon()
        if result.status == "completed":
            if result.text != self._said:  # a hook or a direct tool gave the answer
                yield from self._replied(Message.assistant(result.text))
            yield {"type": "RUN_FINISHED", "outcome": {"type": "success"}, "result": result.text}
        elif result.status == "canceled":
            yield {"type": "RUN_FINISHED", "outcome": {"type": "cancelled"}}
        elif result.status == "blocked" and result.pending:
            interrupts = list(map(_interrupt, result.pending))
            yield {"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": interrupts}}
        else:
            yield {
                "type": "RUN_ERROR",
                "code": (*result.blockers, "execution_failed")[0],
                "message": result.next_action,
            }

    def _text(self, text: str) -> Iterator[Json]:
        if not text:
            return
        if not self._text_id:
            yield from self._close()
            self._text_id = _new_id()
            yield {"type": "TEXT_MESSAGE_START", "messageId": self._text_id, "role": "assistant"}
        yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": self._text_id, "delta": text}

    def _close(self) -> Iterator[Json]:
        if self._reasoning_id:
            yield {"type": "REASONING_MESSAGE_END", "messageId": self._reasoning_id}
            yield {"type": "REASONING_END", "messageId": self._reasoning_id}
        if self._text_id:
            yield {"type": "TEXT_MESSAGE_END", "messageId": self._text_id}
        self._text_id = self._reasoning_id = None

    def _abandon(self) -> Iterator[Json]:
        shown = self._text_id
        yield from self._close()
        if shown:
            yield self.snapshot()

    def _replied(self, message: Message) -> Iterator[Json]:
        self._said = message.text
        if any(call.id in self._calls for call in message.calls):  # a replayed step that the client has
            return
        if not self._text_id:
            yield from self._text(message.text)
        message_id, calls = self._text_id or _new_id(), []
        yield from self._close()
        for call in message.calls:
            arguments = dump_json(call.arguments).decode()
            calls.append({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
            about = {"toolCallId": call.id}
            yield {"type": "TOOL_CALL_START", **about, "toolCallName": call.name, "parentMessageId": message_id}
            yield {"type": "TOOL_CALL_ARGS", **about, "delta": arguments}
            yield {"type": "TOOL_CALL_END", **about}
        kept = {"id": message_id, "role": "assistant", "content": message.text}
        self._messages.append(kept | {"toolCalls": calls} if calls else kept)

    def _finished(self, result: ToolResult) -> Iterator[Json]:
        if result.call_id in self._results:
            return
        hidden = "Failed." if result.is_error else "Done."
        shared = {
            "toolCallId": result.call_id,
            "content": result.text if "tool_results" in self._view.expose else hidden,
        }
        self._messages.append({"id": _new_id(), "role": "tool", **shared})
        yield {"type": "TOOL_CALL_RESULT", "messageId": self._messages[-1]["id"], "role": "tool", **shared}


def _calls_of(message: Json) -> list[Json]:
    calls = message.get("toolCalls")
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _interrupt(pending: Pending) -> Json:
    prompts = {"approval": f"Allow {pending.tool}?", "unknown_outcome": f"Did {pending.tool} take effect?"}
    return {
        "id": pending.id,
        "reason": pending.kind,
        "message": pending.question or prompts.get(pending.kind, ""),
        "toolCallId": pending.via or pending.call.id,
        "responseSchema": _ANSWERS[pending.kind],
        "metadata": {"tool": pending.tool, "arguments": pending.arguments},
    }


def _new_id() -> str:
    return f"msg_{secrets.token_hex(8)}"
