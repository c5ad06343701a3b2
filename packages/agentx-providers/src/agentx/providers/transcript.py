"""A conversation as request bytes. Each message is encoded once, so a step costs the same however long it is."""

import asyncio
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from agentx.components import (
    Content,
    File,
    Image,
    Message,
    ModelRequest,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    dump_json,
)

from .head import Head
from .media import fit
from .names import alias, digest
from .protocols.codec import Codec, Position

_Fitted = Mapping[Image | File, Content]


class Transcript:
    """What one model has encoded of one conversation, under fixed instructions and tools."""

    def __init__(self, codec: Codec, head: Head) -> None:
        self.codec, self.head = codec, head
        self._messages: list[Message] = []
        self._pieces: list[bytes] = []
        self._checksums = [head.checksum]
        self._first_use: dict[str, int] = {}
        self._tail_moves = False

    async def catch_up(self, request: ModelRequest) -> None:
        fitted: _Fitted = {}
        start = self._shared(request.messages)
        if media := set(_media(request.messages[start:])):
            fitted = await asyncio.to_thread(lambda: {part: fit(part, self.codec.preset.accepts) for part in media})
            start = self._shared(request.messages)
        self._extend(request, start, fitted)

    @property
    def checksum(self) -> int:
        """Identifies everything that the next reply follows."""
        return self._checksums[-1]

    @property
    def size(self) -> int:
        return len(self.head.fields) + sum(map(len, self.head.turns)) + sum(map(len, self._pieces))

    def body(self, *, stream: bool) -> bytes:
        last = next((message for message in reversed(self._messages) if message.role == "assistant"), None)
        pieces = self.head.turns + self._pieces
        varying = self.codec.varying(pieces, stream=stream, tail_moves=self._tail_moves)
        if self.head.names:
            choice = self.codec.settings.tool_choice or "auto"
            # A choice that forced a call at every step would never let the run end.
            varying |= self.codec.choose("auto" if last and last.calls and choice != "none" else choice)
        extra = self.codec.settings.extra
        opening = dump_json(
            {key: value for key, value in varying.items() if key not in self.head.keys and key not in extra}
        )
        fields = b",".join(filter(None, (opening[1:-1], self.head.fields, b'"%s":[' % self.codec.field.encode())))
        pieces = pieces or [b""]
        pieces[0] = b"{" + fields + pieces[0]
        pieces[-1] += b"]}"
        return b",".join(pieces)

    def _shared(self, messages: Sequence[Message]) -> int:
        known = self._messages
        if messages[: len(known)] == known:
            return len(known)
        differing = (i for i, (old, new) in enumerate(zip(known, messages, strict=False)) if old is not new)
        return next(differing, min(len(known), len(messages)))

    def _extend(self, request: ModelRequest, start: int, fitted: _Fitted) -> None:
        if start < len(self._messages):
            self._tail_moves = start == len(self._messages) - 1
            del self._messages[start:], self._pieces[start:], self._checksums[start + 1 :]
            self._first_use = {id: index for id, index in self._first_use.items() if index < start}
        for index in range(start, len(request.messages)):
            message = request.messages[index]
            own = message.origin == self.codec.origin
            parts = [self._portable(part, index, fitted) for part in (message.parts if own else _public(message.parts))]
            previous = self._messages[-1] if index else None
            position = Position(previous, own, self.checksum)
            piece = dump_json(self.codec.items(Message(message.role, tuple(parts)), position))[1:-1]
            self._messages.append(message)
            self._pieces.append(piece)
            self._checksums.append(zlib.crc32(piece, self.checksum))

    def _portable(self, part: Part, index: int, fitted: _Fitted) -> Part:
        """The part with a name, an id and media that this service takes."""
        if isinstance(part, ToolCall):
            self._first_use.setdefault(part.id, index)
            return ToolCall(self._call_id(part.id, index), alias(part.name), part.arguments, None, part.opaque)
        if isinstance(part, ToolResult):
            content = tuple(self._content(item, fitted) for item in part.content)
            return ToolResult(self._call_id(part.call_id, index - 1), alias(part.name), content, part.is_error)
        return part if isinstance(part, Reasoning) else self._content(part, fitted)

    def _content(self, part: Content, fitted: _Fitted) -> Content:
        return part if isinstance(part, Text) else fitted.get(part) or fit(part, self.codec.preset.accepts)

    def _call_id(self, id: str, index: int) -> str:
        repeated = self._first_use.get(id, index) != index
        return digest(f"{index} {id}") if repeated or not self.codec.call_ids.fullmatch(id) else id


def _public(parts: Iterable[Part]) -> Iterator[Part]:
    """Parts without the state that belongs to the model that wrote them."""
    for part in parts:
        if isinstance(part, Text | ToolCall) and part.opaque:
            yield replace(part, opaque=None)
        elif not isinstance(part, Reasoning):
            yield part


def _media(messages: Iterable[Message]) -> Iterator[Image | File]:
    for message in messages:
        for part in message.parts:
            for item in part.content if isinstance(part, ToolResult) else (part,):
                if isinstance(item, (Image, File)):
                    yield item
