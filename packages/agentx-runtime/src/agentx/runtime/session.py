"""One conversation, open in a process that can execute it."""

import asyncio
import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, Self

from agentx.components import Prompt
from agentx.core import AgentXError, Canceled, InvalidArgument

from .errors import SessionBusy, SessionNotFound
from .events import Event
from .execution.compaction import compact
from .execution.owner import SERVING, Owner
from .execution.run import Run, Scope, log
from .handle import SessionHandle
from .history import History, importable
from .inputs import new_input, stored_metadata
from .journal.entries import START, Entry, Imported, Input, Priority, Resumed
from .journal.records import RunRecord
from .limits import Limits
from .names import new_session_id
from .readers import Readers
from .response import Feed, Response
from .result import Output, Result, result_of
from .stores.memory import TEMPORARY, MemoryStore
from .tasks import uninterrupted

if TYPE_CHECKING:
    from .agent import Agent

_STANDBY = 0.25


class Session(SessionHandle, Generic[Output]):
    """Made by `agent.session()`. Leaving `async with` waits for its work; leaving by an exception cancels it."""

    def __init__(
        self,
        agent: "Agent[Any, Output]",
        session_id: str | None,
        *,
        deps: Any = None,
        owner: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        history: History | None = None,
        parent: Run | None = None,
    ) -> None:
        store = parent.journal.store if parent else agent.store
        self._named = session_id is not None
        temporary = isinstance(store, MemoryStore) and not store.keep_unnamed
        if session_id is None:
            session_id = new_session_id(TEMPORARY) if temporary else new_session_id()
        super().__init__(store, session_id, owner=owner)
        self._anchor = (
            store.anchor(session_id) if isinstance(store, MemoryStore) and temporary and not self._named else None
        )
        journal = self._journal
        if metadata or parent:
            journal.info = replace(
                journal.info, metadata=stored_metadata(metadata), parent=parent.session_id if parent else None
            )
        self._history = importable(history) if history else ()
        self._scope = Scope(
            agent, deps, journal, self._emit, parent, understudy=parent.scope.understudy if parent else None
        )
        self._owner = Owner(self._scope, self._idle)
        self._readers = Readers(journal, self._result)
        self._listeners: set[asyncio.Task[None]] = set()
        self._standby: asyncio.Task[None] | None = None
        self._observed = bool(agent.all_hooks or agent.handoffs)

    @property
    def agent(self) -> "Agent[Any, Output]":
        """Assign `agent.replace(...)` to switch the model, tools or permissions from the next step on."""
        return self._scope.agent

    @agent.setter
    def agent(self, agent: "Agent[Any, Output]") -> None:
        self._scope.agent, self._observed = agent, bool(agent.all_hooks or agent.handoffs)

    async def __aenter__(self) -> Self:
        journal, store = self._journal, self._journal.store
        self._connect(self)
        if self._named:
            await journal.load()
            if isinstance(store, MemoryStore):
                store.keep(self.id)
                if self.id.startswith(TEMPORARY) and not (journal.exists or journal.info.parent):
                    raise SessionNotFound(f"Session {self.id!r} was freed with its result. Name a session to keep it.")
        if self._history and not journal.entries:
            await journal.commit(Imported(messages=self._history))
        elif self._history and getattr(journal.entries[0], "messages", None) != self._history:
            raise InvalidArgument(f"Session {self.id!r} has begun, so history= cannot be used. Start a new session.")
        self._open = True
        if self._observed:
            await self._context().tell("session_start")
        return self

    async def __aexit__(self, *exception: object) -> None:
        finished = False
        try:
            if exception[0] is None:
                await self._owner.idle()
                finished = True
        finally:
            await (self._close(True) if finished else uninterrupted(self._close(False)))

    async def send(self, prompt: Prompt, *, priority: Priority = "next", key: str | None = None) -> Response[Output]:
        """Add input, which is stored before this returns.

        During a run, "next" joins it at the next safe point, "now" interrupts the model to do so, and "later" waits
        for a run of its own. If another process is executing the session, the response follows its work.
        """
        return await self._send(new_input(prompt, priority, key), exclusive=False)

    async def resume(self, *, limits: Limits | None = None, takeover: bool = False) -> Response[Output]:
        """Continue the last run, or return it if it completed. `takeover` displaces a live but stuck owner."""
        if not (await self._current()).inputs:
            raise SessionNotFound.named(self.id)
        if START in self._journal.state.inputs and not self._scope.drive:
            raise InvalidArgument(f"Session {self.id!r} belongs to a workflow or objective. Resume it with that.")
        await self._owner.claim(takeover=takeover)
        state, feed, self._scope.paused = self._journal.state, Feed(), False
        self._readers.unstall()
        if state.run and (state.run.status != "completed" or not state.queue):
            self._take_up(feed, state.run, limits)
        elif state.queue:
            feed.input_id = (state.steering() or self.queue)[0].id
            self._readers.queued.append(feed)
        else:
            feed.finish(None, InvalidArgument(f"Session {self.id!r} has no run to resume. Send it input."))
        self._owner.start()
        return self._response(feed)

    async def abort(self) -> None:
        """Cancel the current run. If it executes here, wait until it has stopped."""
        inside = SERVING.get() is self._owner  # the run's own tools and hooks must not wait for it
        while self._owner.task and not inside and self.status != "running":
            await self._news.wait()  # the run that the caller means may be about to begin
        await super().abort()
        run = self._journal.state.run
        while self._owner.task and not inside and run and run.aborted and not run.stop:
            await self._news.wait()
        if self._readers.queued and not await self._claim():  # they were waiting behind a blocked run
            self._readers.unstall()
            self._owner.start()

    async def pause(self) -> None:
        """Stop executing here at the next safe point, for a later `resume`. Calls that cannot be repeated finish."""
        self._scope.paused = True
        if run := self._owner.run:
            run.notice()
        await self._owner.idle()
        self._readers.fail(Canceled("The session was paused. Resume it to go on.", retryable=True))

    async def compact(self) -> bool:
        """Summarise all but the latest messages, once the current run has stopped. False if there are too few."""
        self._require_open()
        await self._owner.idle()
        await self._owner.claim()
        if self._owner.task:
            return await self.compact()
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

        async def work() -> None:
            try:
                changed = await compact(self._context(), requested=True)
                await self._journal.commit()
                outcome.set_result(changed)
            except Exception as error:
                outcome.set_exception(error)
            finally:
                outcome.cancel()

        self._owner.start(work)
        return await asyncio.shield(outcome)

    async def _send(self, item: Input, *, exclusive: bool) -> Response[Output]:
        self._require_open()
        self._scope.paused = False
        journal, feed = self._journal, Feed(item.id)
        try:
            busy = await self._claim()
            state = journal.state
            repeated = self._repeats(item)
            run = state.runs.get(state.inputs.get(item.id) or "")
            if run and (run is not state.run or run.status == "completed" or (run.aborted and run.stop)):
                self._readers.replay(feed, run)
                return self._response(feed)
            if busy and exclusive:
                raise busy
            if run:
                self._take_up(feed, run, None)
            elif repeated and item.id not in state.queue:
                raise Canceled(f"The input with key {item.id!r} was withdrawn.")
            else:
                self._readers.queued.append(feed)
                try:
                    await journal.commit(*([] if repeated else [item]), fenced=False)
                except BaseException:
                    with suppress(ValueError):
                        self._readers.queued.remove(feed)
                    raise
            # The owner may have let go before it could see this input.
            if await self._claim() and not self._standby:
                self._standby = asyncio.create_task(self._stand_by())
        finally:
            self._owner.start()
        return self._response(feed)

    async def _claim(self) -> SessionBusy | None:
        try:
            await self._owner.claim()
        except SessionBusy as busy:
            self._journal.watch()
            await self._journal.refresh()
            return busy
        return None

    def _take_up(self, feed: Feed, run: RunRecord, limits: Limits | None) -> None:
        if run.status == "completed":
            return self._readers.replay(feed, run)
        self._readers.join(feed, run)
        if self._owner.run is None or run.stop:
            self._owner.resume = Resumed(run_id=run.id, limits=limits, revives=bool(run.aborted and run.stop))
        elif limits:
            self._journal.stage(Resumed(run_id=run.id, limits=limits))
        return None

    async def _stand_by(self) -> None:
        """Another process owns the session. Should it die or leave, carry on for our readers."""
        try:
            while (self._readers.live or self._readers.queued) and not self._owner.task:
                await asyncio.sleep(_STANDBY)
                if (self._readers.live or self._readers.queued) and not await self._claim():
                    run = self._journal.state.run
                    if run and run.status == "running" and not self._owner.task:
                        self._owner.resume = Resumed(run_id=run.id)
                    self._owner.start()
        except AgentXError as error:
            self._readers.fail(error)
        finally:
            self._standby = None

    async def _close(self, finished: bool) -> None:
        self._open = False
        if standby := self._standby:
            standby.cancel()
            await asyncio.wait([standby])
        await self._owner.stop()
        if self._readers.live or self._readers.queued:
            left = Canceled("The session was closed first. Its input is stored, and runs when the session is resumed.")
            self._readers.fail(SessionBusy.named(self.id) if finished and standby else left)
        if self._listeners:
            await asyncio.wait(self._listeners, timeout=None if finished else 0)
            for listener in self._listeners:
                listener.cancel()
        if self._observed:
            await self._context().tell("session_end")
        await super().__aexit__()
        if (not self._named or self._scope.parent) and self.status != "blocked":
            await self.agent.release(self.id)
        self._connect(weakref.proxy(self))

    def _connect(self, session: Self) -> None:
        """Point the parts' callbacks at this session: weakly once it is closed, so that no cycle delays freeing it."""
        kind = type(self)
        self._journal.on_entry = MethodType(kind._entered, session)
        self._scope.emit = MethodType(kind._emit, session)
        self._owner.on_idle = MethodType(kind._idle, session)
        self._readers.result_of = MethodType(kind._result, session)

    def _response(self, feed: Feed) -> Response[Output]:
        return Response(feed, self.agent.output_type, self._listeners)

    def _result(self, run: RunRecord) -> Result[Output]:
        return result_of(self._journal.state, run, self.id, self.agent.output_type, self._anchor)

    def _context(self) -> Run:
        run = self._journal.state.run
        return self._owner.run or Run(self._scope, run.id if run else "")

    def _emit(self, event: Event) -> None:
        self._transient.append((len(self._journal.entries), event))
        for feed in self._readers.live:
            feed.push(event)
        self._news.fire()
        if self._observed:
            self._observe(event)

    def _entered(self, entry: Entry) -> None:
        super()._entered(entry)
        self._readers.entered(entry, self._owner.error)
        if entry.type == "stopped" and not self._owner.task:
            self._readers.settle()
        elif entry.type in ("input", "decided", "aborted") and self._owner.run:
            self._owner.run.notice()
        if self._observed:
            self._observe(entry)

    def _observe(self, event: Event) -> None:
        context = self._context()
        for hook in context.hooks("event"):
            try:
                hook(context, event)
            except Exception:
                log.exception("An event hook failed")

    def _idle(self, fault: AgentXError | None) -> None:
        self._readers.settle()
        self._readers.stall()
        if fault:
            self._readers.fail(fault)
        self._news.fire()
