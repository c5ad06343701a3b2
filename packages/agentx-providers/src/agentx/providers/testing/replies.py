"""A scripted turn in each protocol's words: as one body, and as the events that open and that close its stream."""

import base64
import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from agentx.components import ToolCall

from .script import Turn

Json = dict[str, Any]
Written = tuple[Json, list[Json], list[Json]]


def sign(*subjects: Any) -> str:
    return base64.b64encode(hashlib.sha384(json.dumps(subjects, sort_keys=True).encode()).digest()).decode()


def sign_thinking(body: Json, before: int, text: str) -> str:
    """As with newer Claude models, the signature covers everything before the thinking, but no cache markers."""
    prefix = json.dumps([body.get("system"), body.get("tools"), body["messages"][:before]])
    return sign(body["model"], re.sub(r', "cache_control": \{[^}]*\}', "", prefix), text)


def _words(text: str | None) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text or "")


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments) if call.malformed is None else call.malformed


def _halves(call: ToolCall) -> list[str]:
    text = _arguments(call)
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(turn: Turn, body: Json, number: int) -> Written:
    head = {"id": f"chatcmpl-{number}", "model": body["model"], "created": 0}
    reason = "length" if turn.finish == "length" else "tool_calls" if turn.calls else "stop"
    deltas: list[Json] = [{"role": "assistant"}, *({"reasoning_content": word} for word in _words(turn.reasoning))]
    deltas += [{"content": word} for word in _words(turn.text)]
    calls = []
    for index, call in enumerate(turn.calls):
        opening = {"id": call.id or f"call_{number}_{index}", "type": "function"}
        calls.append(opening | {"function": {"name": call.name, "arguments": _arguments(call)}})
        deltas.append({"tool_calls": [{"index": index, **opening, "function": {"name": call.name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": half}}]} for half in _halves(call)]
    usage = {
        "prompt_tokens": turn.usage.input_tokens,
        "completion_tokens": turn.usage.output_tokens,
        "total_tokens": turn.usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": turn.usage.cache_read_tokens},
        "completion_tokens_details": {"reasoning_tokens": turn.usage.reasoning_tokens},
    }
    message = {"role": "assistant", "content": turn.text or None, "reasoning_content": turn.reasoning}
    choice = {"index": 0, "message": message | {"tool_calls": calls or None}, "finish_reason": reason}
    chunk = head | {"object": "chat.completion.chunk"}
    closing = [chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}]
    if (body.get("stream_options") or {}).get("include_usage"):
        closing.append(chunk | {"choices": [], "usage": usage})
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events, closing


def responses(turn: Turn, body: Json, number: int) -> Written:
    items: list[Json] = []
    events: list[Json] = [{"type": "response.created", "response": {"status": "in_progress", "output": []}}]

    def add(item: Json, blank: Json, delta: str, pieces: list[str]) -> None:
        place = {"output_index": len(items)}
        events.append({"type": "response.output_item.added", **place, "item": item | blank})
        events.extend({"type": f"response.{delta}.delta", **place, "item_id": item["id"], "delta": p} for p in pieces)
        events.append({"type": "response.output_item.done", **place, "item": item})
        items.append(item)

    if turn.reasoning is not None:
        summary = [{"type": "summary_text", "text": turn.reasoning}] if turn.reasoning else []
        item: Json = {"type": "reasoning", "id": f"rs_{number}", "summary": summary}
        if "reasoning.encrypted_content" in body.get("include", ()):
            item["encrypted_content"] = sign(body["model"], item["id"])
        add(item, {"summary": [], "encrypted_content": "partial"}, "reasoning_summary_text", _words(turn.reasoning))
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        add(item, {"content": []}, "output_text", _words(turn.text))
    for index, call in enumerate(turn.calls):
        item = {"type": "function_call", "id": f"fc_{number}_{index}", "call_id": call.id or f"call_{number}_{index}"}
        item |= {"name": call.name, "arguments": _arguments(call)}
        add(item, {"arguments": ""}, "function_call_arguments", _halves(call))
    usage = {
        "input_tokens": turn.usage.input_tokens,
        "output_tokens": turn.usage.output_tokens,
        "input_tokens_details": {"cached_tokens": turn.usage.cache_read_tokens},
        "output_tokens_details": {"reasoning_tokens": turn.usage.reasoning_tokens},
    }
    whole = {"id": f"resp_{number}", "status": "completed", "output": items, "usage": usage}
    if turn.finish == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return whole, events, [{"type": f"response.{whole['status']}", "response": whole}]


def anthropic(turn: Turn, body: Json, number: int) -> Written:
    blocks: list[Json] = []
    used = turn.usage
    usage = {
        "input_tokens": used.input_tokens - used.cache_read_tokens - used.cache_write_tokens,
        "cache_read_input_tokens": used.cache_read_tokens,
        "cache_creation_input_tokens": used.cache_write_tokens,
        "output_tokens": used.output_tokens,
        "output_tokens_details": {"thinking_tokens": used.reasoning_tokens},
    }
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    opening = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": opening}, {"type": "ping"}]

    def add(block: Json, blank: Json, deltas: list[Json]) -> None:
        events.append({"type": "content_block_start", "index": len(blocks), "content_block": block | blank})
        events.extend({"type": "content_block_delta", "index": len(blocks), "delta": delta} for delta in deltas)
        events.append({"type": "content_block_stop", "index": len(blocks)})
        blocks.append(block)

    if turn.reasoning is not None:
        signature = {"signature": sign_thinking(body, len(body["messages"]), turn.reasoning)}
        deltas = [{"type": "thinking_delta", "thinking": word} for word in _words(turn.reasoning)]
        deltas.append({"type": "signature_delta", **signature})
        add({"type": "thinking", "thinking": turn.reasoning, **signature}, {"thinking": "", "signature": ""}, deltas)
    if turn.text:
        deltas = [{"type": "text_delta", "text": word} for word in _words(turn.text)]
        add({"type": "text", "text": turn.text}, {"text": ""}, deltas)
    for index, call in enumerate(turn.calls):
        block = {"type": "tool_use", "id": call.id or f"toolu_{number}_{index}", "name": call.name}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call)]
        add({**block, "input": call.arguments}, {"input": {}}, deltas)
    stop = {"stop_reason": "max_tokens" if turn.finish == "length" else "tool_use" if turn.calls else "end_turn"}
    closing: list[Json] = [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events, closing


def gemini(turn: Turn, body: Json, number: int) -> Written:
    parts: list[Json] = [{"text": word, "thought": True} for word in _words(turn.reasoning)]
    parts += [{"text": word} for word in _words(turn.text)]
    calls: list[Json] = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in turn.calls]
    if calls:
        calls[0]["thoughtSignature"] = sign(body["model"], True)
    elif turn.reasoning is not None:
        parts.append({"text": "", "thoughtSignature": sign(body["model"], False)})
    parts += calls
    usage = {
        "promptTokenCount": turn.usage.input_tokens,
        "cachedContentTokenCount": turn.usage.cache_read_tokens,
        "candidatesTokenCount": turn.usage.output_tokens - turn.usage.reasoning_tokens,
        "thoughtsTokenCount": turn.usage.reasoning_tokens,
    }

    def chunk(parts: list[Json], **end: str) -> Json:
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **end}], "usageMetadata": usage}

    reason = "MAX_TOKENS" if turn.finish == "length" else "STOP"
    return chunk(parts, finishReason=reason), [chunk([p]) for p in parts], [chunk([{"text": ""}], finishReason=reason)]


WRITERS: dict[str, Callable[[Turn, Json, int], Written]] = {
    "chat": chat,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
}
