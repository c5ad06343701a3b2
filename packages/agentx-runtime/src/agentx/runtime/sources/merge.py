"""Several sources' messages as one conversation."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from agentx.components import Content, File, Image, Message, Text, ToolResult, dump_json, to_content

from .contract import SourceMessage


@dataclass(frozen=True)
class Merged:
    static: str
    events: dict[str, Message]
    """In time order, by a digest that tells each from every other."""
    live: tuple[Content, ...]


def merge(listed: Mapping[str, Sequence[SourceMessage]]) -> Merged:
    """Sort by timestamp. On a tie, the order of the sources and then of their messages stands."""
    static: list[str] = []
    live: list[Content] = []
    events: dict[str, Message] = {}
    twins: Counter[bytes] = Counter()
    named = [(name, item) for name in listed for item in listed[name]]
    for name, item in sorted(named, key=lambda pair: pair[1].timestamp):
        message = item.content if isinstance(item.content, Message) else Message("user", _labelled(name, item))
        if item.kind == "static":
            static.append(message.text)
        elif item.kind == "live":
            live += [part for part in message.parts if isinstance(part, Text | Image | File)]
        else:
            digest = hashlib.sha256(dump_json([name, item.timestamp, message])).digest()[:12]
            twins[digest] += 1
            events[f"{digest.hex()}-{twins[digest]}"] = message
    return Merged("\n\n".join(static), events, tuple(live))


def _labelled(name: str, item: SourceMessage) -> tuple[Content, ...]:
    assert not isinstance(item.content, Message)
    content = to_content(item.content)
    if content and isinstance(content[0], Text):
        return (Text(f"[{name}] {content[0].text}"), *content[1:])
    return (Text(f"[{name}]"), *content)


def paired(messages: Iterable[Message], known_calls: Container[str]) -> list[Message]:
    """Move each result to just after its call. Results without a call, and calls that are known already, go."""
    messages = list(messages)
    results: dict[str, ToolResult] = {result.call_id: result for message in messages for result in message.results}
    ordered: list[Message] = []
    for message in messages:
        if message.role != "tool" and not any(call.id in known_calls for call in message.calls):
            ordered.append(message)
            if found := tuple(results.pop(call.id) for call in message.calls if call.id in results):
                ordered.append(Message("tool", found))
    return ordered
