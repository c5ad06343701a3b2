"""What each service refuses, going by its SDK's source, its documentation and its users' reports."""

import base64
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import PIL.Image

from .replies import Json, sign, sign_thinking

_NAME = r"[A-Za-z0-9_-]{1,64}"
_PLACEHOLDER = "skip_thought_signature_validator"
_OPENAPI_KEYWORDS = {"type", "format", "description", "nullable", "enum", "properties", "required", "items", "anyOf"}


class Refusal(Exception):
    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


def need(condition: object, reason: str, status: int = 400) -> None:
    if not condition:
        raise Refusal(reason, status)


def _pair(steps: Iterable[tuple[str, str]]) -> None:
    """Each "call" gets one "result" before the next "turn"."""
    waiting: set[str] = set()
    for kind, id in (*steps, ("turn", "")):
        if kind == "call":
            need(id not in waiting, f"The call id {id} is used twice.")
            waiting.add(id)
        elif kind == "result":
            need(id in waiting, f"The result {id} answers no call, or answers one twice.")
            waiting.remove(id)
        else:
            need(not waiting, f"The calls {sorted(waiting)} have no results.")


def _schemas(schema: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), schema.get("items")]
        for child in children + schema.get("anyOf", []):
            yield from _schemas(child)


def _openai_schema(schema: Json, strict: bool) -> None:
    need(schema.get("type") == "object", "A schema's root must be an object.")
    need(not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}, "A schema's root cannot be a combinator.")
    for node in _schemas(schema) if strict else ():
        need(not node.keys() & {"allOf", "oneOf", "not", "if"}, "A strict schema cannot use allOf, oneOf, not or if.")
        if node.get("type") == "object":
            need(node.get("additionalProperties") is False, "additionalProperties must be false in a strict schema.")
            need(set(node.get("required", ())) == set(node.get("properties", ())), "Every property must be required.")


def _openai(body: Json, functions: list[Json], shape: Json) -> None:
    need(len(functions) <= 128, "There are over 128 tools.")
    need(functions or "tool_choice" not in body, "tool_choice needs tools.")
    for function in functions:
        need(re.fullmatch(_NAME, function["name"]), f"The tool name {function['name']!r} is invalid.")
        _openai_schema(function["parameters"], function.get("strict", False))
    if "schema" in shape:
        _openai_schema(shape["schema"], shape.get("strict", False))
    if re.match(r"o\d|gpt-5", body["model"]):
        effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
        need("max_tokens" not in body, "Reasoning models take max_completion_tokens, not max_tokens.")
        need("temperature" not in body or effort == "none", "Reasoning models take no temperature.")


def chat(body: Json) -> None:
    need(body.get("stream") or "stream_options" not in body, "stream_options needs stream.")
    functions = [tool["function"] for tool in body.get("tools", ())]
    _openai(body, functions, body.get("response_format", {}).get("json_schema", {}))
    steps = []
    for message in body["messages"]:
        role, content, calls = message["role"], message.get("content"), message.get("tool_calls") or ()
        need(role in ("system", "developer", "user", "assistant", "tool"), f"The role {role!r} is unknown.")
        if role == "tool":
            text_only = isinstance(content, str) or all(part["type"] == "text" for part in content)
            need(text_only, "A tool message holds only text.")
        need(role != "assistant" or content or calls, "An assistant message needs content or calls.")
        steps.append(("result", message["tool_call_id"]) if role == "tool" else ("turn", ""))
        for call in calls:
            need(0 < len(call["id"]) <= 40, "A call id must have 1 to 40 characters.")
            need(re.fullmatch(_NAME, call["function"]["name"]), "A call's name is invalid.")
            need(isinstance(call["function"]["arguments"], str), "arguments must be a string.")
            steps.append(("call", call["id"]))
    _pair(steps)


def responses(body: Json) -> None:
    functions = [tool for tool in body.get("tools", ()) if tool["type"] == "function"]
    _openai(body, functions, body.get("text", {}).get("format", {}))
    items: list[Json] = body["input"]
    steps = []
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            need(item.get("encrypted_content"), f"The item {item['id']} was not stored.", 404)
            need(item["encrypted_content"] == sign(body["model"], item["id"]), "The encrypted content is not ours.")
            need(following.get("id"), f"The item {item['id']} came without its required following item.")
        elif kind in ("function_call", "function_call_output"):
            need(0 < len(item["call_id"]) <= 64, "call_id must have 1 to 64 characters.")
            need(isinstance(item.get("arguments", ""), str), "arguments must be a string.")
            need(re.fullmatch(_NAME, item.get("name", "result")), "A call's name is invalid.")
            steps.append(("call" if kind == "function_call" else "result", item["call_id"]))
        elif item.get("role") == "user":
            steps.append(("turn", ""))
    _pair(steps)


