"""Long sessions: storage, the cost of a step, and reopening. Exits non-zero on a missed target.

    python scripts/bench/sessions.py [POSTGRES_URL]

The model is scripted and the tool returns 400 characters, so the times are the runtime's and the store's alone.
With a URL, PostgreSQL is measured too; the sessions made there are deleted.
"""

import asyncio
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import (
    Agent,
    Compaction,
    Limits,
    PostgresStore,
    SessionHandle,
    SessionInfo,
    SQLiteStore,
)

STEPS, WINDOW, ENTRIES = 2000, 8000, 10_000
REOPEN_MS, GROWTH = 200, 1.1


async def look(number: int) -> str:
    return f"{number:>9} " * 40


async def run(store, steps):
    """A session of so many steps: its id and the milliseconds for each."""
    script = [*(call("look", number=number) for number in range(steps - 1)), "done"]
    model, name = ScriptedModel(script, context_window=WINDOW), uuid.uuid4().hex
    summaries = Compaction(model=ScriptedModel(iter(lambda: "It has looked at many numbers.", None)))
    agent = Agent(model, tools=[look], store=store, limits=Limits(steps=None), compaction=summaries)
    began = time.perf_counter()
    result = await agent.run("Look at every number", session_id=name)
    taken = time.perf_counter() - began
    assert (result.output, result.compacted) == ("done", True)
    assert model.requests[-1].messages[0].text == "Look at every number"
    return name, taken * 1000 / steps


async def reopening(store, entries):
    """The median milliseconds to read, check and fold a session of these entries."""
    times = []
    for _ in range(7):
        # A new one each time, as a process remembers the long sessions that it has read.
        name = (await store.create(SessionInfo(id=uuid.uuid4().hex), entries=entries)).id
        began = time.perf_counter()
        async with SessionHandle(store, name) as handle:
            times.append(time.perf_counter() - began)
            assert len(handle.entries) == len(entries)
        del handle
        await store.delete(name)
    return statistics.median(times) * 1000


async def measure(label, store):
    await store.delete((await run(store, 200))[0])
    usual, per_step = await run(store, STEPS // 10)
    name, per_step_long = await run(store, STEPS)
    longest, _ = await run(store, STEPS * 2)
    entries = (await store.read(longest))[:ENTRIES]
    assert len(entries) == ENTRIES
    reopen = await reopening(store, entries)
    print(f"{label}: {per_step:.2f} ms a step over {STEPS // 10} steps, {per_step_long:.2f} over {STEPS}")
    print(f"{label}: {reopen:.0f} ms to reopen {ENTRIES} entries (target: under {REOPEN_MS})")
    for session in (usual, name, longest):
        await store.delete(session)
    await store.aclose()
    return reopen < REOPEN_MS


async def storage(folder):
    sizes = {}
    for steps in (STEPS // 10, STEPS):
        store = SQLiteStore(folder / f"{steps}.db")
        await run(store, steps)
        await store.aclose()
        sizes[steps] = store.path.stat().st_size / steps
        print(f"SQLite: {sizes[steps]:.0f} bytes a step over {steps} steps in a window of {WINDOW} tokens")
    return sizes[STEPS] < sizes[STEPS // 10] * GROWTH


async def main(postgres_url=None):
    with tempfile.TemporaryDirectory() as folder:
        met = [await storage(Path(folder)), await measure("SQLite", SQLiteStore(f"{folder}/runs.db"))]
    if postgres_url:
        met.append(await measure("PostgreSQL", PostgresStore(postgres_url)))
    return None if all(met) else "A target was missed."


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
