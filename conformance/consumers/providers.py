"""A model over real HTTP, with no runtime: concurrent requests, a typed error and a cancellation."""

import asyncio
import sys

from agentx.components import AuthenticationFailed, Message, ModelRequest
from agentx.core import AgentXError
from agentx.providers import model
from agentx.providers.testing import Failure, StrictServer, Turn


def ask(chat):
    return chat.respond(ModelRequest(messages=[Message.user("hi")]), lambda event: None)


async def main(server):
    chat = model("openai-chat:test", base_url=server.url)
    assert [reply.message.text for reply in await asyncio.gather(ask(chat), ask(chat))] == ["hello"] * 2
    [refused] = await asyncio.gather(ask(chat), return_exceptions=True)
    assert isinstance(refused, AuthenticationFailed) and not refused.retryable
    [cut] = await asyncio.gather(asyncio.wait_for(ask(chat), 0.3), return_exceptions=True)
    assert isinstance(cut, TimeoutError)


with StrictServer(["hello", "hello", Failure(401), Turn(text="slow " * 20, delay=0.2)]) as running:
    if "--without-extras" in sys.argv:
        try:
            model("openai-chat:test", base_url=running.url)
        except AgentXError as error:
            print(error)
    else:
        asyncio.run(main(running))
