"""A reference host: a support desk behind HTTP, with tools, a subagent, a scene, approvals and scheduled workflows.

It plays one case against itself. To serve it for real, give `build` a real model and `await host.serve()`.
It needs agentx-tools, agentx-browser, agentx-document, agentx-scenes[research] and the runtime's http extra.
"""

import asyncio
import secrets
import tempfile
from pathlib import Path

import httpx

from agentx.browser import browser
from agentx.components import Model, ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.document import documents
from agentx.runtime import Agent, Limits, SQLiteStore, catalog, skills
from agentx.runtime.http import AgentHost, Settings
from agentx.runtime.scheduler import Scheduler
from agentx.runtime.workflow import Call, Wait, Workflow
from agentx.scenes.research import research
from agentx.tools import files

HERE = Path(__file__).parent


def notify(order: str) -> str:
    print(f"  mail: order {order} is refunded")
    return "sent"


@tool(approval=True, idempotent=True)
async def refund(context: ToolContext[Scheduler], order: str) -> str:
    """Refund an order, and tell the customer afterwards."""
    await context.deps.submit("follow_up", order, id=context.idempotency_key)  # one job, however often this runs
    return "Refunded."


def build(model: Model, folder: Path, settings: Settings) -> tuple[AgentHost, Scheduler]:
    store, data = SQLiteStore(folder / "runs.db"), HERE / "data"
    follow_up = Workflow({"pause": Wait(0.1), "mail": Call(notify, {"order": "${input}"})})
    scheduler = Scheduler(store, {"follow_up": follow_up})
    rarely_needed = catalog([documents(data), research(data), browser(allow_hosts=["example.com"])], defer=True)
    librarian = Agent(
        model, name="librarian", description="Looks facts up.", tools=[files(data, read_only=True), rarely_needed]
    )
    desk = Agent(
        model,
        name="desk",
        instructions="You handle returns.",
        tools=[refund, librarian, skills(HERE / "skills")],
        store=store,
        limits=Limits(steps=30),
    )
    return AgentHost(desk, settings, deps=lambda session: scheduler), scheduler


async def main(folder: Path) -> None:
    script = [
        call("librarian", task="What colour is the parachute?"),
        call("read_file", path="launch.txt"),
        "Orange.",
        call("refund", order="88"),
        "It should have been orange, so I have refunded it.",
    ]
    settings = Settings(token=secrets.token_hex(), approver_token=secrets.token_hex())
    host, scheduler = build(ScriptedModel(script), folder, settings)
    customer, manager = ({"Authorization": f"Bearer {token}"} for token in (settings.token, settings.approver_token))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(host), base_url="http://localhost", headers=customer)
    async with scheduler, scheduler.worker(), host.lifespan(), client:
        case = "/sessions/" + (await client.post("/sessions")).json()["id"]
        await client.post(f"{case}/messages", json={"content": "My parachute, order 88, came in blue.", "wait": True})
        [pending] = (await client.get(case)).json()["run"]["pending"]
        for who, headers in (("customer", customer), ("manager", manager)):
            answer = await client.post(f"{case}/pending/{pending['id']}", json={"verdict": "approve"}, headers=headers)
            print(f"The {who} approves: HTTP {answer.status_code}")
        while (run := (await client.get(case)).json()["run"])["status"] != "completed":
            await asyncio.sleep(0.05)
        print(run["text"])
        for job in await scheduler.jobs():
            await scheduler.result(job.id)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
