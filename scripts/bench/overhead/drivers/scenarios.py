"""Shared tools, scenarios and checks. Import it first: it turns telemetry off.

Every driver: python <driver>.py SCENARIO BASE_URL  ->  one JSON line.
"""

import asyncio
import gc
import json
import os
import socket
import sys
import time

os.environ.update(
    AGNO_TELEMETRY="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    DO_NOT_TRACK="1",
)
SCENARIO, URL = sys.argv[1:3]
assert URL.split("://")[1].startswith("127.0.0.1:")
MODEL, KEY, SYSTEM = "gpt-4o-mini", "mock", "You are a helpful assistant."
DURABLE = SCENARIO.startswith("durable")
DB = f"{os.getpid()}.sqlite"

# Refuse anything but loopback, and fail the run if it was tried.
refused, connects = [], 0
_connect, _getaddrinfo = socket.socket.connect, socket.getaddrinfo


def _check(host):
    if host not in ("127.0.0.1", b"127.0.0.1"):
        refused.append(str(host))
        raise OSError(f"not loopback: {host}")


def _guarded_connect(self, address):
    global connects
    _check(address[0])
    connects += 1
    return _connect(self, address)


socket.socket.connect = _guarded_connect
socket.getaddrinfo = lambda host, *a, **k: _check(host) or _getaddrinfo(host, *a, **k)

calls, budget, pad = 0, 0, ""


async def add(a: int, b: int) -> str:
    """Add two integers.

    Args:
        a: First addend.
        b: Second addend.
    """
    global calls
    calls += 1
    if calls > budget:  # bounds a loop that would not end
        print("tool budget exceeded", file=sys.stderr)
        os._exit(3)
    return f"sum={a + b}{pad}"


async def search(query: str, limit: int = 10) -> str:
    """Search the knowledge base.

    Args:
        query: Words to look for.
        limit: Most results to return.
    """
    return ""


async def read_file(path: str, offset: int = 0, length: int = 4096) -> str:
    """Read part of a file.

    Args:
        path: File to read.
        offset: First byte.
        length: Bytes to read.
    """
    return ""


async def write_file(path: str, content: str, append: bool = False) -> str:
    """Write a file.

    Args:
        path: File to write.
        content: Text to write.
        append: Add to the end.
    """
    return ""


async def weather(city: str, celsius: bool = True) -> str:
    """Get the weather in a city.

    Args:
        city: City name.
        celsius: Use Celsius.
    """
    return ""


async def send_email(to: list[str], subject: str, body: str) -> str:
    """Send an email.

    Args:
        to: Recipients.
        subject: Subject line.
        body: Message text.
    """
    return ""


async def convert(amount: float, source: str, target: str) -> str:
    """Convert between currencies.

    Args:
        amount: Amount to convert.
        source: Currency to convert from.
        target: Currency to convert to.
    """
    return ""


async def get_user(user_id: int) -> str:
    """Look up a user.

    Args:
        user_id: The user's id.
    """
    return ""


async def create_ticket(title: str, priority: int, tags: list[str]) -> str:
    """Open a support ticket.

    Args:
        title: Short title.
        priority: From 1 to 5.
        tags: Labels.
    """
    return ""


async def translate(text: str, language: str) -> str:
    """Translate a text.

    Args:
        text: Text to translate.
        language: Target language.
    """
    return ""


TOOLS = [add, search, read_file, write_file, weather, send_email, convert, get_user, create_ticket, translate]


def rss_mb():  # VmHWM: ru_maxrss would inherit the parent's peak
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


class Timer:
    def __init__(self, per, scale=1e3):
        self.f = scale / per

    def __enter__(self):
        gc.collect()
        self.c, self.w = time.process_time(), time.perf_counter()
        return self

    def __exit__(self, *_):
        self.out = {"cpu": (time.process_time() - self.c) * self.f, "wall": (time.perf_counter() - self.w) * self.f}


async def scenario(d):
    """d has: async setup(); wrap(fn); build(tools); async run(agent, prompt); async stream(agent, prompt, emit)."""
    global pad
    await d.setup()
    agent = d.build([d.wrap(f) for f in TOOLS])

    async def once(steps, chunks=5, delay=0, gap=0, stream=False):
        global budget
        budget += steps
        prompt = f"steps={steps} chunks={chunks} delay={delay} gap={gap}"
        if stream:
            got = []
            await d.stream(agent, prompt, got.append)
            assert len(got) == chunks, f"{len(got)} deltas, wanted {chunks}"
            text = "".join(got)
        else:
            text = await d.run(agent, prompt)
        assert text.strip() == f"done:{steps}:10:{steps}" + " tok" * (chunks - 1), text[:300]

    if SCENARIO == "cold":  # the runner times the whole process
        await once(0)
        return {}
    if SCENARIO.startswith(("loop", "durable")):
        long = "200" in SCENARIO
        steps, runs = (200, 1) if long else (20, 5)
        await once(3)
        pad = " " + ("lorem ipsum dolor sit amet, " * 74)[:2040] if long else ""
        with Timer(steps * runs) as t:
            for _ in range(runs):
                await once(steps)
        return {**t.out, "unit": "ms/step"}
    if SCENARIO in ("stream", "stream_paced"):
        n, gap, runs = (5000, 0, 2) if SCENARIO == "stream" else (1000, 0.001, 1)
        await once(0, 50, stream=True)
        with Timer(n * runs, 1e6) as t:
            for _ in range(runs):
                await once(0, n, gap=gap, stream=True)
        return {**t.out, "unit": "us/delta"}
    if SCENARIO.startswith("fanout"):
        await once(3)
        with Timer(1, 1) as t:
            await asyncio.gather(*(once(3, delay=0.05) for _ in range(int(SCENARIO[6:] or 500))))
        return {**t.out, "unit": "s"}
    raise SystemExit(f"unknown scenario {SCENARIO}")


def main(d):
    async def go():
        try:
            return await scenario(d)
        finally:
            if hasattr(d, "close"):
                await d.close()

    try:
        out = asyncio.run(go())
    finally:
        for suffix in ("", "-wal", "-shm", "-journal") if DURABLE else ():
            if os.path.exists(DB + suffix):
                os.remove(DB + suffix)
    assert calls == budget, f"{calls} tool calls, wanted {budget}"
    assert not refused, refused
    print(
        json.dumps(
            {"scenario": SCENARIO, "ok": True, "tool_calls": calls, "connects": connects, "rss_mb": rss_mb(), **out}
        )
    )
