"""Concurrent durable runs, with an approval, a cancellation and a failure."""

import asyncio
import tempfile

from agentx.components import tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError
from agentx.runtime import Agent, SQLiteStore, read_session
from agentx.runtime.testing import render_page, replay

paid = []


@tool(approval=True)
def pay(who: str) -> None:
    paid.append(who)


async def think(request):
    text = request.messages[0].text
    if text == "hang":
        await asyncio.Event().wait()
    if text == "fail":
        raise OSError("secret")
    return "done" if request.messages[-1].results else call("pay", who=text)


async def main(folder):
    agent = Agent(ScriptedModel([think] * 99), tools=[pay], store=SQLiteStore(f"{folder}/runs.db"))
    *blocked, cut, failed = await asyncio.gather(
        *(agent.run(who, session_id=who) for who in "abc"),
        asyncio.wait_for(agent.run("hang", session_id="hang"), 0.5),
        agent.run("fail"),
        return_exceptions=True,
    )
    assert isinstance(cut, TimeoutError) and isinstance(failed, AgentXError) and "secret" not in str(failed)
    await agent.store.aclose()

    agent = agent.replace(store=SQLiteStore(f"{folder}/runs.db"))
    for result in blocked:
        async with agent.session(result.session_id) as session:
            await session.approve(result.pending[0].id)
        assert (await agent.resume(result.session_id)).output == "done"
    recorded = await read_session(agent.store, "a")
    assert (await replay(agent, recorded))[0].output == "done" and "<style>" in render_page(recorded)
    assert paid == ["a", "b", "c"]
    await agent.store.aclose()


with tempfile.TemporaryDirectory() as temporary:
    asyncio.run(main(temporary))
