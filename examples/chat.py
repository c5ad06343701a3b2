"""A conversation, streamed. For a real model, pass agentx.providers.model("provider:name") instead."""

import asyncio

from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent

agent = Agent(ScriptedModel(["Hello, Ada.", "You are Ada."], delay=0.02), instructions="Be brief.")


async def main():
    async with agent.session() as session:
        for prompt in ("I am Ada.", "Who am I?"):
            print(">", prompt)
            async for text in (await session.send(prompt)).text_stream():
                print(text, end="", flush=True)
            print()


asyncio.run(main())
