import itertools

import scenarios as c
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

ids = itertools.count()


class Driver:
    saver = None

    async def setup(self):
        self.model = ChatOpenAI(model=c.MODEL, base_url=c.URL, api_key=c.KEY, use_responses_api=False)
        if c.DURABLE:
            import aiosqlite
            from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

            self.saver = AsyncSqliteSaver(await aiosqlite.connect(c.DB))

    def wrap(self, f):
        return tool(f, parse_docstring=True)

    def build(self, tools):
        return create_agent(self.model, tools, system_prompt=c.SYSTEM, checkpointer=self.saver)

    async def run(self, agent, prompt):
        config, extra = {"recursion_limit": 500}, {}
        if c.DURABLE:
            config["configurable"], extra = {"thread_id": str(next(ids))}, {"durability": "sync"}
        return (await agent.ainvoke({"messages": [("user", prompt)]}, config, **extra))["messages"][-1].content

    async def stream(self, agent, prompt, emit):
        async for m, _ in agent.astream(
            {"messages": [("user", prompt)]}, {"recursion_limit": 500}, stream_mode="messages"
        ):
            if m.type == "AIMessageChunk" and m.content:
                emit(m.content)

    async def close(self):
        if self.saver:
            await self.saver.conn.close()


c.main(Driver())
