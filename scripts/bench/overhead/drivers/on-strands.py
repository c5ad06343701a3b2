"""A strands Agent holds one conversation, so each run after the first builds a new one (tools reused).
The client is injected (the default opens one per request) and the sliding window is off."""

import scenarios as c
from openai import AsyncOpenAI
from strands import Agent, tool
from strands.models.openai import OpenAIModel


class Driver:
    async def setup(self):
        client = AsyncOpenAI(base_url=c.URL, api_key=c.KEY)
        self.model = OpenAIModel(client=client, model_id=c.MODEL, stream="stream" in c.SCENARIO)

    wrap = staticmethod(tool)

    def new(self, tools):
        return Agent(
            model=self.model, system_prompt=c.SYSTEM, tools=tools, callback_handler=None, context_manager=False
        )

    def build(self, tools):
        return [tools, self.new(tools)]

    def take(self, built):
        return built.pop() if len(built) > 1 else self.new(built[0])

    async def run(self, built, prompt):
        return str(await self.take(built).invoke_async(prompt))

    async def stream(self, built, prompt, emit):
        async for e in self.take(built).stream_async(prompt):
            if e.get("data"):
                emit(e["data"])


c.main(Driver())
