"""One request to the model, and the journaling of its reply."""

import secrets
import time
from dataclasses import replace

from agentx.components import (
    ContextOverflow,
    Message,
    ModelRequest,
    Reply,
    Reset,
    ToolCall,
    to_content,
)

from ..hooks import resolved
from ..journal.entries import Replied, Snapshot
from .compaction import compact
from .model_call import respond
from .run import Run
from .toolbox import prepare
from .window import Interrupted, Window


async def step(run: Run) -> None:
    """Ask the model, unless something interrupts. After an overflow, compact and try once more."""
    began = time.perf_counter()
    try:
        async with Window(run, soft=True):
            with run.reserved_step():
                try:
                    reply = await _ask(run, overflowed=False)
                except ContextOverflow:
                    if run.agent.compaction is None:
                        raise
                    run.emit(Reset("overflow"))
                    reply = await _ask(run, overflowed=True)
    except Interrupted:
        run.emit(Reset("interrupted"))
        return
    if reply:
        message = _with_unique_ids(reply.message, run.journal.state.call_ids)
        duration = time.perf_counter() - began
        run.journal.stage(Replied(message=message, usage=reply.usage, finish=reply.finish, duration=duration))
        run.report_spending()


async def _ask(run: Run, *, overflowed: bool) -> Reply | None:
    state, toolbox = run.journal.state, await prepare(run)
    live = await resolved(toolbox.agent.live(run)) if toolbox.agent.live else None
    if (snapshot := to_content(live) if live else ()) != state.snapshot:
        run.journal.stage(Snapshot(content=snapshot))
    if await compact(run, overflowed=overflowed):
        toolbox = await prepare(run)
    await run.journal.commit()
    output = run.scope.agent.output_type
    request = ModelRequest(
        messages=[*state.context.messages, Message("user", snapshot)] if snapshot else state.context.messages[:],
        instructions=toolbox.instructions,
        tools=toolbox.visible,
        output_schema=output.schema if output else None,
        memo=run.journal.memo,
    )
    return await respond(run, toolbox.agent.model, request, run.emit)


def _with_unique_ids(message: Message, used: set[str]) -> Message:
    """Some servers send no call ids, or the same ones every turn."""
    seen: set[str] = set()
    parts, changed = list(message.parts), False
    for index, part in enumerate(parts):
        if isinstance(part, ToolCall):
            if not part.id or part.id in used or part.id in seen:
                parts[index], changed = replace(part, id=f"call_{secrets.token_hex(8)}"), True
            seen.add(part.id)
    return replace(message, parts=tuple(parts)) if changed else message
