#!/usr/bin/env python3
"""Client CPU for one tool step on each protocol, and on Gemini beside pydantic-ai. Needs uv.

Every sample is a fresh process with ten tools, talking to a loopback server in this one.
Exits 1 if Responses or Anthropic costs over 1.3x Chat Completions, or Gemini over half of pydantic-ai.
"""

import asyncio
import gc
import subprocess
import sys
import time
from pathlib import Path

SAMPLES = 3
MODELS = {
    "chat": "openai-chat:gpt-4o-mini",
    "responses": "openai:gpt-4o-mini",
    "anthropic": "anthropic:claude-sonnet-4-5",
    "gemini": "google:gemini-3-flash-preview",
}
PEER = Path.home() / ".cache" / "agentx-bench" / "pydantic-ai-google"


def tools(padding):
    async def add(a: int, b: int) -> str:
        """Add two integers."""
        return f"sum={a + b}{padding}"

    def spare(number):
        async def search(query: str, limit: int = 10) -> str:
            """Search one of the archives."""
            return ""

        search.__name__ = f"search_{number}"
        return search

    return [add, *map(spare, range(9))]


def ours(name, url, functions):
    from agentx.providers import model
    from agentx.runtime import Agent, Limits

    chosen = model(MODELS[name], base_url=url, api_key="bench", context_window=10_000_000)
    return Agent(chosen, instructions="Help.", tools=functions, limits=Limits(steps=250)).run


def peer(name, url, functions):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    chosen = GoogleModel("gemini-3-flash-preview", provider=GoogleProvider(api_key="bench", base_url=url))
    agent = Agent(chosen, instructions="Help.", tools=functions)
    return lambda prompt: agent.run(prompt, usage_limits=UsageLimits(request_limit=250))


async def sample(name, url, steps):
    run = (peer if name == "pydantic-ai" else ours)(name, url, tools(" lorem ipsum" * 170 if steps > 20 else ""))
    await run("steps=3")
    runs = 200 // steps
    gc.collect()
    began = time.process_time()
    for _ in range(runs):
        assert (await run(f"steps={steps}")).output == "done"
    print((time.process_time() - began) / runs / steps * 1e3)


def main():
    import re

    from agentx.components.testing import call
    from agentx.providers.testing import StrictServer

    def reply(body):
        server.requests.clear()
        text = str(body)
        done = text.count("sum=")
        return call("add", a=done, b=1) if done < int(re.search(r"steps=(\d+)", text)[1]) else "done"

    if not (PEER / "installed").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", "--python", sys.executable, PEER], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "--python", PEER, "pydantic-ai-slim[google]"], check=True)
        (PEER / "installed").touch()
    environment = {"PYDANTIC_AI_NO_BANNER": "1", "PYDANTIC_AI_NO_VERSION_CHECK": "1", "DO_NOT_TRACK": "1"}
    missed = False
    with StrictServer(reply) as server:

        def measure(name, steps):
            python = PEER / "bin" / "python" if name == "pydantic-ai" else sys.executable
            command = [python, __file__, name, server.url.removesuffix("/v1"), str(steps)]
            return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)

        for steps in (20, 200):
            rounds = [{name: measure(name, steps) for name in MODELS} for _ in range(SAMPLES)]
            cpu = {name: sorted(r[name] for r in rounds)[SAMPLES // 2] for name in MODELS}
            cpu["pydantic-ai"] = measure("pydantic-ai", steps)
            print(f"{steps} steps, ms a step: " + "  ".join(f"{name} {value:.2f}" for name, value in cpu.items()))
            for name, base, most in (
                ("responses", "chat", 1.3),
                ("anthropic", "chat", 1.3),
                ("gemini", "pydantic-ai", 0.5),
            ):
                ratio = cpu[name] / cpu[base]
                missed |= ratio > most
                print(f"  {name} / {base} = {ratio:.2f} (at most {most})", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(asyncio.run(sample(*sys.argv[1:3], int(sys.argv[3]))) if sys.argv[1:] else main())
