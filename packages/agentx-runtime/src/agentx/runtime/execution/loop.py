"""The one loop. It keeps nothing of its own: each turn reads the journal's state and does the next thing.

That is why a resumed run, a subagent and a fresh chat are all the same to it.
"""

from pydantic import ValidationError

from agentx.components import File, Image, Text, describe_errors, to_content

from ..hooks import Continue, Stop
from ..inputs import without_blanks
from ..journal.entries import Applied, Input, Noted
from ..journal.records import Answer
from .calls import close_calls, run_calls
from .guards import over_limit, stuck, waiting
from .run import Outcome, Run, blocked
from .step import step

CANCELED = Outcome("canceled")
PAUSED = Outcome("blocked", blockers=("paused",))
"""Never journaled: the run stays running, for its next owner."""
_IN_BACKGROUND = Outcome("blocked")


async def advance(run: Run) -> Outcome:
    """Take turns until there is a reason to stop. A blocked run first lets its background calls finish."""
    while True:
        run.changed.clear()
        outcome = await _turn(run)
        if outcome and outcome.status == "blocked" and run.tasks:
            await run.journal.commit()
            if not any(task.done() for task in run.tasks.values()):
                await run.changed.wait()
        elif outcome:
            return outcome


async def _turn(run: Run) -> Outcome | None:
    state, record = run.journal.state, run.record
    if state.calls or state.background or run.tasks:
        await run_calls(run)
    if run.scope.understudy:
        await run.scope.understudy.safe_point(run)
    if record.aborted or (run.parent and run.parent.interruption()):
        return CANCELED
    if run.halt:
        return run.halt
    if run.scope.paused:
        return PAUSED
    if state.calls:
        if not state.steering():
            return waiting(run) or over_limit(run, calls=True)
        close_calls(run, [call for call in state.calls.values() if not call.finished])
    if state.background and _report_background(run):
        return None
    if steering := state.steering():
        await take_input(run, steering[0])
        return None
    if not record.inputs:
        return blocked("hook", "A hook refused the input. Send other input.")
    if record.answer and state.background:
        return waiting(run) or (_IN_BACKGROUND if run.tasks else over_limit(run, calls=True))
    if record.answer:
        return await _conclude(run, record.answer)
    if outcome := over_limit(run) or stuck(run):
        return outcome
    await step(run)
    return None


async def take_input(run: Run, item: Input) -> None:
    """Move input from the queue into the conversation. It is committed, not staged, since a withdrawal may race it."""
    content = item.content
    for hook in run.hooks("user_input"):
        verdict = await run.guard(hook, content, returns=str | list | tuple | Text | Image | File)
        if isinstance(verdict, Stop):
            content = ()
            break
        if verdict is not None:
            content = without_blanks(verdict)
        if not content:
            break
    await run.journal.commit(
        Applied(input_id=item.id, run_id=run.run_id, content=None if content is item.content else content)
    )


def _report_background(run: Run) -> bool:
    """Tell the model of one finished background call, if there is one."""
    understudy = run.scope.understudy
    for call_id, record in run.journal.state.background.items():
        if record.finished and not (understudy and understudy.withholds(run, call_id)):
            result = record.finished.result
            head = Text(
                f"The background call to {result.name} ({call_id}) {'failed' if result.is_error else 'finished'}:"
            )
            run.journal.stage(Noted(content=(head, *result.content), reason="background", call_id=call_id))
            return True
    return False


async def _conclude(run: Run, answer: Answer) -> Outcome | None:
    """Accept an answer, or send it back with what is wrong."""
    text, output_type = answer.text, run.scope.agent.output_type
    if answer.cut:
        note = "Your answer was cut off at the output limit. Give it again, shorter."
        run.journal.stage(Noted(content=(Text(note),), reason="cut"))
        return blocked("output_limit", "The answer was cut off at the model's output limit. Raise that, then resume.")
    for hook in run.hooks("completion"):
        await run.journal.commit()
        verdict = await run.guard(hook, text, returns=str | Continue)
        if isinstance(verdict, Stop):
            return run.halt
        if isinstance(verdict, Continue):
            run.journal.stage(Noted(content=to_content(verdict.prompt), reason="hook"))
            return None
        text = text if verdict is None else verdict
    try:
        if output_type:
            output_type.parse(text)
    except ValidationError as error:
        spent, problems = run.record.repairs >= run.limits.repairs, describe_errors(error)
        note = f"That is not a valid answer: {problems}. Reply with only JSON that matches the schema."
        run.journal.stage(Noted(content=(Text(note),), reason="repair"))
        return blocked("invalid_output", f"The answer is invalid: {problems}. Resume to try again.") if spent else None
    return Outcome("completed", text)
