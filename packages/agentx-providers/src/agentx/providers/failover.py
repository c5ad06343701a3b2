"""Several models as one."""

import time

from agentx.components import ContextOverflow, Emit, Model, ModelError, ModelRequest, Progress, Reply, Reset
from agentx.core import InvalidArgument


def fallback(*models: Model, recover_after: float = 30) -> Model:
    """A model that moves on to the next when one fails, after that one's own retries.

    One that is down or limiting requests is tried last for `recover_after` seconds. An overflow is not passed on: the
    runtime compacts and tries again.
    """
    if not models or any(isinstance(model, str) for model in models):
        raise InvalidArgument('fallback() needs models, such as model("openai:gpt-5"), in order of preference.')
    return _Fallback(models, recover_after)


class _Fallback(Model):
    def __init__(self, models: tuple[Model, ...], recover_after: float) -> None:
        self._models, self._recover_after = models, recover_after
        self._down_until = [0.0] * len(models)

    @property
    def name(self) -> str:
        return " | ".join(model.name for model in self._models)

    @property
    def context_window(self) -> int | None:
        return min(filter(None, (model.context_window for model in self._models)), default=None)

    @property
    def priced(self) -> bool:
        return all(model.priced for model in self._models)

    async def aclose(self) -> None:
        for model in self._models:
            await model.aclose()

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        now = time.monotonic()
        *earlier, last = sorted(range(len(self._models)), key=lambda index: self._down_until[index] > now)
        for index in earlier:
            try:
                return await self._models[index].respond(request, emit)
            except ContextOverflow:
                raise
            except ModelError as error:
                if error.retryable:
                    self._down_until[index] = time.monotonic() + self._recover_after
                emit(Reset("fallback"))
                emit(Progress(f"{error} Moving on to the next model."))
        return await self._models[last].respond(request, emit)
