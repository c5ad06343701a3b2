"""What the model sees of the conversation, and about how large that is."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from agentx.components import File, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, dump_json

from .entries import Compacted, Configured

RECALL_TOOL = "recall_result"
_IMAGE_TOKENS = 1200


def text_tokens(text: str) -> int:
    return (len(text) // 4 if text.isascii() else len(text.encode(errors="replace")) // 3) + 1


def estimate(parts: Iterable[Part]) -> int:
    """A rough token count. It only has to cover what no provider has counted yet."""
    total = 4
    for part in parts:
        if isinstance(part, Text | Reasoning):
            total += text_tokens(part.text)
        elif isinstance(part, ToolResult):
            total += estimate(part.content)
        elif isinstance(part, ToolCall):
            total += 8 + len(dump_json(part.arguments)) // 4
        elif isinstance(part, File) and part.media_type.startswith("text/"):
            total += len(part.data) // 4
        else:
            total += _IMAGE_TOKENS
    return total


def clip(result: ToolResult, characters: int) -> ToolResult:
    """Keep the start and end of a result's text, and say how to get the rest."""
    text, tail = result.text, characters // 4
    if len(text) <= characters and not any(isinstance(part, Image | File) for part in result.content):
        return result
    head, end = (text, "") if len(text) <= characters else (text[: characters - tail], text[len(text) - tail :])
    return replace(
        result, content=(Text(f'{head}\n[Shortened. {RECALL_TOOL}("{result.call_id}") has it all.]\n{end}'),)
    )


@dataclass(slots=True)
class Context:
    """The messages of the next request. They only grow, except at a compaction."""

    messages: list[Message] = field(default_factory=list)
    config: Configured | None = None
    summary: str = ""
    elided: bool = False
    estimated: int = 0
    """Tokens in the messages, by estimate alone."""
    fixed: int = 0
    """Likewise for the instructions and tools."""
    correction: int = 0
    """How far the provider's last count was from the estimate."""

    @property
    def tokens(self) -> int:
        return self.estimated + self.fixed + self.correction

    def add(self, message: Message, reported: int = 0) -> None:
        self.messages.append(message)
        self.estimated += estimate(message.parts)
        if reported:
            self.correction = reported - self.estimated - self.fixed

    def configure(self, config: Configured) -> None:
        self.config = config
        self.fixed = text_tokens(config.instructions) + len(dump_json([config.tools, config.output_schema])) // 4

    def compact(self, entry: Compacted, inputs: Collection[Message]) -> None:
        pinned = set(map(id, inputs))
        kept = [message for message in self.messages[: entry.cut] if id(message) in pinned]
        if entry.cut:
            self.summary = entry.summary
            kept.append(Message.user(f"[Earlier messages were removed to save space.]\n{entry.summary}".strip()))
        for message in self.messages[entry.cut :]:
            if message.role == "tool" and entry.clipped:
                sizes = entry.clipped
                parts = (clip(r, sizes[r.call_id]) if r.call_id in sizes else r for r in message.results)
                message = Message("tool", tuple(parts))
            kept.append(message)
        self.messages, self.correction = kept, 0
        self.elided = self.elided or bool(entry.clipped)
        self.estimated = sum(estimate(message.parts) for message in kept)
