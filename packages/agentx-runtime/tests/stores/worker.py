"""The other process of test_processes.py: `worker.py ADDRESS FOLDER CALL...` runs session "s" and prints how it ended.

Each argument after the folder is one model reply, as tool names joined by "+". Tools note their effects in the
folder; `email` then waits for a file named "go".
"""

import asyncio
import sys
from pathlib import Path

from agentx.components import ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError
from agentx.runtime import Agent, PostgresStore, SQLiteStore


def make_tools(folder):
    def acting(name, waits=False, **declared):
        @tool(name=name, description=name, **declared)
        async def act(context: ToolContext) -> str:
            with (folder / "effects").open("a") as file:
                file.write(f"{name} {context.idempotency_key}\n")
            while waits and not (folder / "go").exists():
                await asyncio.sleep(0.01)
            return "ok"

        return act

    return [
        acting("note"),
        acting("pay", approval=True),
        acting("email", waits=True),
        acting("fetch", waits=True, idempotent=True),
    ]


async def main(address, folder, *replies):
    store = PostgresStore(address) if "://" in address else SQLiteStore(address)
    script = [[call(name) for name in reply.split("+")] for reply in replies]
    model = ScriptedModel([*script, lambda request: f"last heard: {request.messages[-1].text}"])
    try:
        result = await Agent(model, tools=make_tools(Path(folder)), store=store).run("begin", session_id="s")
        print(result.status, result.text)
    except AgentXError as error:
        print(type(error).__name__)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
