"""The answer to one input, as it arrives."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, Generic, Self

from agentx.components import Reset, TextDelta
from agentx.core import AgentXError

from .events import Event, Finished, Signal
from .journal.entries import Replied, Stopped
from .output import OutputType
from .result import Output, Result


class Feed:
    """The writing end of a response."""

    def __init__(self, input_id: str | None = None) -> None:
        self.input_id = input_id
        self.events: list[Event] = []
        self.more, self.settled = Signal(), Signal()
        self.result: Result[Any] | None = None
        self.error: AgentXError | None = None
        self.done = False
        self.behind: Result[Any] | None = None
        """The blocked run that this input is queued behind, while nothing is running."""

    def push(self, event: Event) -> None:
        self.events.append(event)
        self.more.fire()

    def finish(self, result: Result[Any] | None, error: AgentXError | None = None) -> None:
        self.result, self.error, self.done, self.behind = result, error, True, None
        if result:
            self.events.append(Finished(result))
        self.wake()

    def wake(self) -> None:
        self.more.fire()
        self.settled.fire()


class Response(Generic[Output]):
    """The run happens once, whether or not anyone reads it, and every reader sees it from the start."""

    def __init__(self, feed: Feed, output_type: OutputType | None, listeners: set[asyncio.Task[None]]) -> None:
        self._feed, self._output_type, self._session_listeners = feed, output_type, listeners
        self._listeners: list[asyncio.Task[None]] = []

    @property
    def id(self) -> str | None:
        """The input's id, for `session.withdraw`. None for a resume."""
        return self._feed.input_id

    async def result(self) -> Result[Output]:
        """Wait for the run to stop. Input queued behind a blocked run gets that run's result until it has its own."""
        feed = self._feed
        while not (feed.done or feed.behind):
            await feed.settled.wait()
        if self._listeners and feed.done and asyncio.current_task() not in self._listeners:
            await asyncio.wait(self._listeners)
        if feed.error:
            raise feed.error
        result = feed.result or feed.behind
        assert result
        return result

    async def text(self) -> str:
        """The final text. Raises if the run fails, blocks or is canceled."""
        result = await self.result()
        result.raise_unless_completed()
        return result.text

    async def events(self) -> AsyncIterator[Event]:
        """Entries and deltas, ending with `Finished`. A failure is raised after that."""
        feed, position = self._feed, 0
        pieces: list[str] = []
        size = parsed = 0
        while position < len(feed.events) or await self._more(position):
            event = feed.events[position]
            position += 1
            yield event
            if not self._output_type:
                continue
            if isinstance(event, TextDelta):
                pieces.append(event.text)
                size += len(event.text)
                if size > parsed * 1.02:  # parsing at every delta would be quadratic
                    parsed = size
                    if partial := self._output_type.partial("".join(pieces)):
                        yield partial
            elif isinstance(event, Reset | Replied):
                pieces, size, parsed = [], 0, 0
        if feed.error:
            raise feed.error

    __aiter__ = events

    async def text_stream(self) -> AsyncIterator[str]:
        """Text for display, with a blank line between steps and after abandoned text. Raises as `text()` does."""
        events, position = self._feed.events, 0
        streaming = shown = False
        said = ""
        while position < len(events) or await self._more(position):
            event = events[position]
            position += 1
            if type(event) is TextDelta:
                if streaming:
                    yield event.text
                    continue
                text, streaming = event.text, True
            elif isinstance(event, Replied):
                said = event.message.text
                text, streaming = "" if streaming else said, False  # another process's replies come without deltas
            elif isinstance(event, Stopped) and event.text != said:
                text = event.text
            else:
                streaming = streaming and not isinstance(event, Reset)
                continue
            if text:
                if shown:
                    yield "\n\n"
                shown = True
                yield text
        await self.text()

    def on(self, kind: str | type, listener: Callable[[Any], object]) -> Self:
        """Call a sync or async listener for each event of a class, or of a `type` such as "tool_finished" or "*"."""
        task = asyncio.create_task(self._listen(kind, listener))
        self._listeners.append(task)
        self._session_listeners.add(task)
        task.add_done_callback(self._session_listeners.discard)
        return self

    async def _listen(self, kind: str | type, listener: Callable[[Any], object]) -> None:
        try:
            async for event in self.events():
                if kind in ("*", event.type) if isinstance(kind, str) else isinstance(event, kind):
                    try:
                        if inspect.isawaitable(outcome := listener(event)):
                            await outcome
                    except Exception:
                        logging.getLogger("agentx").exception("A listener failed")
        except AgentXError:
            pass  # `result()` reports it

    async def _more(self, position: int) -> bool:
        feed = self._feed
        while position == len(feed.events):
            if feed.done or feed.behind:
                return False
            await feed.more.wait()
        return True
