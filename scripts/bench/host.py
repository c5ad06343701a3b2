"""The HTTP host's CPU time, at a usual size and at ten times it. Exits 1 if a unit costs three times as much there.

The host runs in a process of its own on SQLite, and its model is the loopback server.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import aiohttp

TOKEN = "a-token-for-this-benchmark"


async def serve(url: str, path: str) -> None:
    from starlette.responses import JSONResponse

    from agentx.providers import model
    from agentx.runtime import Agent, Limits, SQLiteStore
    from agentx.runtime.http import AgentHost, Settings

    async def add(a: int, b: int) -> str:
        """Add two integers."""
        return f"sum={a + b}"

    async def cpu(request) -> JSONResponse:
        return JSONResponse(time.process_time())

    chat = model("openai-chat:test", base_url=url, context_window=10**9)
    agent = Agent(chat, tools=[add], store=SQLiteStore(path), limits=Limits(steps=None))
    host = AgentHost(agent, Settings(token=TOKEN, port=0))
    host.add_route("/cpu", cpu)
    await host.serve(lambda address: print(address, flush=True))


async def ask(http, path: str, **body):
    async with http.post(path, json=body) if body else http.get(path) as response:
        return await response.json()


async def new_session(http) -> str:
    return "/sessions/" + (await ask(http, "/sessions", metadata={}))["id"]


async def say(http, session: str, steps: int = 0, chunks: int = 5) -> None:
    receipt = await ask(http, f"{session}/messages", content=f"steps={steps} chunks={chunks} delay=0", wait=True)
    assert receipt["run"]["status"] == "completed", receipt


async def at_once(http, size):
    async def one():
        await say(http, await new_session(http), steps=3)

    return lambda: asyncio.gather(*(one() for _ in range(size))), size


async def long_run(http, size):
    session = await new_session(http)
    return lambda: say(http, session, steps=size), size


async def long_chat(http, size):
    session = await new_session(http)

    async def chat():
        for _ in range(size):
            await say(http, session)

    return chat, size


async def deltas(http, size):
    session = await new_session(http)

    async def stream():
        async with http.get(f"{session}/events") as events:
            await ask(http, f"{session}/messages", content=f"steps=0 chunks={size} delay=0")
            seen = 0
            while b'"stopped"' not in (line := await events.content.readline()):
                seen += b'"text_delta"' in line
            assert seen == size

    return stream, size


async def stored_events(http, size):
    await say(http, session := await new_session(http), steps=size)

    async def read():
        async with http.get(f"{session}/events?follow=false") as events:
            assert (await events.read()).count(b'"tool_finished"') == size

    return read, size


async def listing(http, size):
    for _ in range(size // 100):
        await asyncio.gather(*(new_session(http) for _ in range(100)))

    async def pages():
        for _ in range(20):
            assert len((await ask(http, "/sessions"))["sessions"]) == 100

    return pages, 20


SHAPES = [
    (at_once, 50, "sessions at once, of four steps", "session"),
    (long_run, 20, "steps", "step"),
    (long_chat, 50, "turns", "turn"),
    (deltas, 1000, "deltas", "delta"),
    (stored_events, 200, "steps read back", "step"),
    (listing, 1000, "sessions", "page of 100"),
]


async def milliseconds(address: str, shape, size: int) -> float:
    options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "connector": aiohttp.TCPConnector(limit=0)}
    async with aiohttp.ClientSession(address, raise_for_status=True, read_bufsize=2**20, **options) as http:
        await say(http, await new_session(http), steps=1)
        work, units = await shape(http, size)
        began = await ask(http, "/cpu")
        await work()
        return (await ask(http, "/cpu") - began) * 1e3 / units


def start(stack: ExitStack, *command) -> str:
    process = stack.enter_context(subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return process.stdout.readline().strip()


def measure(shape, size: int) -> float:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        port = start(stack, Path(__file__).with_name("overhead") / "mock_server.py")
        address = start(stack, __file__, "--serve", f"http://127.0.0.1:{port}/v1", f"{folder}/runs.db")
        return asyncio.run(milliseconds(address, shape, size))


def main() -> bool:
    passed = True
    for shape, size, what, unit in SHAPES:
        if not sys.argv[1:] or shape.__name__ in sys.argv:
            usual, larger = (min(measure(shape, each) for _ in range(2)) for each in (size, 10 * size))
            print(f"{shape.__name__:14} {size} and {10 * size} {what}: {usual:.3f} and {larger:.3f} ms a {unit}")
            passed = passed and larger < 3 * usual
    return passed


if __name__ == "__main__":
    sys.exit(asyncio.run(serve(*sys.argv[2:])) if sys.argv[1:2] == ["--serve"] else not main())
