"""The engine for many machines. Temporal sees ids, owners, lanes and times, and never a conversation."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

from agentx.components import PerLoop
from agentx.core import InvalidArgument

from ..errors import StoreError
from .engine import Engine, Handler, Lease, Ticket

try:
    from temporalio import activity
    from temporalio.client import AsyncActivityCancelledError, Client
    from temporalio.service import RPCError, RPCStatusCode
    from temporalio.worker import UnsandboxedWorkflowRunner, Worker
except ImportError as error:
    raise InvalidArgument("Temporal needs its SDK. Install agentx-runtime with the temporal extra.") from error

from .temporal_workflows import JobWorkflow, LaneWorkflow, Place


class TemporalEngine(Engine):
    """Connects on first use, passing `options` (namespace, tls, api_key) to `temporalio.client.Client.connect`.

    Schedulers with one `queue` must share one store. A job goes to another worker once its own has been silent for
    `lease` seconds.
    """

    def __init__(
        self, address: str = "127.0.0.1:7233", *, queue: str = "agentx", lease: float = 30, **options: Any
    ) -> None:
        if not 1 <= lease < math.inf:
            raise InvalidArgument("A lease on Temporal must be at least 1 second.")
        self.address, self.queue, self.lease = address, queue, lease
        self._client = PerLoop(partial(_connected, address, options))
        self._patience = timedelta(seconds=min(lease, 10))  # with a lost worker's workflow tasks

    async def wake(self, ticket: Ticket, at: float) -> None:
        await self._signal("job", ticket.id, [ticket, None, self.lease], "wake", [ticket, at])

    @asynccontextmanager
    async def serving(self, handler: Handler, concurrency: int) -> AsyncIterator[None]:
        client = await self._client.get()

        @activity.defn(name="agentx.attend")
        async def attend(ticket: Ticket) -> float | None:
            info = activity.info()

            async def renew() -> bool:
                activity.heartbeat()  # the SDK has a timer of its own, but only a direct call brings an answer
                try:
                    await client.get_async_activity_handle(task_token=info.task_token).heartbeat()
                except AsyncActivityCancelledError:
                    return False
                except RPCError as error:
                    if error.status != RPCStatusCode.NOT_FOUND:
                        raise _unavailable(self.address) from error
                    return False
                return True

            seconds = info.heartbeat_timeout.total_seconds() if info.heartbeat_timeout else self.lease
            return await handler(ticket, Lease(seconds, info.attempt - 1, renew))

        @activity.defn(name="agentx.join")
        async def join(ticket: Ticket, place: Place) -> str:
            return await self._signal("lane", ticket.lane, [ticket.limit, [], []], "join", [place, ticket.limit])

        async with Worker(
            client,
            task_queue=self.queue,
            workflows=[JobWorkflow, LaneWorkflow],
            activities=[attend, join],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_activities=concurrency,
            sticky_queue_schedule_to_start_timeout=self._patience,
            graceful_shutdown_timeout=timedelta(days=1),  # the handlers keep to the worker's own grace
        ):
            yield

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _signal(self, kind: str, name: str, start: list[Any], signal: str, values: list[Any]) -> str:
        """Signal a workflow, starting it if it is not running, and return its id."""
        workflow_id = f"{quote(self.queue, safe='')}/{kind}/{name}"
        try:
            await (await self._client.get()).start_workflow(
                f"agentx.{kind}",
                args=start,
                id=workflow_id,
                task_queue=self.queue,
                task_timeout=self._patience,
                start_signal=signal,
                start_signal_args=values,
            )
        except RPCError as error:
            raise _unavailable(self.address) from error
        return workflow_id


@asynccontextmanager
async def _connected(address: str, options: dict[str, Any]) -> AsyncIterator[Client]:
    try:
        client = await Client.connect(address, **options)
    except RuntimeError as error:
        raise _unavailable(address) from error
    yield client


def _unavailable(address: str) -> StoreError:
    advice = "Check the server, the namespace and the credentials, then repeat the call with the same id"
    return StoreError(f"Temporal at {address} could not be reached, or refused. {advice}.", retryable=True)
