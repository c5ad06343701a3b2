"""What the four protocols have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from agentx.components import (
    Emit,
    Finish,
    Message,
    ModelRequest,
    Part,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)
from agentx.core import InvalidArgument

from ..failures import Unusable
from ..names import alias
from ..schemas import Schema, as_object, ask_for, strict
from ..services import Preset, matches
from ..settings import Settings

Json = dict[str, Any]
NOTHING = "(empty)"
"""Stands where a service insists on some text."""
GO_ON = "(continue)"
"""A turn that is put in where a service insists on another speaker."""


class Position(NamedTuple):
    """Where a message stands in its conversation."""

    previous: Message | None
    own: bool
    """This endpoint and model wrote it."""
    checksum: int
    """Of all that comes before it."""


class Decoder(ABC):
    """Reads one reply, as events or as one body. Raises a `ServiceError` for a reply that reports one."""

    def __init__(self, emit: Emit, checksum: int) -> None:
        self.emit, self.checksum = emit, checksum
        self.finish: Finish | None = None
        self.ended = False
        """The protocol's last event has arrived."""
        self.streamed: set[type] = set()
        """The kinds of part that were emitted as deltas."""

    @abstractmethod
    def event(self, event: Json) -> None: ...

    @abstractmethod
    def whole(self, body: Json) -> None: ...

    @abstractmethod
    def parts(self) -> list[Part]: ...

    @abstractmethod
    def usage(self) -> Usage: ...

    def terminate(self) -> None:
        """The stream said `[DONE]`."""
        self.ended = True

    def result(self) -> tuple[list[Part], Finish]:
        if self.finish is None:
            raise Unusable("The stream ended before the reply did.")
        parts = self.parts()
        answered = any(isinstance(p, ToolCall) or (isinstance(p, Text) and p.text.strip()) for p in parts)
        if not answered and self.finish == "stop":
            raise Unusable("The reply has neither text nor calls.")
        for part in parts:
            if isinstance(part, (Text, Reasoning)) and part.text and type(part) not in self.streamed:
                self.emit(TextDelta(part.text) if isinstance(part, Text) else ReasoningDelta(part.text))
        return parts, self.finish


class Codec(ABC):
    """Writes requests for one model."""

    path: ClassVar[str]
    field: ClassVar[str]
    """The body's list of turns."""
    decoder: ClassVar[type[Decoder]]
    valid_id: ClassVar[str]

    def __init__(self, name: str, preset: Preset, settings: Settings, origin: str, *, hosted: bool) -> None:
        self.name, self.preset, self.settings, self.origin = name, preset, settings, origin
        self.hosted = hosted
        """The host's own client sends the requests, perhaps to a cloud platform."""
        self.call_ids = re.compile(preset.call_ids or self.valid_id)
        self.enforces_schemas = matches(preset.schema_models, name)
        self._declared: tuple[tuple[ToolSpec, ...], list[Json]] = ((), [])
        self.check()

    @abstractmethod
    def check(self) -> None:
        """Raise `InvalidArgument` for settings that could have no effect."""

    @abstractmethod
    def head(self, request: ModelRequest) -> Json:
        """The fields that stay the same from step to step."""

    @abstractmethod
    def declare(self, name: str, description: str, parameters: Schema) -> Json:
        """One tool."""

    @abstractmethod
    def items(self, message: Message, position: Position) -> list[Json]:
        """One message as one or more turns."""

    @abstractmethod
    def choose(self, choice: str) -> Json:
        """The fields for a tool choice."""

    def varying(self, pieces: list[bytes], *, stream: bool, tail_moves: bool) -> Json:
        """The fields of this one request. It may also change the encoded messages, for this request only."""
        return {"stream": stream}

    def tools(self, request: ModelRequest) -> list[Json] | None:
        known, declared = self._declared
        if (tools := tuple(request.tools)) != known:  # an agent's runs all have the same tools
            declared = [self.declare(alias(t.name), t.description, as_object(t.parameters)) for t in tools]
            self._declared = tools, declared
        return declared or None

    def output(self, request: ModelRequest) -> tuple[str, Schema | None]:
        """The instructions, and the schema for the service to enforce."""
        if request.output_schema is None:
            return request.instructions, None
        native = strict(request.output_schema, close=True)
        if native and self.enforces_schemas:
            return request.instructions, native
        # Servers that enforce a schema through a grammar do not show it to the model.
        enforced = not request.tools and matches(self.preset.toolless_schema_models, self.name)
        return ask_for(request.output_schema, request.instructions), native if enforced else None

    def refuse(self, **settings: object) -> None:
        if given := [name for name, value in settings.items() if value not in (None, ())]:
            raise InvalidArgument(f"{self.preset.name}:{self.name} does not take {given[0]}. Leave that setting out.")


def present(fields: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def result_text(result: ToolResult) -> str:
    """For protocols that have no flag for a failed call."""
    return f"Error: {result.text}" if result.is_error else result.text or NOTHING


def reasons(name: str) -> bool:
    """Whether this is one of OpenAI's reasoning models."""
    return matches(r"^(o\d|gpt-[5-9](?!.*-chat)|codex-)", name)
