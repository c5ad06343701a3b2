"""Tools for a model whose chat template ignores them: described in the prompt, and read back from its text."""

import json
from collections.abc import Sequence
from typing import Any

from agentx.components import Message, Text, ToolCall, ToolSpec, parse_call

from ..protocols.codec import NOTHING, Json, result_text
from ..schemas import as_object

OPEN, CLOSE = "<tool_call>", "</tool_call>"
_NOTES = ("title", "description", "default")


def describe(tools: Sequence[ToolSpec]) -> str:
    """A list with a call to copy for each tool. Shown raw JSON Schemas, a small model makes up paths and arguments."""
    return "\n\n".join(
        [
            "You can do all that these tools do. To use one, write its call with the values filled in, "
            "exactly as the user spelled them.",
            *map(_describe_tool, tools),
            "Use a tool whenever it could tell you the answer. Otherwise answer in plain text.",
        ]
    )


def _describe_tool(tool: ToolSpec) -> str:
    schema, lines = as_object(tool.parameters), [f"{tool.name}: {tool.description}"]
    required = schema.get("required") or ()
    for name, field in schema["properties"].items():
        shape = {key: value for key, value in field.items() if key not in _NOTES} if isinstance(field, dict) else {}
        kind = shape["type"] if shape.keys() == {"type"} else _text(shape)
        about = field.get("description", "") if shape else ""
        lines.append(f"- {name} ({'' if name in required else 'optional '}{kind}) {about}".rstrip())
    lines += [f"$defs: {_text(schema['$defs'])}"] if "$defs" in schema else []
    example = [{"name": tool.name, "arguments": dict.fromkeys(required, "...")}]
    return "\n".join([*lines, OPEN + _text(example) + CLOSE])


def write_turns(messages: Sequence[Message], *, remind: bool) -> list[Json]:
    """Alternating user and assistant turns of plain text, which every template takes."""
    turns: list[Json] = []
    question = ""
    for message in messages:
        role, text = "assistant" if message.role == "assistant" else "user", message.text
        if message.role == "tool":
            results = [f"{result.name} returned:\n{result_text(result)}" for result in message.results]
            # A small model forgets the question behind a long result, and calls the tool again.
            text = "\n\n".join(results + [f"Using this result, reply in plain text to: {question}"] * remind)
        elif calls := message.calls:
            text += OPEN + _text([{"name": call.name, "arguments": call.arguments} for call in calls]) + CLOSE
        elif message.role == "user" and not (turns and turns[-1]["role"] == "user" and len(turns) > 1):
            question = next((part.text for part in message.parts if isinstance(part, Text)), "")[-500:]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += f"\n\n{text}"
        else:
            turns.append({"role": role, "content": text or NOTHING})
    return turns


def visible(text: str, *, final: bool) -> str:
    """The text before any call. Until the reply ends, also without what may be the start of one."""
    shown, found, _ = text.partition(OPEN)
    if found or final:
        return shown
    held = max(size for size in range(len(OPEN)) if text.endswith(OPEN[:size]))
    return text[: len(text) - held]


def read_calls(text: str) -> list[ToolCall]:
    calls: list[ToolCall] = []
    for block in text.split(OPEN)[1:]:
        try:
            value = json.JSONDecoder(strict=False).raw_decode(block.strip())[0]
        except (ValueError, RecursionError):
            value = None
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and isinstance(item.get("name"), str):
                calls.append(parse_call("", item["name"], item.get("arguments", item.get("parameters"))))
            else:  # the runtime tells the model what was wrong
                name = block.partition('"name"')[2].split('"')[1:2]
                calls.append(ToolCall("", name[0] if name else "unknown", {}, block.partition(CLOSE)[0]))
    return calls


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
