"""Transient events: shown while a step is under way, and never stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class TextDelta:
    """The next piece of the model's answer."""

    text: str
    type: Literal["text_delta"] = "text_delta"


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """The next piece of the model's thinking."""

    text: str
    type: Literal["reasoning_delta"] = "reasoning_delta"


@dataclass(frozen=True, slots=True)
class Reset:
    """Discard this step's deltas: a retry, an interruption or a hook abandoned them."""

    reason: str
    type: Literal["reset"] = "reset"


@dataclass(frozen=True, slots=True)
class Progress:
    """News from a running tool, or from a model that is loading or waiting to retry (no `call_id`)."""

    text: str
    call_id: str | None = None
    fraction: float | None = None
    type: Literal["progress"] = "progress"


@dataclass(frozen=True, slots=True)
class PartialOutput:
    """A typed answer in the making: the JSON so far as `data`, and as `output` once that validates."""

    data: Any
    output: Any = None
    type: Literal["partial_output"] = "partial_output"


ModelEvent = TextDelta | ReasoningDelta | Reset | Progress
Emit = Callable[[ModelEvent], None]
