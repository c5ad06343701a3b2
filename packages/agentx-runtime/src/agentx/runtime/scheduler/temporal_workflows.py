"""The code that Temporal replays. Histories that are open outlive a release, so change it only behind a patch."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from .engine import Ticket

Place = tuple[str, str]
"""A job's workflow id and run id."""
_LEAST_WAIT = 0.1  # so that a worker whose clock is behind is not called in a tight loop
_CHECK_ON_HOLDERS = 600


@workflow.defn(name="agentx.job", sandboxed=False)
class JobWorkflow:
    """Lives while its job has something due. A job that waits for a person has no workflow at all."""

    @workflow.init
    def __init__(self, ticket: Ticket, due: float | None, lease: float) -> None:
        self._ticket, self._due, self._admitted = ticket, due, False

    @workflow.signal
    def wake(self, ticket: Ticket, at: float) -> None:
        self._ticket, self._due = ticket, at if self._due is None else min(self._due, at)

    @workflow.signal
    def admit(self) -> None:
        self._admitted = True

    @workflow.signal
    def ping(self) -> None:
        """Delivering this shows the lane that the job is still there."""

    @workflow.run
    async def run(self, ticket: Ticket, due: float | None, lease: float) -> None:
        while (due := self._due) is not None:
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(args=[self._ticket, due, lease])
            if (wait := due - workflow.time()) > 0:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._due != due, timeout=max(wait, 0.001))
                    continue
            await self._attend(self._ticket, lease)

    async def _attend(self, ticket: Ticket, lease: float) -> None:
        place, lane = (workflow.info().workflow_id, workflow.info().run_id), None
        if ticket.lane:
            self._admitted = False
            lane = await workflow.execute_local_activity(
                "agentx.join", args=[ticket, place], start_to_close_timeout=timedelta(seconds=30)
            )
            await workflow.wait_condition(lambda: self._admitted)
        self._due = None
        again = await workflow.execute_activity(
            "agentx.attend",
            ticket,
            start_to_close_timeout=timedelta(days=365),
            heartbeat_timeout=timedelta(seconds=lease),
            # Only a lost worker fails this activity. A job's own failures are counted in its journal.
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=_LEAST_WAIT), backoff_coefficient=1),
        )
        if again is not None:
            self.wake(self._ticket, max(again, workflow.time() + _LEAST_WAIT))
        if lane:
            await _tell(lane, None, "leave", place)


@workflow.defn(name="agentx.lane", sandboxed=False)
class LaneWorkflow:
    """Admits a lane's jobs in order, `limit` at a time. Temporal's own limits are per worker."""

    @workflow.init
    def __init__(self, limit: int, holders: list[Place], waiting: list[Place]) -> None:
        self._limit, self._holders, self._waiting = limit, dict.fromkeys(holders), dict.fromkeys(waiting)

    @workflow.signal
    def join(self, place: Place, limit: int) -> None:
        self._limit = limit
        if place not in self._holders:
            self._waiting[place] = None

    @workflow.signal
    def leave(self, place: Place) -> None:
        self._holders.pop(place, None)

    @workflow.run
    async def run(self, limit: int, holders: list[Place], waiting: list[Place]) -> None:
        check_at = workflow.time()
        while self._holders or self._waiting:
            if workflow.time() >= check_at:  # an operator may have terminated a holder
                check_at = workflow.time() + _CHECK_ON_HOLDERS
                await asyncio.gather(*(self._signal(place, "ping") for place in self._holders if self._waiting))
            admitted = []
            while self._has_room():
                admitted.append(place := next(iter(self._waiting)))
                self._holders[place] = self._waiting.pop(place)
            await asyncio.gather(*(self._signal(place, "admit") for place in admitted))
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(args=[self._limit, list(self._holders), list(self._waiting)])
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._has_room() or not self._holders or workflow.info().is_continue_as_new_suggested(),
                    timeout=max(check_at - workflow.time(), _LEAST_WAIT),
                )

    def _has_room(self) -> bool:
        return bool(self._waiting) and len(self._holders) < self._limit

    async def _signal(self, place: Place, name: str) -> None:
        if not await _tell(*place, name):
            self.leave(place)


async def _tell(workflow_id: str, run_id: str | None, name: str, *values: object) -> bool:
    try:
        await workflow.get_external_workflow_handle(workflow_id, run_id=run_id).signal(name, args=values)
    except FailureError:  # it has ended
        return False
    return True
