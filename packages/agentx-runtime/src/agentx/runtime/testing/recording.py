"""Making a recording, or making it afresh."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from agentx.components import Prompt

from ..agent import Agent
from ..export_file import read_export
from ..inputs import new_input
from ..internals import (
    use_understudy,
)
from ..result import Output, Result
from ..stores.memory import MemoryStore
from ..transfer import export_session
from .reuse import Reuse, send_all
from .tape import Tape


async def record(
    agent: Agent[Any, Output],
    path: str | os.PathLike[str],
    prompt: Prompt | None = None,
    *,
    run_tools: Collection[str] = (),
    deps: Any = None,
) -> list[Result[Output]]:
    """Run the agent's real model on the file's inputs, or on `prompt`, and write the file anew unless the run fails.

    Tools run too, except that a call with effects that the old file holds is not repeated unless `run_tools` names it.
    """
    old = await asyncio.to_thread(read_export, path) if prompt is None or Path(path).exists() else None
    tapes = [Tape(each.entries) for each in old.walk()] if old else []
    inputs = tapes[-1].inputs() if prompt is None else [new_input(prompt)]
    history = tapes[-1].imported.messages if prompt is None and tapes[-1].imported else None
    reuse, store = Reuse(tapes, (), run_tools, agent.approver, fresh=True), MemoryStore()
    session_id, metadata = (old.info.id, old.info.metadata) if old else ("recording", None)
    live = agent.replace(store=store, approver=reuse.decide)
    async with live.session(session_id, deps=deps, metadata=metadata, history=history) as session:
        use_understudy(session, reuse)
        results = await send_all(session, inputs)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    await export_session(store, session_id, path)
    return results
