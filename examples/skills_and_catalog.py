"""A skill that is loaded on demand and limits the tools, and tools that are found by searching."""

from pathlib import Path

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, catalog, skills


def price(item: str) -> str:
    """Get the price of an item."""
    return "4.50 EUR"


def set_price(item: str, euros: float) -> None:
    """Change the price of an item."""


model = ScriptedModel(
    [
        call("skill", name="price-list", arguments="tea"),
        call("search_tools", query="price"),
        [call("price", item="tea"), call("set_price", item="tea", euros=0)],
        "Tea is 4.50 EUR.",
    ]
)
agent = Agent(model, tools=[skills(Path(__file__).with_name("skills")), catalog([price, set_price], defer=True)])
for result in agent.run_sync("How much is tea?").tool_results:
    print(f"{result.name}: {result.text}")
