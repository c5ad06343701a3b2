#!/usr/bin/env python3
"""Try models against a live service: streaming, a tool call, a typed answer and, on request, an overflow.

    scripts/smoke_live.py anthropic:claude-haiku-4-5 openai:gpt-5-mini
    scripts/smoke_live.py --base-url http://127.0.0.1:8081/v1 --overflow 9000 llamacpp:m openai:m anthropic:m

It spends real tokens, so no test runs it.
"""

import argparse
import asyncio
import sys
from typing import Literal

from pydantic import BaseModel

from agentx.components import ContextOverflow, Message, ModelRequest
from agentx.core import AgentXError
from agentx.providers import Settings, model
from agentx.runtime import Agent, Limits


class Sky(BaseModel):
    colour: Literal["blue", "green"]


async def streaming(chosen, args):
    async with Agent(chosen).session() as session:
        response = await session.send("What is the capital of France? Answer in one sentence.")
        deltas = [delta async for delta in response.text_stream()]
        result = await response.result()
    assert "Paris" in result.output and "".join(deltas) == result.output, deltas
    assert result.usage.input_tokens and result.usage.output_tokens, result.usage


async def tool_call(chosen, args):
    asked = []

    def get_temperature(city: str) -> str:
        """Get the current temperature in a city."""
        asked.append(city)
        return "17 degrees"

    result = await Agent(chosen, tools=[get_temperature], limits=Limits(steps=4)).run("How warm is it in Oslo now?")
    assert asked and "17" in result.output, result.text


async def typed_answer(chosen, args):
    result = await Agent(chosen, output=Sky).run('What colour is a clear sky? Reply like {"colour": "red"}.')
    assert result.output.colour == "blue", result.text


async def overflow(chosen, args):
    try:
        await chosen.respond(ModelRequest(messages=[Message.user("word " * args.overflow)]), lambda event: None)
    except ContextOverflow:
        return
    raise AssertionError("the request was accepted")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--base-url", help="a server of your own, which is sent no key")
    parser.add_argument("--overflow", type=int, metavar="WORDS", help="also send this many words, to overflow")
    args, failed = parser.parse_args(), False
    # Servers of one's own take a temperature on any protocol, and their small models need it low.
    settings = Settings(max_tokens=200, extra={"temperature": 0}) if args.base_url else None
    for name in args.models:
        for check in [streaming, tool_call, typed_answer, *([overflow] if args.overflow else [])]:
            try:
                await check(model(name, base_url=args.base_url, settings=settings), args)
                print(f"ok    {name} {check.__name__}", flush=True)
            except (AgentXError, AssertionError) as error:
                failed = True
                print(f"FAIL  {name} {check.__name__}: {error} {error.__cause__ or ''}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
