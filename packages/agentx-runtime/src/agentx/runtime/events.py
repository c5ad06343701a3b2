"""What readers of a run see: the journal's entries, and transient events between them."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from agentx.components import ModelEvent, PartialOutput

from .journal.entries import Entry

if TYPE_CHECKING:
    from .result import Result


@dataclass(frozen=True, slots=True)
class Nested:
    """An event of the subagent that serves one call."""

    call_id: str
    agent: str
    event: "Event"
    type: Literal["nested"] = "nested"


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a response."""

    result: "Result[Any]"
    type: Literal["finished"] = "finished"


Event = Entry | ModelEvent | PartialOutput | Nested | Finished


class Signal:
    """Wakes whoever is waiting. Lighter than `asyncio.Event`, which matters once per delta."""

    __slots__ = ("_waiters",)

    def __init__(self) -> None:
        self._waiters: list[asyncio.Future[None]] = []

    def wait(self) -> asyncio.Future[None]:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        return waiter

    def fire(self) -> None:
        if self._waiters:
            for waiter in self._waiters:
                if not waiter.done():
                    waiter.set_result(None)
            self._waiters.clear()