def anthropic(body: Json) -> None:
    need(body.get("max_tokens"), "max_tokens is required.")
    need(not body.keys() & {"temperature", "top_p", "top_k"}, "Sampling parameters have been removed.")
    need(body["messages"][0]["role"] == "user", "The first message must be the user's.")
    for tool in (tool for tool in body.get("tools", ()) if "input_schema" in tool):
        need(re.fullmatch(_NAME, tool["name"]), f"The tool name {tool['name']!r} is invalid.")
        _openai_schema(tool["input_schema"], strict=False)
    if shape := body.get("output_config", {}).get("format"):
        _openai_schema(shape["schema"], strict=True)
    steps, every = [], [body, *body.get("tools", ()), *(body["system"] if isinstance(body.get("system"), list) else ())]
    for index, message in enumerate(body["messages"]):
        blocks = message["content"]
        need(blocks, "A message has no content.")
        for place, block in enumerate([{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks):
            every += [block, *(block["content"] if isinstance(block.get("content"), list) else ())]
            if block["type"] == "tool_use":
                need(re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]), "A tool_use id is invalid.")
                need(("call", block["id"]) not in steps, "tool_use ids must be unique.")
                steps.append(("call", block["id"]))
            elif block["type"] == "tool_result":
                steps.append(("result", block["tool_use_id"]))
            elif block["type"] == "thinking":
                signed = block["signature"] == sign_thinking(body, index, block["thinking"])
                need(signed and place == 0, "Thinking was altered or moved, or what came before it has changed.")
            elif message["role"] == "user":
                steps.append(("turn", ""))
        if message["role"] == "user":
            steps.append(("turn", ""))
    _pair(steps)
    need(all(block["text"].strip() for block in every if block.get("type") == "text"), "A text block is empty.")
    need(sum("cache_control" in block for block in every) <= 4, "There are over 4 cache breakpoints.")
    images = [block["source"] for block in every if block.get("type") == "image"]
    for source in images:
        picture = PIL.Image.open(io.BytesIO(base64.b64decode(source["data"])))
        need(picture.get_format_mimetype() == source["media_type"], "An image is not of its media type.")
        need(len(source["data"]) <= 5 << 20, "An image is over 5 MB.")
        need(max(picture.size) <= (2000 if len(images) > 20 else 8000), "An image has too many pixels.")


def gemini(body: Json) -> None:
    for function in (function for tool in body.get("tools", ()) for function in tool.get("functionDeclarations", ())):
        need(re.fullmatch(r"[A-Za-z_][\w.:-]{0,63}", function["name"], re.A), "A function's name is invalid.")
        known = all(node.keys() <= _OPENAPI_KEYWORDS for node in _schemas(function.get("parameters")))
        need(known, "parameters has an unknown keyword.")
    contents, called = body["contents"], 0
    asked = [i for i, turn in enumerate(contents) if turn["role"] == "user" and any("text" in p for p in turn["parts"])]
    for index, turn in enumerate(contents):
        need(turn["role"] in ("user", "model"), f"The role {turn['role']!r} is unknown.")
        need(turn["parts"], "A turn has no parts.")
        answered = sum("functionResponse" in part for part in turn["parts"])
        need(answered == called, f"There are {answered} function responses to {called} calls.")
        calls = [part for part in turn["parts"] if "functionCall" in part]
        if called := len(calls):
            need(index and contents[index - 1]["role"] == "user", "A call turn must follow a user or response turn.")
            current = "gemini-3" in body["model"] and index > max(asked, default=-1)
            need(not current or calls[0].get("thoughtSignature"), "The first call has no thought signature.")
        for part in turn["parts"]:
            ours = sign(body["model"], "functionCall" in part)
            valid = (ours, ours.replace("+", "-").replace("/", "_"), _PLACEHOLDER)  # either base64 alphabet
            need(part.get("thoughtSignature", ours) in valid, "A thought signature is corrupt.")
    need(not called, "The last calls have no responses.")


RULES: dict[str, Callable[[Json], None]] = {
    "chat": chat,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
}
OVERFLOW = {
    "chat": "This model's maximum context length is {limit} tokens. Your messages have {size}.",
    "responses": "Your input of {size} tokens exceeds the context window of this model ({limit}).",
    "anthropic": "prompt is too long: {size} tokens > {limit} maximum",
    "gemini": "The input token count ({size}) exceeds the maximum number of tokens allowed ({limit}).",
}
