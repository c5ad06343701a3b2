"""Turn-taking, deadlines and shutdown around an execution adapter."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import asdict
from typing import Self

from .contract import AdapterResult, ExecutionAdapter, ExecutionProfile, RunRequest, RunResult, Status
from .errors import AgentXError, ClientClosed, DeadlineExceeded, InvalidArgument, ShutdownFailed, UnsupportedProfile

_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("", "complete", "completed", "success", "succeeded"), "completed"),
    **dict.fromkeys(("blocked", "incomplete", "partial", "review_required"), "blocked"),
    **dict.fromkeys(("canceled", "cancelled"), "canceled"),
}


class Client:
    """Runs requests on one adapter, one at a time."""

    def __init__(self, adapter: ExecutionAdapter, profile: ExecutionProfile | None = None) -> None:
        supported = ExecutionProfile()
        self.profile = profile or supported
        for field, value in asdict(supported).items():
            if getattr(self.profile, field) != value:
                raise UnsupportedProfile(f"The profile's {field} must be {value!r}.")
        self._adapter = adapter
        self._running = False
        self._waiting: list[asyncio.Event] = []
        self._closing: asyncio.Task[None] | None = None

    async def run(self, request: RunRequest, *, timeout: float | None = None) -> RunResult:
        """Run a request once earlier ones have finished. `timeout` includes that wait."""
        if not isinstance(request.input, str) or not request.input.strip():
            raise InvalidArgument("The input is blank. Say what the agent should do.")
        began = False
        try:
            async with asyncio.timeout(timeout):
                await self._take_turn()
                began = True
                try:
                    return await self._execute(request)
                finally:
                    self._running = False
                    self._wake()
        except TimeoutError:
            what = "It may have had effects." if began else "It never started, so it can be sent again."
            raise DeadlineExceeded(f"The run did not finish within {timeout} s. {what}", retryable=not began) from None

    async def shutdown(self, *, timeout: float | None = 30) -> None:
        """Refuse new and waiting runs, and wait for the adapter to stop. After a timeout, call it again."""
        if self._closing is None or (self._closing.done() and (self._closing.cancelled() or self._closing.exception())):
            self._closing = asyncio.create_task(self._adapter.shutdown())
            self._wake()
        closing = self._closing
        await asyncio.wait([closing], timeout=timeout)
        if not closing.done():
            raise ShutdownFailed(f"The engine did not stop within {timeout} s. Call shutdown() again to keep waiting.")
        if error := closing.exception():
            raise ShutdownFailed("The engine failed while stopping. Call shutdown() to try again.") from error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.shutdown()

    async def _take_turn(self) -> None:
        woken = asyncio.Event()
        self._waiting.append(woken)
        try:
            await asyncio.sleep(0)  # a run that is already cancelled or out of time stops here
            while not self._closing and (self._running or self._waiting[0] is not woken):
                woken.clear()
                await woken.wait()
            if self._closing:
                raise ClientClosed("The client is shut down. Create a new one.")
            self._running = True
        finally:
            self._waiting.remove(woken)
            self._wake()

    def _wake(self) -> None:
        if self._waiting:
            self._waiting[0].set()

    async def _execute(self, request: RunRequest) -> RunResult:
        try:
            outcome = await self._adapter.run(request) or AdapterResult(status="failed")
        except Exception as error:
            known = error if isinstance(error, AgentXError) else None
            with suppress(Exception):  # a broken classifier must not hide the failure it was given
                known = self._adapter.classify_error(error) or known
            if known is error:
                raise
            raise known or AgentXError("The engine failed. This error's __cause__ has the details.") from error
        run_id = outcome.run_id or uuid.uuid4().hex
        session_id = outcome.session_id or request.session_id or uuid.uuid4().hex
        return RunResult(
            run_id=run_id,
            session_id=session_id,
            status=_STATUSES.get(outcome.status.strip().lower(), "failed"),
            reply=outcome.reply,
            evidence=(f"run:{run_id}", f"session:{session_id}"),
            blockers=tuple(outcome.blockers),
            next_action=outcome.next_action,
            profile=self.profile,
        )
