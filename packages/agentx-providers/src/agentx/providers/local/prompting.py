"""Tools for a model whose chat template ignores them: described in the prompt, and read back from its text."""

import json
from collections.abc import Sequence
from typing import Any

from agentx.components import Message, ToolCall, ToolSpec, parse_call

from ..protocols.codec import NOTHING, Json, result_text

OPEN, CLOSE = "<tool_call>", "</tool_call>"


def describe(tools: Sequence[ToolSpec]) -> str:
    listed = [{"name": tool.name, "description": tool.description, "parameters": tool.parameters} for tool in tools]
    return (
        f"These tools are available:\n<tools>{_text(listed)}</tools>\n\n"
        f"To use a tool, write only this:\n"
        f'{OPEN}[{{"name": "the tool", "arguments": {{"a parameter": "its value"}}}}]{CLOSE}\n'
        "Leave out optional parameters. Once you have what you need, answer the user in plain text."
    )


def write_turns(messages: Sequence[Message]) -> list[Json]:
    """Alternating user and assistant turns of plain text, which every template takes."""
    turns: list[Json] = []
    question = ""
    for message in messages:
        role, text = "assistant" if message.role == "assistant" else "user", message.text
        if message.role == "tool":
            results = [f"{result.name} returned:\n{result_text(result)}" for result in message.results]
            # A small model forgets the question behind a long result, and calls the tool again.
            text = "\n\n".join([*results, f"Using this result, reply in plain text to: {question}"])
        elif calls := message.calls:
            text += OPEN + _text([{"name": call.name, "arguments": call.arguments} for call in calls]) + CLOSE
        elif message.role == "user" and not (turns and turns[-1]["role"] == "user" and len(turns) > 1):
            question = text[-500:]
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
