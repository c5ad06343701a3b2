"""Routing a session's events to the responses that they belong to."""

from collections.abc import Callable
from typing import Any

from agentx.core import AgentXError, Canceled

from .events import Event
from .journal.entries import Entry
from .journal.log import Journal
from .journal.records import RunRecord
from .response import Feed
from .result import Result


class Readers:
    """A feed is queued until its input is applied, then live until that run stops."""

    def __init__(self, journal: Journal, result_of: Callable[[RunRecord], Result[Any]]) -> None:
        self._journal, self.result_of = journal, result_of
        self.queued: list[Feed] = []
        self.live: list[Feed] = []
        self._run: RunRecord | None = None
        self._ended: list[tuple[Feed, Result[Any], AgentXError | None]] = []

    def join(self, feed: Feed, run: RunRecord) -> None:
        """Have a feed follow a run, from as far back as another reader has it."""
        if self._run is not run:
            self._end(None)
            self.settle()
        self._run, feed.behind = run, None
        feed.events += self.live[0].events if self.live else ()
        self.live.append(feed)

    def replay(self, feed: Feed, run: RunRecord) -> None:
        """Fill a feed from the journal, for a run that is over."""
        entries = self._journal.entries
        marks = [index for index, entry in enumerate(entries) if getattr(entry, "run_id", None) == run.id]
        feed.events += entries[marks[0] : marks[-1] + 1]
        result = self.result_of(run)
        feed.finish(result, _failure(result, None))

    def push(self, event: Event) -> None:
        for feed in self.live:
            feed.push(event)

    def entered(self, entry: Entry, error: AgentXError | None) -> None:
        state = self._journal.state
        if entry.type == "applied" or entry.type == "withdrawn":
            self.settle()
            if entry.type == "applied":
                self.unstall()
            for feed in self.queued[:]:
                if feed.input_id == entry.input_id and entry.input_id not in state.queue:
                    self.queued.remove(feed)
                    if run_id := state.inputs[entry.input_id]:
                        self.join(feed, state.runs[run_id])
                    else:
                        feed.finish(None, Canceled("The input was withdrawn before it ran."))
            if self.live and self._run is not state.run:  # new input replaced a crashed run
                self._end(None)
                self.settle()
        elif entry.type == "resumed":
            # A decision raced the stop, and these readers have not been told of it yet.
            self.live += [feed for feed, _, _ in self._ended]
            self._ended = []
            self.unstall()
        self.push(entry)
        if entry.type == "stopped":
            self._end(error)

    def settle(self) -> None:
        """Tell the readers of a stopped run. Its owner delays this until they could take the session up again."""
        ended, self._ended = self._ended, []
        for feed, result, error in ended:
            feed.finish(result, error)

    def stall(self) -> None:
        """Nothing is running. Readers of queued input learn of the blocked run in their way."""
        run = self._journal.state.run
        if self.queued and run and run.status == "blocked" and not self._journal.state.steering():
            for feed in self.queued:
                feed.behind = self.result_of(run)
                feed.wake()

    def unstall(self) -> None:
        for feed in self.queued:
            feed.behind = None

    def fail(self, error: AgentXError) -> None:
        """No more events will come."""
        self.settle()
        if self.live and self._run:
            error.result = self.result_of(self._run)
        for feed in self.live + self.queued:
            feed.finish(feed.behind, None if feed.behind else error)
        self.live, self.queued = [], []

    def _end(self, error: AgentXError | None) -> None:
        if self.live and self._run:
            result = self.result_of(self._run)
            self._ended += [(feed, result, _failure(result, error)) for feed in self.live]
        self.live = []


def _failure(result: Result[Any], error: AgentXError | None) -> AgentXError | None:
    if result.status != "failed":
        return None
    error = error or AgentXError(result.next_action)
    error.result = result
    return error
