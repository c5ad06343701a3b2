"""The task that executes a session for as long as it has work, holding the claim on it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar

from agentx.core import AgentXError

from ..errors import OwnershipLost, StoreError
from ..journal.entries import Input, Resumed, Stopped
from ..tasks import uninterrupted
from .calls import close_calls, cut_off
from .loop import CANCELED, PAUSED, advance, take_input
from .run import Outcome, Run, Scope

SERVING: ContextVar["Owner | None"] = ContextVar("agentx_owner", default=None)


class Owner:
    """`on_idle` is called once the claim is gone, with the store's error if that is why."""

    def __init__(self, scope: Scope, on_idle: Callable[[AgentXError | None], None]) -> None:
        self._scope, self._journal, self.on_idle = scope, scope.journal, on_idle
        self._starting = asyncio.Lock()
        self._stale = False
        self._began = False
        self.task: asyncio.Task[None] | None = None
        self.run: Run | None = None
        self.resume: Resumed | None = None
        """Set to have the unfinished run go on."""
        self.error: AgentXError | None = None
        """Why the last stretch failed."""
        self._decisions_seen: int | None = None

    async def claim(self, *, takeover: bool = False) -> None:
        """Make sure that this process owns the session, or raise `SessionBusy`. Follow it with `start`."""
        async with self._starting:
            if self._stale:
                await self._journal.load()
                self._stale = False
            # A parent that was frozen and taken over must not claim a child, before or after it wakes.
            parent = self._scope.parent
            if parent:
                await parent.journal.confirm()
            await self._journal.acquire(takeover=takeover)
            if parent:
                try:
                    await parent.journal.confirm()
                except OwnershipLost:
                    await self._journal.release()
                    raise

    def start(self, first: Callable[[], Awaitable[object]] | None = None) -> None:
        if self.task is None and self._journal.epoch is not None:
            self._decisions_seen, self._began = None, False
            self.task = asyncio.create_task(self._serve(first), name=f"agentx {self._journal.info.id}")

    async def idle(self) -> None:
        while task := self.task:
            await asyncio.wait([task])

    async def stop(self) -> None:
        """Cancel the work, and wait until the journal is consistent and the claim is gone."""
        while self.task and not self._began:
            await asyncio.sleep(0)  # a task cancelled before its first step would never clean up
        if self.task:
            self.task.cancel()
            await asyncio.wait([self.task])
        await self._journal.release()

    def _next(self) -> Resumed | Input | None:
        if self._scope.paused:
            return None
        state = self._journal.state
        run, steering = state.run, state.steering()
        if run and run.status != "completed":
            if self.resume and self.resume.run_id == run.id:
                return self.resume
            if self._decisions_seen is None:  # we have just arrived
                # Calls that a person has decided on, and a crashed run with input queued behind it, come first.
                decided = run.status in ("running", "blocked") and any(call.decided for call in state.unfinished())
                if state.queue and (decided or (run.status == "running" and not steering)):
                    return Resumed(run_id=run.id)
            elif run.status == "blocked" and len(state.decisions) > self._decisions_seen:
                return Resumed(run_id=run.id)  # a decision raced the stop
            if run.status == "blocked" and not steering:
                return None
        return steering[0] if steering else next(iter(state.queue.values()), None)

    async def _serve(self, first: Callable[[], Awaitable[object]] | None) -> None:
        self._began, fault = True, None
        SERVING.set(self)
        try:
            if first:
                await first()
            while True:
                if work := self._next():
                    await self._stretch(work)
                elif await self._journal.release(unless=self._next):
                    break
        except (Exception, asyncio.CancelledError) as error:
            fault = _as_failure(error) if isinstance(error, Exception) else None
            self._stale = fault is not None  # the state may be ahead of the store
            with suppress(AgentXError):
                await uninterrupted(self._journal.release())
        finally:
            self.task = self.resume = None
            self.on_idle(fault)

    async def _stretch(self, work: Resumed | Input) -> None:
        state = self._journal.state
        run = Run(self._scope, work.run_id if isinstance(work, Resumed) else f"run_{secrets.token_hex(8)}")
        self.resume = self.error = None
        outcome = None
        try:
            if isinstance(work, Resumed):
                await self._journal.commit(work)
            else:
                close_calls(run, state.unfinished())
                await take_input(run, work)
            if run.run_id in state.runs:  # or else its input was withdrawn at the last moment
                self.run = run
                if run.parent:
                    run.parent.children.add(run)
                    run.report_spending()
                with run.around(None):
                    outcome = await (self._scope.drive or advance)(run)
        except asyncio.CancelledError:
            outcome = CANCELED
            raise
        except (OwnershipLost, StoreError):
            raise
        except Exception as error:
            if run.run_id not in state.runs:
                raise
            self.error = _as_failure(error)
            outcome = Outcome("failed", next_action=str(self.error))
        finally:
            self._decisions_seen = run.decisions_seen if state.unfinished() else len(state.decisions)
            if run.parent:
                run.parent.children.discard(run)
            try:
                if run.run_id in state.runs:
                    ending = self._end(run, outcome)
                    await (uninterrupted(ending) if run.tasks or self._journal.busy else ending)
            finally:
                self.run = None

    async def _end(self, run: Run, outcome: Outcome | None) -> None:
        await cut_off(run)
        if outcome is PAUSED:
            await self._journal.commit()
        elif outcome:
            await self._journal.commit(
                Stopped(
                    run_id=run.run_id,
                    status=outcome.status,
                    text=outcome.text,
                    blockers=outcome.blockers,
                    next_action=outcome.next_action,
                )
            )


def _as_failure(error: Exception) -> AgentXError:
    if isinstance(error, AgentXError):
        return error
    failure = AgentXError(f"The run failed with {type(error).__name__}. This error's __cause__ has the details.")
    failure.__cause__ = error
    return failure
