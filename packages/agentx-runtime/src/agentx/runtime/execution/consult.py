"""Putting a request to the hooks and the approver of this process."""

import inspect
from collections.abc import Sequence
from contextlib import suppress

from agentx.components import in_thread

from ..decisions import check_fits, decided
from ..hooks import resolved
from ..journal.entries import Decided, Pending
from .run import Run, log
from .window import Interrupted, Window


async def consult(run: Run, requests: Sequence[Pending]) -> None:
    """Offer each request once, one at a time. A subagent's requests are decided at the root, never by itself."""
    if run.parent or not (run.scope.agent.approver or run.hooks("permission_request")):
        return
    state = run.journal.state
    for pending in requests:
        if pending.kind == "unknown_outcome" or pending.id in run.consulted:
            continue
        run.consulted.add(pending.id)

        def moot(pending_id: str = pending.id) -> bool:
            return pending_id not in state.pending or bool(state.steering()) or run.scope.paused

        entry = None
        run.waiting += 1
        try:
            with suppress(Interrupted):
                async with Window(run, soft=False, until=moot), run.consulting:
                    entry = None if moot() or run.interruption() else await _decide(run, pending)
        finally:
            run.waiting -= 1
        if entry:
            await run.journal.commit(entry)


async def _decide(run: Run, pending: Pending) -> Decided | None:
    if run.journal.state.remembers(pending):
        return Decided(pending_id=pending.id, verdict="approve", by="an earlier approval")
    try:
        decision = None
        for hook in run.hooks("permission_request"):
            if decision is None:
                decision = await resolved(hook(run, pending))
        if decision is None and (approver := run.scope.agent.approver):
            is_async = inspect.iscoroutinefunction(approver)  # a sync one is likely to wait on a terminal
            decision = await resolved(approver(pending) if is_async else await in_thread(approver, pending))
        if decision is None:
            return None
        entry = decided(pending.id, decision)
        check_fits(pending, entry)
    except Exception:
        log.exception("Deciding on %s failed, so it stays pending", pending.tool)
        return None
    return entry
