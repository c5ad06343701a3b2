"""A tool author, with no runtime."""

import asyncio

from agentx.components import Message, ModelRequest, ToolGroup, from_openai, to_openai, tool
from agentx.components.testing import FakeContext, ScriptedModel, call


@tool(access="read")
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def main():
    request = ModelRequest(messages=[Message.user("sum")], tools=[add.spec])
    reply = await ScriptedModel([call("add", a=1, b="2")]).respond(request, print)
    assert from_openai(to_openai([reply.message])) == [reply.message]
    assert (await FakeContext().call(ToolGroup([add]), "add", **reply.message.calls[0].arguments)).text == "3"


asyncio.run(main())
