"""What would have happened with another model or other instructions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from agentx.components import Usage

from ..agent import Agent
from ..handle import SessionHandle
from ..internals import (
    journal_of,
    use_understudy,
)
from ..journal.entries import Entry
from ..names import child_id
from ..stores.contract import Store
from .reuse import Reuse, send_all
from .tape import Tape


@dataclass(frozen=True, kw_only=True)
class Side:
    """One whole session, with the steps that both share."""

    session_id: str
    model: str
    status: str
    blockers: tuple[str, ...]
    text: str
    steps: int
    usage: Usage


@dataclass(frozen=True)
class Comparison:
    """Print it for a table."""

    original: Side
    rerun: Side
    reused: int
    """Calls that got a recorded result."""

    def __str__(self) -> str:
        columns = [["", "session", "model", "outcome", "steps", "tokens", "cost", "answer"]]
        for title, side in (("original", self.original), ("rerun", self.rerun)):
            cost = "unknown" if side.usage.cost is None else f"${side.usage.cost:.4f}"
            answer = " ".join(side.text.split())
            outcome = " ".join([side.status, *side.blockers])
            cells = [side.session_id, side.model, outcome, str(side.steps), f"{side.usage.total_tokens:,}", cost]
            columns.append([title, *cells, answer if len(answer) <= 48 else f"{answer[:45]}..."])
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


async def compare(
    agent: Agent[Any, Any],
    session_id: str,
    *,
    at: int = 0,
    run_tools: Collection[str] = (),
    deps: Any = None,
    owner: str | None = None,
) -> Comparison:
    """Fork a session in the agent's store after step `at`, and let this agent go on with the same later inputs.

    A call identical to a recorded one gets that result. Any other that may have effects waits for approval in the
    fork, unless `run_tools` names it.
    """
    async with SessionHandle(agent.store, session_id, owner=owner) as original:
        fork_id = await original.fork(at)
    async with agent.session(fork_id, deps=deps, owner=owner) as fork:
        shared = fork.entries
        done = {entry.key for entry in shared if entry.type == "tool_started"}
        tapes = await _tapes(agent.store, session_id, original.entries, done, owner)
        reuse = Reuse(tapes, done, run_tools, agent.approver, fresh=False)
        fork.agent = agent.replace(approver=reuse.decide)
        use_understudy(fork, reuse)
        await (await fork.resume()).result()
        applied = {entry.input_id for entry in shared if entry.type == "applied"}
        await send_all(fork, [item for item in tapes[0].inputs() if item.id not in applied])
    return Comparison(_side(original), _side(fork), reuse.reused)


async def _tapes(
    store: Store, session_id: str, entries: Sequence[Entry], done: set[str], owner: str | None
) -> list[Tape]:
    """The session's own, then those of the subagents that it started after the fork."""
    tapes, earlier = [Tape(entries)], {child_id(session_id, key) for key in done}
    for child in await store.sessions(parent=session_id, owner=owner, limit=None):
        if child.id not in earlier:
            tapes += await _tapes(store, child.id, await store.read(child.id, owner=owner), set(), owner)
    return tapes


def _side(session: SessionHandle) -> Side:
    state = journal_of(session).state
    stop, config = state.run.stop if state.run else None, state.context.config
    return Side(
        session_id=session.id,
        model=config.model if config else "",
        status=session.status,
        blockers=stop.blockers if stop else (),
        text=stop.text if stop else "",
        steps=sum(run.steps for run in state.runs.values()),
        usage=session.usage,
    )
