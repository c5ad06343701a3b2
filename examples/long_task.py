"""A long job whose worker is stopped halfway. Another worker finishes it, and no invoice is sent twice."""

import asyncio
import itertools
import tempfile
from pathlib import Path

from agentx.components import ModelRequest, ToolCall, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent
from agentx.runtime.scheduler import Scheduler

CUSTOMERS = ["Acme", "Borealis", "Cobalt", "Dune", "Ember", "Fjord"]
sent: list[str] = []
halfway = asyncio.Event()


@tool
async def send_invoice(customer: str) -> str:
    """Send a customer their invoice."""
    sent.append(customer)
    print("  invoiced", customer)
    if len(sent) == 3:
        halfway.set()
    await asyncio.sleep(0.1)
    return "sent"


def next_step(request: ModelRequest) -> ToolCall | str:
    """Stands in for a real model, which also knows only what the conversation tells it."""
    done = sum(len(message.results) for message in request.messages)
    return call("send_invoice", customer=CUSTOMERS[done]) if done < len(CUSTOMERS) else f"Sent {done} invoices."


async def main(database: Path) -> None:
    tasks = {"billing": Agent(ScriptedModel(itertools.repeat(next_step)), tools=[send_invoice])}

    print("First worker:")
    async with Scheduler(database, tasks) as scheduler, scheduler.worker():
        await scheduler.submit("billing", "Invoice every customer", id="invoices-june")
        await halfway.wait()  # leaving the block is what SIGTERM does to `agentx worker`

    async with Scheduler(database, tasks) as scheduler:  # it shares only the file with the first
        print(f"The job is {(await scheduler.status('invoices-june')).status}. Second worker:")
        async with scheduler.worker():
            print((await scheduler.result("invoices-june")).output)
    assert sent == CUSTOMERS


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder, "runs.db")))
