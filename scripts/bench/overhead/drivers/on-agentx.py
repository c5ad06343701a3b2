import scenarios as c

from agentx.components import tool
from agentx.providers import model
from agentx.runtime import Agent, Limits, SQLiteStore


class Driver:
    async def setup(self):
        # The wide window keeps compaction out: peers send the whole history too.
        self.model = model(f"openai-chat:{c.MODEL}", base_url=c.URL, api_key=c.KEY, context_window=10_000_000)
        self.extra = {"store": SQLiteStore(c.DB)} if c.DURABLE else {}

    wrap = staticmethod(tool)

    def build(self, tools):
        return Agent(self.model, instructions=c.SYSTEM, tools=tools, limits=Limits(steps=250), **self.extra)

    async def run(self, agent, prompt):
        return (await agent.run(prompt)).output

    async def stream(self, agent, prompt, emit):
        async with agent.session() as session:
            async for delta in (await session.send(prompt)).text_stream():
                emit(delta)


c.main(Driver())
