"""Your own engine behind the core contract, and your own model inside an agent. The host's code is the same."""

import asyncio

from agentx.components import Message, Model, Reply, TextDelta
from agentx.core import AdapterResult, Client, RunRequest
from agentx.runtime import Agent


class Reverser:
    async def run(self, request):
        return AdapterResult(status="success", reply=request.input[::-1])

    async def shutdown(self):
        pass

    def classify_error(self, error):
        return None


class Shouter(Model):
    async def respond(self, request, emit):
        text = request.messages[-1].text.upper()
        emit(TextDelta(text))
        return Reply(Message.assistant(text))


async def main():
    for client in (Client(Reverser()), Agent(Shouter()).client()):
        async with client:
            result = await client.run(RunRequest(input="stressed"), timeout=10)
            print(result.status, result.reply)


asyncio.run(main())
