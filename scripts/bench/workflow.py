"""Per-node overhead of a durable workflow against LangGraph with its SQLite checkpointer. Exits non-zero on a miss.

Each side runs nodes that add one to a number, on a file in the same folder, and only the run is timed. LangGraph
runs with both its sync and its async saver, syncing each step as we do and in its default mode, which does not wait
for the write. Its best time counts.
"""

import asyncio
import json
import operator
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, TypedDict

SIZE, ROUNDS, TARGET = 1000, 3, 2
PEER = Path.home() / ".cache" / "agentx-bench" / "langgraph"


async def increment(n: int) -> int:
    return n + 1


async def agentx(shape: str, folder: str) -> dict[str, float]:
    from agentx.runtime import SQLiteStore
    from agentx.runtime.workflow import Call, Map, Workflow

    if shape == "chain":
        nodes = {f"n{i}": Call(increment, {"n": f"${{n{i - 1}}}" if i else "${input}"}) for i in range(SIZE)}
        given, expected = 0, SIZE
    else:
        nodes = {"all": Map("${input}", Call(increment, {"n": "${item}"}))}
        given, expected = list(range(SIZE)), list(range(1, SIZE + 1))
    workflow, times = Workflow(nodes, store=SQLiteStore(f"{folder}/agentx.db")), []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        result = await workflow.run(given)
        times.append(time.perf_counter() - began)
        assert result.output == expected
    return {"defaults": statistics.median(times)}


class Count(TypedDict):
    n: int


class Items(TypedDict):
    items: list[int]
    done: Annotated[list[int], operator.add]


def graph(shape: str, asynchronous: bool):
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    def step(state):
        return {"n": state["n"] + 1} if shape == "chain" else {"done": [state["n"] + 1]}

    async def async_step(state):
        return step(state)

    builder, node = StateGraph(Count if shape == "chain" else Items), async_step if asynchronous else step
    if shape == "chain":
        builder.add_sequence([(f"n{i}", node) for i in range(SIZE)]).add_edge(START, "n0")
    else:
        builder.add_node("each", node)
        builder.add_conditional_edges(START, lambda state: [Send("each", {"n": n}) for n in state["items"]])
    return builder


async def langgraph(shape: str, folder: str) -> dict[str, float]:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    given, found = {"n": 0} if shape == "chain" else {"items": list(range(SIZE))}, {}
    with SqliteSaver.from_conn_string(f"{folder}/sync.db") as saver:
        async with AsyncSqliteSaver.from_conn_string(f"{folder}/async.db") as async_saver:
            apps = {"sync": graph(shape, False).compile(saver), "async": graph(shape, True).compile(async_saver)}
            for api, app in apps.items():
                for durability in ("sync", "async"):
                    times = []
                    while len(times) < ROUNDS and sum(times) < 3:
                        config = {
                            "recursion_limit": 2 * SIZE,
                            "configurable": {"thread_id": f"{durability}{len(times)}"},
                        }
                        began = time.perf_counter()
                        run = app.invoke if api == "sync" else app.ainvoke
                        state = run(given, config, durability=durability)
                        state = state if api == "sync" else await state
                        times.append(time.perf_counter() - began)
                        assert (state["n"] if shape == "chain" else len(state["done"])) == SIZE
                    found[f"{api} saver, durability={durability}"] = statistics.median(times)
    return found


def measure(python: str | Path, side: str, shape: str) -> float:
    with tempfile.TemporaryDirectory(dir=PEER.parent) as folder:  # not /tmp, which may never touch a disk
        found = json.loads(subprocess.check_output([python, __file__, side, shape, folder]))
    for mode, seconds in found.items():
        print(f"{shape:6}{side:10}{seconds / SIZE * 1000:7.3f} ms a node  {mode}", flush=True)
    return min(found.values())


def main() -> int:
    if not (PEER / "installed").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", "--python", sys.executable, PEER], check=True)
        subprocess.run(
            ["uv", "pip", "install", "-q", "-p", PEER, "langgraph", "langgraph-checkpoint-sqlite"], check=True
        )
        (PEER / "installed").touch()
    missed = False
    for shape in ("chain", "map"):
        ours = measure(sys.executable, "agentx", shape)
        ratio = measure(PEER / "bin" / "python", "langgraph", shape) / ours
        missed |= ratio < TARGET
        print(f"{shape:6}{ratio:.1f}x, target {TARGET}x: {'MISSED' if ratio < TARGET else 'met'}\n", flush=True)
    return int(missed)


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(main())
    print(json.dumps(asyncio.run({"agentx": agentx, "langgraph": langgraph}[sys.argv[1]](*sys.argv[2:]))))
