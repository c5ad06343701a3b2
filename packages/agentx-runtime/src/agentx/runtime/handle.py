"""A session as any process may use it: read it, add input, decide, abort, fork. No agent is needed."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from agentx.components import NO_USAGE, Message, Prompt, Text, ToolResult, Usage, jsonable, output
from agentx.core import InvalidArgument

from .decisions import check_fits, decided
from .errors import QueueFull, SessionNotFound
from .events import Event, Signal
from .hooks import Approve, Deny
from .inputs import new_input
from .journal.entries import START, Aborted, Decided, Entry, Forked, Input, Pending, Priority, Withdrawn
from .journal.log import Journal
from .journal.state import State
from .names import check_name, new_session_id
from .stores.contract import SessionInfo, Store, summarize

MAX_QUEUE = 100


class SessionHandle:
    """Use it with `async with`, which reads the session or raises `SessionNotFound`."""

    def __init__(self, store: Store, session_id: str, *, owner: str | None = None) -> None:
        check_name("A session id", session_id)
        if owner is not None:
            check_name("An owner", owner)
        self._journal = Journal(store, SessionInfo(id=session_id, owner=owner), self._entered)
        self._open = False
        self._news = Signal()
        self._transient: list[tuple[int, Event]] = []
        """The deltas of the step under way, each with the number of entries that came before it."""

    async def __aenter__(self) -> Self:
        await self._journal.load()
        if not self._journal.exists:
            raise SessionNotFound.named(self.id)
        self._open = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._open = False
        await self._journal.close()
        self._news.fire()

    @property
    def id(self) -> str:
        return self._journal.info.id

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self._journal.info.metadata

    @property
    def entries(self) -> Sequence[Entry]:
        """The journal, as of the last read or write. `refresh()` catches up with other processes."""
        return self._journal.entries[:]

    @property
    def messages(self) -> list[Message]:
        """The whole conversation, whatever has been compacted."""
        return self._journal.state.messages[:]

    @property
    def pending(self) -> list[Pending]:
        return list(self._journal.state.pending.values())

    @property
    def queue(self) -> list[Input]:
        """Input that has not been applied yet."""
        return list(self._journal.state.queue.values())

    @property
    def status(self) -> str:
        """The last run's status; "running" also if its process died, and "new" before the first."""
        run = self._journal.state.run
        return run.status if run else "new"

    @property
    def usage(self) -> Usage:
        return sum((run.usage for run in self._journal.state.runs.values()), NO_USAGE)

    @property
    def context_tokens(self) -> int:
        """About how large the next request would be."""
        return self._journal.state.context.tokens

    async def refresh(self) -> None:
        await self._journal.refresh()

    async def follow(self, after: int = 0) -> AsyncIterator[tuple[int | None, Event]]:
        """Entries past the first `after`, with their numbers, until the session is closed.

        If it runs in this `Session`, the current step's deltas so far and all later ones come too, without a number.
        """
        self._require_open()
        self._journal.watch()
        transient, shown = self._transient, 0
        while True:
            entries = self._journal.entries
            if shown == len(transient) and transient is not self._transient:
                transient, shown = self._transient, 0
            elif shown < len(transient) and transient[shown][0] <= after:
                shown += 1
                yield None, transient[shown - 1][1]
            elif after < len(entries):
                after += 1
                yield after, entries[after - 1]
            elif self._open:
                await self._news.wait()
            else:
                return

    async def post(self, prompt: Prompt, *, priority: Priority = "next", key: str | None = None) -> str:
        """Queue input for whoever executes the session, now or later, and return its id. A `key` is used as the id."""
        item = new_input(prompt, priority, key)
        await self._current()
        if not self._repeats(item):
            await self._journal.commit(item, fenced=False)
        return item.id

    async def withdraw(self, input_id: str | None) -> bool:
        """Take queued input back. False means that it had been applied already."""
        state = await self._current()
        if input_id is None or input_id not in state.inputs:
            raise InvalidArgument(f"Session {self.id!r} has no input {input_id!r}.")
        if input_id in state.queue:
            await self._journal.commit(Withdrawn(input_id=input_id), fenced=False)
        return state.inputs[input_id] is None

    async def approve(
        self, pending_id: str, *, arguments: dict[str, Any] | None = None, remember: bool = False, by: str | None = None
    ) -> None:
        """Let a call run, at once if the run is live and otherwise when it is resumed."""
        await self.decide(decided(pending_id, Approve(arguments, remember, by)))

    async def deny(self, pending_id: str, reason: str = "", *, by: str | None = None) -> None:
        """Refuse a call or a question, or leave an unknown outcome unknown. The model is told the reason."""
        await self.decide(decided(pending_id, Deny(reason, by)))

    async def answer(self, pending_id: str, text: str, *, by: str | None = None) -> None:
        """Answer a tool's question."""
        await self.decide(Decided(pending_id=pending_id, verdict="answer", text=text, by=by))

    async def settle(self, pending_id: str, result: Any, *, is_error: bool = False, by: str | None = None) -> None:
        """Supply the result of a call whose outcome was unknown."""
        value = output(result, is_error=is_error)
        plain = isinstance(result, dict | list | int | float) and all(isinstance(part, Text) for part in value.content)
        given = ToolResult("", "", value.content, value.is_error, jsonable(result if plain else value.data))
        await self.decide(Decided(pending_id=pending_id, verdict="result", result=given, by=by))

    async def retry(self, pending_id: str, *, by: str | None = None) -> None:
        """Run a call whose outcome was unknown again, with the same idempotency key."""
        await self.decide(Decided(pending_id=pending_id, verdict="retry", by=by))

    async def decide(self, entry: Decided) -> None:
        """Record any decision. Repeating one does nothing; contradicting one is an error."""
        state = await self._current()
        if pending := state.pending.get(entry.pending_id):
            check_fits(pending, entry)
            if entry.result:
                entry = replace(entry, result=replace(entry.result, call_id=pending.call.id, name=pending.tool))
            await self._journal.commit(entry, fenced=False)
        first = state.decisions.get(entry.pending_id)
        if first is None:
            raise InvalidArgument(
                f"Nothing is waiting under {entry.pending_id!r}. New input or an abort may have voided it."
            )
        if (first.verdict, first.arguments) != (entry.verdict, entry.arguments):
            raise InvalidArgument(f"{entry.pending_id} was already decided otherwise ({first.verdict}).")

    async def abort(self) -> None:
        """Cancel the current run, wherever it executes. The session stays usable, and queued input still runs."""
        run = (await self._current()).run
        if run and run.status in ("running", "blocked"):
            await self._journal.commit(Aborted(run_id=run.id), fenced=False)

    async def fork(self, at: int | None = None, *, session_id: str | None = None) -> str:
        """Start a session from this one's first `at` steps (all by default) and return its id. Nothing is copied."""
        await self._current()
        entries, store = self._journal.entries, self._journal.store
        head = len(entries) if at is None else _end_of_step(entries, at)
        fork_id = session_id or new_session_id()
        check_name("A session id", fork_id)
        if await store.info(fork_id, owner=self._journal.info.owner):
            raise InvalidArgument(f"Session {fork_id!r} exists already. Give the fork another id.")
        status, title = summarize("new", "", entries[:head])
        info = SessionInfo(
            id=fork_id, owner=self._journal.info.owner, metadata=self.metadata, status=status, title=title
        )
        await store.create(info, base=(self.id, head), entries=[Forked(source=self.id)])
        return fork_id

    async def _current(self) -> State:
        self._require_open()
        if self._journal.epoch is None:  # an owner is kept current
            await self._journal.refresh()
        return self._journal.state

    def _require_open(self) -> None:
        if not self._open:
            raise InvalidArgument("The session is not open. Use it inside `async with`.")

    def _repeats(self, item: Input) -> bool:
        """Whether this input's key has been used. Raises if it is new and cannot be accepted."""
        state = self._journal.state
        if item.id not in state.inputs:
            if START in state.inputs:
                raise InvalidArgument(f"Session {self.id!r} belongs to a workflow or objective, and takes no input.")
            if len(state.queue) >= MAX_QUEUE:
                raise QueueFull(f"{MAX_QUEUE} inputs are waiting in session {self.id!r}. Wait, or withdraw some.")
            return False
        earlier = (entry for entry in self._journal.entries if isinstance(entry, Input) and entry.id == item.id)
        if all(entry.content != item.content for entry in earlier):
            raise InvalidArgument(f"The key {item.id!r} was used for different input. Use a new key.")
        return True

    def _entered(self, entry: Entry) -> None:
        if self._transient and entry.type in ("replied", "stopped"):
            self._transient = []
        self._news.fire()


def _end_of_step(entries: Sequence[Entry], step: int) -> int:
    """How many entries make up the first steps, with their results. Step 0 is the first input alone."""
    replies = [index for index, entry in enumerate(entries) if entry.type == "replied"]
    if not 0 <= step <= len(replies):
        raise InvalidArgument(f"The session has {len(replies)} steps, so it cannot be forked at {step}.")
    ends = ("replied", "applied") if step else ("replied", "stopped")
    start = replies[step - 1] + 1 if step else 0
    return next((index for index in range(start, len(entries)) if entries[index].type in ends), len(entries))
