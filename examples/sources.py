"""An agent that reacts to a live chat. A burst of messages causes one run."""

import asyncio
import time

from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent
from agentx.runtime.sources import Driver, Source, SourceMessage


class Chat(Source):
    name = "chat"

    def __init__(self):
        self.lines, self.listeners = [], []

    async def messages(self):
        return [*self.lines, SourceMessage(f"{len(self.lines)} messages so far", kind="live")]

    def subscribe(self, changed):
        self.listeners.append(changed)
        return lambda: self.listeners.remove(changed)

    def say(self, text):
        self.lines.append(SourceMessage(text, time.time()))
        for changed in self.listeners:
            changed()


async def main():
    chat, results = Chat(), asyncio.Queue()
    async with Driver(Agent(ScriptedModel(["Yes, until five."])), [chat], on_result=results.put_nowait):
        chat.say("Hello")
        chat.say("Are you open?")
        for message in (await results.get()).messages:
            print(f"{message.role}: {message.text}")


asyncio.run(main())
