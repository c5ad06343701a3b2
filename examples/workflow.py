"""A refund that waits for a person, and is finished later from its journal."""

import asyncio
import tempfile

from agentx.components.testing import ScriptedModel
from agentx.runtime import SessionHandle, SQLiteStore
from agentx.runtime.workflow import Approval, Call, Edge, Generate, Workflow


def look_up(order: int) -> dict[str, int]:
    return {"cents": 24_000}


def refund(order: int, cents: int) -> str:
    return f"Refunded {cents} cents on order {order}."


workflow = Workflow(
    {
        "order": Call(look_up, {"order": "${input}"}),
        "review": Approval("Refund ${order.cents} cents?"),
        "refund": Call(refund, {"order": "${input}", "cents": "${order.cents}"}),
        "letter": Generate("Tell the customer: ${refund}"),
    },
    [
        Edge("order", "review", when={"value": "${order.cents}", "gt": 10_000}),
        Edge("order", "refund"),
        Edge("review", "refund"),
        Edge("refund", "letter"),
    ],
    name="refund",
    model=ScriptedModel(["Your 240 EUR are on their way."]),
)


async def main(folder: str) -> None:
    store = SQLiteStore(f"{folder}/runs.db")
    durable = workflow.replace(store=store)
    result = await durable.run(88, session_id="case-88")
    print(result.status, result.pending[0].arguments["message"])

    async with SessionHandle(store, "case-88") as session:  # any process, any time later
        await session.approve(result.pending[0].id, by="finance")
    print((await durable.resume("case-88")).output)
    await store.aclose()


print(workflow.mermaid())
with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
