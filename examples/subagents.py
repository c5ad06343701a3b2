"""Two subagents in parallel, and then a handoff."""

import asyncio

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent

scout = Agent(ScriptedModel([lambda request: f"{request.messages[0].text}: in stock"] * 2), name="scout")
sales = Agent(ScriptedModel(["Both are in stock. Shall I order them?"]), name="sales", description="Takes orders.")
model = ScriptedModel([[call("scout", task="tea"), call("scout", task="cups")], call("transfer_to_sales")])


async def main():
    async for event in Agent(model, name="desk", tools=[scout], handoffs=[sales]).stream("I want tea and cups"):
        if event.type == "nested" and event.event.type == "stopped":
            print(f"[{event.agent}] {event.event.text}")
        elif event.type == "finished":
            print(event.result.output)


asyncio.run(main())
