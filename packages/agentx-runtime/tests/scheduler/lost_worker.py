"""A worker process whose one job announces a call, and finishes it once a line arrives on stdin."""

import asyncio
import sys

from agentx.components import tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, PostgresStore, SQLiteStore
from agentx.runtime.scheduler import Scheduler, SQLiteEngine, TemporalEngine


@tool
def gate():
    print("calling", flush=True)
    sys.stdin.readline()
    return "from the lost worker"


async def main(kind, journals, tickets, queue):
    if kind == "sqlite":
        store, engine = SQLiteStore(journals), SQLiteEngine(tickets, lease=2)
    else:
        store, engine = PostgresStore(journals), TemporalEngine(tickets, queue=queue, lease=2)
    agent = Agent(ScriptedModel([call("gate"), "from the lost worker"]), tools=[gate])
    scheduler = Scheduler(store, {"agent": agent}, engine=engine)
    async with scheduler.worker(concurrency=1):
        await scheduler.result("job")


asyncio.run(main(*sys.argv[1:]))
