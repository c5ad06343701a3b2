"""Making a host's history fit to continue from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from agentx.components import Message, Text, ToolCall, ToolResult, from_openai
from agentx.core import InvalidArgument

History = Sequence[Message] | Sequence[Mapping[str, Any]]
_NO_RESULT = (Text("Outcome unknown: no result was recorded for this call."),)


def importable(history: History, taken: Iterable[str] = ()) -> tuple[Message, ...]:
    """Give every call a result and an id of its own, so that no imported call ever runs."""
    if all(isinstance(item, Mapping) for item in history):
        history = from_openai(cast(Iterable[Mapping[str, Any]], history))
    turns: list[tuple[Message, list[ToolResult]]] = []
    for index, message in enumerate(history):
        if not isinstance(message, Message):
            raise InvalidArgument("history= takes a list of Messages, or a list of messages in OpenAI's format.")
        if message.role != "tool":
            turns.append((message, []))
        elif turns and {r.call_id for r in message.results} <= {call.id for call in turns[-1][0].calls}:
            turns[-1][1].extend(message.results)
        else:
            raise InvalidArgument(f"Message {index} of the history has a result for a call that does not precede it.")
    messages: list[Message] = []
    used = set(taken)
    for message, given in turns:
        parts, results = list(message.parts), []
        for index, call in enumerate(parts):
            if isinstance(call, ToolCall):
                result = next((result for result in given if result.call_id == call.id), None)
                if result:
                    given.remove(result)
                call_id = call.id if call.id and call.id not in used else f"call_imported_{len(used)}"
                used.add(call_id)
                parts[index] = replace(call, id=call_id)
                results.append(replace(result or ToolResult("", call.name, _NO_RESULT, True), call_id=call_id))
        messages += [replace(message, parts=tuple(parts))] if parts else []
        messages += [Message("tool", tuple(results))] if results else []
    return tuple(messages)
