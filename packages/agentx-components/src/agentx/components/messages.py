"""Provider-neutral messages. All are frozen, and pydantic serialises them."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from agentx.core import InvalidArgument

from .encoding import clean

Opaque = dict[str, Any] | None
"""A provider's own state, such as a signature. Only the message's `origin` may be sent it."""


def _write_blob(data: bytes, info: SerializationInfo) -> str:
    if info.context is None:
        return base64.b64encode(data).decode()
    digest = hashlib.sha256(data).hexdigest()
    info.context[digest] = data
    return digest


def _read_blob(value: str | bytes, info: ValidationInfo) -> bytes:
    if isinstance(value, bytes):
        return value
    return base64.b64decode(value, validate=True) if info.context is None else bytes(info.context[value])


Blob = Annotated[bytes, PlainSerializer(_write_blob, when_used="json"), PlainValidator(_read_blob)]
"""Base64 in JSON; or, given a dict as pydantic's `context`, a SHA-256 key into that dict."""


@dataclass(frozen=True, slots=True)
class Text:
    """Plain text."""

    text: str
    opaque: Opaque = None
    type: Literal["text"] = "text"

    def __post_init__(self) -> None:
        if not self.text.isascii():
            object.__setattr__(self, "text", clean(self.text))


@dataclass(frozen=True, slots=True, repr=False)
class Image:
    """An encoded picture."""

    data: Blob
    media_type: str = "image/png"
    type: Literal["image"] = "image"

    @classmethod
    def from_path(cls, path: str | Path) -> Self:
        file = File.from_path(path)
        if not file.media_type.startswith("image/"):
            raise InvalidArgument(f"{file.name} is not named like an image. Use File.from_path().")
        return cls(file.data, file.media_type)

    def __repr__(self) -> str:
        return f"Image({self.media_type}, {len(self.data)} bytes)"


@dataclass(frozen=True, slots=True, repr=False)
class File:
    """A document, such as a PDF."""

    data: Blob
    media_type: str = "application/pdf"
    name: str = "file"
    type: Literal["file"] = "file"

    @classmethod
    def from_path(cls, path: str | Path) -> Self:
        import mimetypes

        path = Path(path)
        return cls(path.read_bytes(), mimetypes.guess_type(path)[0] or "application/octet-stream", clean(path.name))

    def __repr__(self) -> str:
        return f"File({self.name!r}, {self.media_type}, {len(self.data)} bytes)"


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A model's thinking. The text may be empty when the provider hides it."""

    text: str
    opaque: Opaque = None
    type: Literal["reasoning"] = "reasoning"


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool. Arguments that were not a JSON object are kept in `malformed`."""

    id: str
    name: str
    arguments: dict[str, Any]
    malformed: str | None = None
    opaque: Opaque = None
    type: Literal["tool_call"] = "tool_call"


Content = Annotated[Text | Image | File, Discriminator("type")]


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The answer to one call. The model sees `content`; `data` is for the host alone."""

    call_id: str
    name: str
    content: tuple[Content, ...]
    is_error: bool = False
    data: Any = None
    type: Literal["tool_result"] = "tool_result"

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


Part = Annotated[Text | Image | File | Reasoning | ToolCall | ToolResult, Discriminator("type")]
Prompt = str | Content | Sequence[str | Content]


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. A `tool` message holds the results of all the calls in the turn before it, in call order."""

    role: Literal["user", "assistant", "tool"]
    parts: tuple[Part, ...]
    origin: str | None = None
    """The endpoint and model that wrote an assistant message."""

    @classmethod
    def user(cls, prompt: Prompt) -> Self:
        return cls("user", to_content(prompt))

    @classmethod
    def assistant(cls, text: str) -> Self:
        return cls("assistant", (Text(text),))

    @property
    def text(self) -> str:
        texts = [part.text for part in self.parts if isinstance(part, Text)]
        return ("" if self.role == "assistant" else "\n").join(texts)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]


def to_content(prompt: Prompt) -> tuple[Content, ...]:
    """Turn text, a part, or a list of them into parts."""
    if isinstance(prompt, str):
        return (Text(prompt),)
    items: Sequence[Any] = prompt if isinstance(prompt, list | tuple) else [prompt]
    for item in items:
        if not isinstance(item, str | Text | Image | File):
            raise InvalidArgument(f"Expected text, an Image or a File, not {type(item).__name__}.")
    return tuple(Text(item) if isinstance(item, str) else item for item in items)
