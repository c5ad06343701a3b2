"""Messages to and from OpenAI's Chat Completions format, which many hosts keep their history in."""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any

from agentx.core import InvalidArgument

from .encoding import clean, dump_json, jsonable
from .messages import Content, File, Image, Message, Opaque, Part, Text, ToolCall, ToolResult


def parse_call(id: str, name: str, arguments: Any, opaque: Opaque = None) -> ToolCall:
    """A call from arguments as models write them: JSON text, an object, or nothing at all."""
    try:
        value = json.loads(arguments.strip() or "null") if isinstance(arguments, str) else arguments
        if value is None or isinstance(value, dict):
            return ToolCall(id, name, jsonable(value) or {}, None, opaque)
    except (ValueError, RecursionError):
        pass
    return ToolCall(id, name, {}, clean(str(arguments)), opaque)


def from_openai(history: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Read Chat Completions messages. A system message is refused: it belongs in the agent's instructions."""
    messages: list[Message] = []
    names: dict[str, str] = {}
    for index, item in enumerate(history):
        try:
            role, content = item["role"], _read_content(item.get("content"))
            if role == "user":
                messages.append(Message("user", content))
            elif role == "assistant":
                raw = item.get("tool_calls") or ()
                calls = [parse_call(c["id"], c["function"]["name"], c["function"].get("arguments")) for c in raw]
                names.update((call.id, call.name) for call in calls)
                messages.append(Message("assistant", (*content, *calls)))
            elif role == "tool":
                earlier: tuple[Part, ...] = messages.pop().parts if messages and messages[-1].role == "tool" else ()
                result = ToolResult(item["tool_call_id"], names.get(item["tool_call_id"], ""), content)
                messages.append(Message("tool", (*earlier, result)))
            else:
                raise ValueError(f"its role is {role!r}; pass system text as the agent's instructions")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InvalidArgument(f"Message {index} of the history cannot be read: {reason}.") from error
    return messages


def to_openai(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Write Chat Completions messages. Reasoning and host data are left out."""
    history: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "user":
            history.append({"role": "user", "content": _write_content(message.parts)})
        elif message.role == "assistant":
            item: dict[str, Any] = {"role": "assistant", "content": message.text}
            if calls := message.calls:
                item |= {"content": message.text or None, "tool_calls": [_write_call(call) for call in calls]}
            history.append(item)
        else:
            media: list[Part] = []
            for result in message.results:
                # A tool message holds only text, so media follows in a user message.
                attached = [part for part in result.content if not isinstance(part, Text)]
                media += [Text(f"Attached to the result of {result.name}:"), *attached] if attached else []
                text = result.text or ("See the attachment." if attached else "")
                history.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
            if media:
                history.append({"role": "user", "content": _write_content(media)})
    return history


def data_url(part: Image | File) -> str:
    """An image or file as a `data:` URL."""
    return f"data:{part.media_type};base64,{base64.b64encode(part.data).decode()}"


def _write_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": dump_json(call.arguments).decode()}
    return {"id": call.id, "type": "function", "function": function}


def _write_content(parts: Iterable[Part]) -> str | list[dict[str, Any]]:
    items: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, Text):
            items.append({"type": "text", "text": part.text})
        elif isinstance(part, Image):
            items.append({"type": "image_url", "image_url": {"url": data_url(part)}})
        elif isinstance(part, File):
            items.append({"type": "file", "file": {"filename": part.name, "file_data": data_url(part)}})
    return str(items[0]["text"]) if len(items) == 1 and "text" in items[0] else items


def _read_content(content: Any) -> tuple[Content, ...]:
    if isinstance(content, str):
        return (Text(content),) if content else ()
    return tuple(_read_part(part) for part in content or ())


def _read_part(part: Mapping[str, Any]) -> Content:
    if part["type"] in ("text", "refusal"):
        return Text(part[part["type"]])
    if part["type"] == "image_url":
        return Image(*_read_data_url(part["image_url"]["url"]))
    if part["type"] == "file":
        return File(*_read_data_url(part["file"]["file_data"]), part["file"].get("filename", "file"))
    raise ValueError(f"{part['type']!r} parts are not supported")


def _read_data_url(url: str) -> tuple[bytes, str]:
    head, found, data = url.partition(";base64,")
    if not found or not head.startswith("data:"):
        raise ValueError("media must be a base64 data: URL; download it first")
    return base64.b64decode(data), head.removeprefix("data:")
