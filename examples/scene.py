"""A scene of your own, run alone and then as an agent's tool. Needs agentx-scenes."""

from pydantic import BaseModel

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent
from agentx.scenes import Case, Evidence, Manifest, Port, Scene


class Order(BaseModel):
    item: str
    count: int


class Quote(BaseModel):
    cents: int


def quote(order, context):
    price = context.ports["prices"][order.item]
    context.evidence.append(Evidence(source="price list", quote=f"{order.item}: {price}"))
    return Quote(cents=price * order.count)


manifest = Manifest(
    "shop",
    "1",
    "Quote orders.",
    cases={"quote": Case("Quote an order.", Order, Quote, checks=["positive"], access="read")},
    ports={"prices": Port("Cents by item.")},
)
checks = {"positive": lambda made: None if made.cents > 0 else "The total must be above zero."}
shop = Scene(manifest, handlers={"quote": quote}, ports={"prices": {"tea": 450}}, checks=checks)

outcome = shop.run_sync("quote", {"item": "tea", "count": 2})
print(outcome.output, outcome.evidence[0].quote, outcome.digest[:12], sep=" | ")

model = ScriptedModel([call("shop_quote", item="tea", count=3), "That is 13.50 EUR."])
print(Agent(model, tools=[shop]).run_sync("How much are three boxes of tea?").output)
