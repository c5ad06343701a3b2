import itertools

import scenarios as c
from agno.agent import Agent
from agno.models.openai import OpenAIChat

ids = itertools.count()


class Driver:
    async def setup(self):
        self.extra = {}
        self.model = OpenAIChat(id=c.MODEL, base_url=c.URL, api_key=c.KEY)
        if c.DURABLE:
            from agno.db.sqlite import SqliteDb

            self.extra = {"db": SqliteDb(db_file=c.DB), "checkpoint": "tool-batch"}

    def wrap(self, f):
        return f

    def build(self, tools):
        return Agent(model=self.model, instructions=c.SYSTEM, tools=tools, telemetry=False, **self.extra)

    async def run(self, agent, prompt):
        return (await agent.arun(prompt, session_id=str(next(ids)))).content

    async def stream(self, agent, prompt, emit):
        async for e in agent.arun(prompt, stream=True, session_id=str(next(ids))):
            if e.event == "RunContent" and e.content:
                emit(e.content)


c.main(Driver())
