"""A model behind an HTTP API, and the one retry layer."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from agentx.components import (
    Emit,
    Message,
    Model,
    ModelError,
    ModelRefused,
    ModelRequest,
    PerLoop,
    Progress,
    RateLimited,
    Reply,
    Reset,
    ToolCall,
    Usage,
)

from .catalog import Listing
from .endpoint import Endpoint
from .failures import ServiceError, Unusable, cannot_stream, classify
from .head import Head
from .importing import collector_paused
from .protocols.codec import Codec, Decoder
from .throttle import RateLimit, Throttle, backoff
from .transcript import Transcript
from .watchdog import Watchdog

_STARTS_PER_TURN = 16
"""A burst starts a few requests at each turn of the loop, so replies are read meanwhile and connections reused."""


class Connection(Protocol):
    async def exchange(self, body: bytes, stream: bool, decoder: Decoder, alive: Callable[[], None]) -> None:
        """Send one request and feed its reply to the decoder, or raise a `ServiceError`."""


class Delivery(NamedTuple):
    stream: bool
    max_retries: int
    timeout: float | None
    idle_timeout: float | None
    rate_limit: RateLimit


@asynccontextmanager
async def _connect(endpoint: Endpoint, codec: Codec, sdk: str) -> AsyncIterator[tuple[Connection, asyncio.Semaphore]]:
    @collector_paused()
    def load() -> object:
        importlib.import_module(sdk)
        return importlib.import_module(".connections." + ("genai" if sdk == "google.genai" else "raw"), __package__)

    module = await asyncio.to_thread(load)  # up to a second, during which other work should go on
    async with module.connect(endpoint, codec, sdk) as connection:  # type: ignore[attr-defined]
        yield connection, asyncio.Semaphore(_STARTS_PER_TURN)


class RemoteModel(Model):
    def __init__(self, endpoint: Endpoint, codec: Codec, sdk: str, listing: Listing, delivery: Delivery) -> None:
        self._endpoint, self._codec, self._listing, self._delivery = endpoint, codec, listing, delivery
        self._label = f"{codec.preset.name}:{codec.name}"
        self._stream = delivery.stream
        self._throttle = Throttle(delivery.rate_limit, self._label)
        self._latest_head: Head | None = None
        self._connection = PerLoop(partial(_connect, endpoint, codec, sdk))

    def __repr__(self) -> str:
        return f"<model {self._label} at {self._endpoint.address}>"

    @property
    def name(self) -> str:
        return self._label

    @property
    def context_window(self) -> int | None:
        return self._listing.context_window

    @property
    def priced(self) -> bool:
        return self._listing.cost(Usage()) is not None

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        transcript = self._transcript(request)
        await transcript.catch_up(request)
        failures, wasted, refused, stream = 0, 0.0, False, self._stream
        while True:
            decoder = self._codec.decoder(emit, transcript.checksum)
            outcome = await self._attempt(transcript, stream, decoder, emit)
            if isinstance(outcome, Reply):
                self._stream = self._stream and stream
                return Reply(outcome.message, self._listing.priced(outcome.usage, wasted), outcome.finish)
            if stream and isinstance(outcome.__cause__, ServiceError) and cannot_stream(outcome.__cause__):
                stream = False
                continue
            # A filter's verdict on sampled text can differ a second time, but is not worth a third.
            again = outcome.retryable or (isinstance(outcome, ModelRefused) and not refused)
            if not again or failures >= self._delivery.max_retries:
                raise outcome
            refused = refused or isinstance(outcome, ModelRefused)
            wasted += self._listing.cost(decoder.usage()) or 0
            emit(Reset("retry"))
            if not isinstance(outcome, RateLimited):  # for that, the throttle holds every run back
                pause = backoff(outcome, failures)
                emit(Progress(f"{self._label} gave no usable reply. Trying again in {pause:.1f} s."))
                await asyncio.sleep(pause)
            failures += 1

    def _transcript(self, request: ModelRequest) -> Transcript:
        transcript: Transcript | None = request.memo.get(self._codec)
        if transcript is None or not transcript.head.fits(request):
            if (head := self._latest_head) is None or not head.fits(request):
                head = self._latest_head = Head(self._codec, request)
            transcript = request.memo[self._codec] = Transcript(self._codec, head)
        return transcript

    async def _attempt(self, transcript: Transcript, stream: bool, decoder: Decoder, emit: Emit) -> Reply | ModelError:
        delivery, estimate = self._delivery, transcript.size // 4
        await self._throttle.enter(estimate, emit)
        outcome: Reply | ModelError | None = None
        try:
            connection, starts = await self._connection.get()
            await starts.acquire()
            asyncio.get_running_loop().call_soon(starts.release)
            body = transcript.body(stream=stream)
            watchdog = Watchdog(delivery.timeout, delivery.idle_timeout if stream else None)
            try:
                await watchdog.guard(connection.exchange(body, stream, decoder, watchdog.alive))
                parts, finish = decoder.result()
                usage = decoder.usage()
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                raise Unusable(f"The reply has an unexpected shape: {error!r}") from None
            names = transcript.head.names
            for index, part in enumerate(parts):
                if isinstance(part, ToolCall) and (name := names.get(part.name, part.name)) != part.name:
                    parts[index] = replace(part, name=name)
            outcome = Reply(Message("assistant", tuple(parts), self._codec.origin), usage, finish)
        except ServiceError as failure:
            outcome = classify(failure, self._label, self._codec.preset, self._endpoint)
        finally:
            used = (outcome.usage.total_tokens or estimate) if isinstance(outcome, Reply) else 0
            limited = outcome if isinstance(outcome, RateLimited) else None
            self._throttle.leave(succeeded=isinstance(outcome, Reply), correction=used - estimate, limited=limited)
        return outcome
