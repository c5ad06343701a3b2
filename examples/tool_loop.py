"""Parallel tool calls, and a typed answer."""

from pydantic import BaseModel

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent


class Quote(BaseModel):
    cents: int


def price(item: str) -> int:
    """Get an item's price in cents."""
    return {"tea": 450, "cup": 900}[item]


model = ScriptedModel([[call("price", item="tea"), call("price", item="cup")], '{"cents": 1350}'])
result = Agent(model, tools=[price], output=Quote).run_sync("How much are tea and a cup?")
for done in result.tool_results:
    print(done.name, "returned", done.text)
print(repr(result.output))
