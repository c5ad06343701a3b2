"""What the side-by-side benchmark leaves out, at a usual size and at ten times it.

Prints this process's CPU time per unit. Exits 1 if a unit costs over three times as much at the larger size, or if
memory grows over 10,000 runs. The model is the loopback server where the wire matters, and otherwise scripted.
"""

import asyncio
import gc
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pydantic import BaseModel

from agentx.components import Message, Model, Reply, tool
from agentx.components.testing import ScriptedModel, call
from agentx.providers import model
from agentx.runtime import Agent, Limits, SQLiteStore

NO_LIMIT = Limits(steps=None)


async def add(a: int, b: int) -> str:
    """Add two integers."""
    return f"sum={a + b}"


def over_http(url: str, tools: list, **options) -> Agent:
    chat = model("openai-chat:test", base_url=url, context_window=10**9)
    return Agent(chat, tools=tools, limits=NO_LIMIT, **options)


def steps(count: int) -> str:
    return f"steps={count} chunks=5 delay=0"


def async_tools(size, url, folder):
    agent = over_http(url, [add])
    return lambda: agent.run(steps(size)), size


def sync_tools(size, url, folder):
    agent = over_http(url, [tool(lambda a, b: f"sum={a + b}", name="add")])
    return lambda: agent.run(steps(size)), size


def run_sync(size, url, folder):
    agent = over_http(url, [add])
    return lambda: asyncio.to_thread(lambda: [agent.run_sync(steps(0)) for _ in range(size)][-1]), size


def many_tools(size, url, folder):
    agent = over_http(url, [add, *(tool(add, name=f"tool_{number}") for number in range(size - 1))])
    return lambda: agent.run(steps(20)), 20 * size / 500


def parallel_calls(size, url, folder):
    script = itertools.cycle([[call("add", a=number, b=1) for number in range(size)], "done"])
    agent = Agent(ScriptedModel(script), tools=[add], store=SQLiteStore(folder / f"calls{size}.db"))
    return lambda: agent.run("go"), size


def large_results(size, url, folder):
    padding = " lorem ipsum dolor sit amet" * (size * 10**6 // 27)
    large = tool(lambda a, b: f"sum={a + b}{padding}", name="add")
    agent = over_http(url, [large], store=SQLiteStore(folder / f"large{size}.db"))
    return lambda: agent.run(steps(3)), 3 * size


class Row(BaseModel):
    name: str
    count: int


def typed_output(size, url, folder):
    text = "[" + ", ".join(f'{{"name": "row {number}", "count": {number}}}' for number in range(size)) + "]"
    agent = Agent(ScriptedModel(itertools.repeat(text)), output=list[Row])

    async def streamed():
        async for event in agent.stream("go"):
            last = event
        assert len(last.result.output) == size
        return last.result

    return streamed, size


def subagents(size, url, folder):
    child = over_http(url, [add], name="child")
    script = itertools.cycle([[call("child", task=steps(1)) for _ in range(size)], "done"])
    agent = Agent(ScriptedModel(script), tools=[child], limits=NO_LIMIT, store=SQLiteStore(folder / f"sub{size}.db"))
    return lambda: agent.run("go"), size


def long_chat(size, url, folder):
    agent = over_http(url, [add], store=SQLiteStore(folder / f"chat{size}.db"))

    async def chat():
        async with agent.session() as session:
            return [await (await session.send(steps(0))).result() for _ in range(size)][-1]

    return chat, size


def reopened_chat(size, url, folder):
    agent, names = over_http(url, [add], store=SQLiteStore(folder / f"turns{size}.db")), map(str, itertools.count())

    async def chat():
        name = next(names)
        return [await agent.run(steps(0), session_id=name) for _ in range(size)][-1]

    return chat, size


SHAPES = [
    (async_tools, 20, "steps", "step"),
    (sync_tools, 20, "steps", "step"),
    (run_sync, 20, "one-reply runs", "run"),
    (many_tools, 500, "tools", "step and 500 tools"),
    (parallel_calls, 50, "calls, SQLite", "call"),
    (large_results, 1, "MB a result, SQLite", "MB"),
    (typed_output, 100, "rows, streamed", "row"),
    (subagents, 10, "children, SQLite", "child"),
    (long_chat, 50, "turns, SQLite", "turn"),
    (reopened_chat, 50, "turns, SQLite", "turn"),
]


async def milliseconds(work, units: float) -> float:
    samples = []
    for _ in range(4):
        gc.collect()
        began = time.process_time()
        result = await work()
        samples.append(time.process_time() - began)
        assert result.status == "completed" and not any(each.is_error for each in result.tool_results)
    return statistics.median(samples[1:]) * 1e3 / units


class Forgetful(Model):
    async def respond(self, request, emit):
        await asyncio.sleep(0)
        first = len(request.messages) == 1
        return Reply(Message("assistant", (call("add", a=1, b=1),)) if first else Message.assistant("2"))


async def memory_growth() -> float:
    """Blocks that Python holds after 10,000 runs on one agent, over those that it held after 1,000."""
    agent, held = Agent(Forgetful(), tools=[add]), []
    for count in (1000, 9000):
        for _ in range(count):
            await agent.run("go")
        gc.collect()
        held.append(sys.getallocatedblocks())
    return held[1] / held[0]


async def main(url: str, folder: Path) -> bool:
    growth = await memory_growth()
    print(f"memory after 10,000 runs: {growth:.3f}x that after 1,000")
    passed = growth < 1.01
    for shape, size, what, unit in SHAPES:
        if sys.argv[1:] and shape.__name__ not in sys.argv:
            continue
        usual, larger = [await milliseconds(*shape(each, url, folder)) for each in (size, 10 * size)]
        print(
            f"{shape.__name__:15} {size} and {10 * size} {what}: {usual:.3f} and {larger:.3f} ms a {unit}", flush=True
        )
        passed = passed and larger < 3 * usual
    return passed


if __name__ == "__main__":
    command = [sys.executable, Path(__file__).with_name("overhead") / "mock_server.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, tempfile.TemporaryDirectory() as temporary:
        try:
            sys.exit(not asyncio.run(main(f"http://127.0.0.1:{int(server.stdout.readline())}/v1", Path(temporary))))
        finally:
            server.terminate()
