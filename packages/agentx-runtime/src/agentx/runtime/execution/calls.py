"""Running the calls of one reply. Each is journaled before it starts, and its result as it arrives."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace

from agentx.components import Text, ToolError, ToolOutput, dump_json, output

from ..errors import OwnershipLost, StoreError
from ..hooks import Stop
from ..journal.entries import ToolFinished, ToolStarted
from ..journal.records import CallRecord
from ..tasks import gather_all, wait_out
from .call_context import CallContext, Suspended
from .consult import consult
from .gate import UNKNOWN, Launch, admit, is_direct, refusal, result_for, unknown_outcome
from .guards import calls_left, seconds_left
from .run import Run, blocked, log
from .toolbox import prepare
from .window import Interrupted, Window

RAN_BUT = "The call ran, but"
"""How an error begins that must not lead to a retry."""


async def run_calls(run: Run) -> None:
    """Take every open call as far as it can go."""
    state = run.journal.state
    for call_id, task in list(run.tasks.items()):
        if task.done():
            run.tasks.pop(call_id).result()
    while True:
        run.decisions_seen = len(state.decisions)
        await _pass(run)
        if state.pending:
            await run.journal.commit()
            await consult(run, list(state.pending.values()))
        if len(state.decisions) == run.decisions_seen:
            return


def close_calls(run: Run, records: Sequence[CallRecord]) -> None:
    """New input has come, so give each call the result that is true of it."""
    for record in records:
        if record.unknown or (record.in_flight and record.started and not record.started.repeatable):
            text = UNKNOWN
        elif record.started:
            text = "Interrupted by a new message from the user. Its outcome is unknown: it may be partly done."
        else:
            text = "Not run: the user sent a new message first."
        run.journal.stage(refusal(record.call, text))


async def cut_off(run: Run) -> None:
    """The run is stopping: cancel background calls, and record the outcomes that nobody knows."""
    for task in run.tasks.values():
        task.cancel()
    await wait_out(list(run.tasks.values()))
    for record in run.journal.state.unfinished():
        if record.in_flight and record.started and not record.started.repeatable:
            run.journal.stage(unknown_outcome(record))


async def _pass(run: Run) -> None:
    """Calls run together, except that one that writes or executes runs alone, after those before it."""
    toolbox = run.toolbox or await prepare(run)
    batch: list[Launch] = []
    held = False  # an earlier write is waiting, so whatever could depend on it waits too
    for record in run.journal.state.unfinished():
        if record.call.id in run.tasks:
            continue
        tool = toolbox.tools.get(record.call.name)
        ordered = tool is not None and tool.spec.access in ("write", "execute") and not tool.spec.background
        if ordered:
            await launch_batch(run, batch)
        if run.halt or run.interruption() or ((seconds := seconds_left(run)) is not None and seconds <= 0):
            break
        if not record.started and (left := calls_left(run)) is not None and left <= len(batch):
            break
        verdict = await admit(run, toolbox, record)
        if not isinstance(verdict, Launch):
            run.journal.stage(*filter(None, [verdict]))
        elif not (held and verdict.tool.spec.access):
            batch.append(verdict)
        if ordered:
            await launch_batch(run, batch)
            held = held or not record.finished
    await launch_batch(run, batch)


async def launch_batch(run: Run, batch: list[Launch]) -> None:
    launches, batch[:] = batch[:], []
    if not launches or run.halt or run.interruption():
        return
    fresh = [launch for launch in launches if not launch.record.started]
    for launch in launches:
        spec, earlier = launch.tool.spec, launch.record.started
        key = earlier.key if earlier else launch.key or secrets.token_hex(16)
        run.journal.stage(
            ToolStarted(call=launch.call, key=key, repeatable=spec.repeatable, background=spec.background)
        )
    run.report_spending()
    await run.journal.commit()
    if run.record.aborted:  # it arrived with that commit
        run.journal.stage(*(refusal(launch.call, "Not run: the run was canceled.") for launch in fresh))
        return
    for launch in launches:
        if launch.tool.spec.background:
            run.tasks[launch.call.id] = task = asyncio.create_task(_execute(run, launch))
            task.add_done_callback(lambda _: run.changed.set())
    launches = [launch for launch in launches if not launch.tool.spec.background]
    if len(launches) == 1:
        await _execute(run, launches[0])
        return
    tasks = [asyncio.create_task(_execute(run, launch)) for launch in launches]
    await gather_all(tasks)


async def _execute(run: Run, launch: Launch) -> None:
    with run.around(launch.call):
        if launch.recorded:
            run.journal.stage(*launch.recorded)
        else:
            await _attempt(run, launch)
    if not launch.saved_by_caller:
        await run.journal.commit()


async def _attempt(run: Run, launch: Launch) -> None:
    spec, call, began = launch.tool.spec, launch.call, time.perf_counter()
    started = launch.record.started
    failure: Exception | None = None
    assert started
    try:
        async with Window(run, soft=spec.repeatable, timeout=spec.timeout) as window:
            value = await launch.tool.call(call.arguments, CallContext(run, launch, started, window))
        try:
            result = result_for(call, value)
        except (TypeError, ValueError) as error:
            raise ToolError(f"{RAN_BUT} its data cannot be stored as JSON.") from error
    except Suspended:
        return
    except Interrupted as cut:
        if not spec.repeatable and launch.record.in_flight:
            run.journal.stage(unknown_outcome(launch.record))
        if not (spec.repeatable and cut.timed_out):
            return
        failure = ToolError(f"{spec.name} timed out after {spec.timeout} s.")
    except (OwnershipLost, StoreError):
        raise
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        failure = RuntimeError("The tool was cancelled from inside")
        failure.__cause__ = error
    except Exception as error:
        failure = error
    if failure:
        value = await _failed(run, launch, failure)
    if hooks := run.hooks("after_tool"):
        for hook in hooks:
            verdict = await run.guard(hook, call, value)
            if isinstance(verdict, Stop):
                value = output(f"{RAN_BUT} its result was withheld.", is_error=True)
            elif verdict is not None:
                value = output(verdict)
    if failure or hooks:
        result = result_for(call, value)
    direct = is_direct(spec, value)
    if launch.edited and not direct:
        note = Text(f"(The user changed the arguments to {dump_json(call.arguments).decode()}.)")
        result = replace(result, content=(*result.content, note))
    run.journal.stage(ToolFinished(result=result, direct=direct, duration=time.perf_counter() - began))


async def _failed(run: Run, launch: Launch, error: Exception) -> ToolOutput:
    if not isinstance(error, ToolError):
        log.error("Tool %s failed", launch.call.name, exc_info=error)
    verdict = await run.tell("tool_failure", launch.call, error)
    if isinstance(verdict, ToolOutput):
        return verdict
    if isinstance(verdict, Stop):
        run.halt = blocked("hook", verdict.reason)
    text = str(error) if isinstance(error, ToolError) else f"{launch.call.name} failed with {type(error).__name__}."
    return output(text or "The call failed.", is_error=True)
