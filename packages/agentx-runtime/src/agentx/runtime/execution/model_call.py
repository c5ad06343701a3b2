"""A model call between its hooks."""

from dataclasses import replace

from agentx.components import NO_USAGE, Emit, Model, ModelEvent, ModelRequest, Reply, Reset, TextDelta, Usage

from ..hooks import Stop
from ..journal.entries import Spent
from .run import Run


async def respond(run: Run, model: Model, request: ModelRequest, emit: Emit) -> Reply | None:
    """Call a model between its hooks. None means that a hook stopped the run."""
    reply = None
    for hook in run.hooks("before_model"):
        verdict = await run.guard(hook, request, returns=ModelRequest | Reply)
        if isinstance(verdict, Stop):
            return None
        if isinstance(verdict, Reply):
            reply = replace(verdict, usage=NO_USAGE) if verdict.usage == Usage() else verdict
            break
        request = verdict or request
    with run.around(request):
        if reply is None and (understudy := run.scope.understudy):
            reply = await understudy.respond(run, model, request, emit)
            if reply is None or understudy.replaying:
                return reply
        return await _reviewed(run, reply or await model.respond(request, emit), emit)


async def _reviewed(run: Run, reply: Reply, emit: Emit) -> Reply | None:
    for hook in run.hooks("after_model"):
        verdict = await run.guard(hook, reply, returns=Reply)
        if isinstance(verdict, Stop):
            run.journal.stage(Spent(usage=reply.usage, steps=1))
            emit(Reset("hook"))
            return None
        if verdict and verdict.message.text != reply.message.text:
            emit(Reset("hook"))
            emit(TextDelta(verdict.message.text))
        reply = replace(verdict, usage=reply.usage) if verdict else reply
    return reply


def discard(event: ModelEvent) -> None:
    """For model calls that readers do not see."""
