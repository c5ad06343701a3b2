import scenarios as c
from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

LIMITS = UsageLimits(request_limit=250)


class Driver:
    async def setup(self):
        self.model = OpenAIChatModel(c.MODEL, provider=OpenAIProvider(base_url=c.URL, api_key=c.KEY))

    wrap = staticmethod(Tool)

    def build(self, tools):
        return Agent(self.model, name="bench", instructions=c.SYSTEM, tools=tools)

    async def run(self, agent, prompt):
        return (await agent.run(prompt, usage_limits=LIMITS)).output

    async def stream(self, agent, prompt, emit):
        async with agent.run_stream(prompt, usage_limits=LIMITS) as result:
            async for delta in result.stream_text(delta=True, debounce_by=None):
                emit(delta)


class Durable(Driver):
    def wrap(self, f):  # a function tool is only recorded when it is a DBOS step
        return Tool(DBOS.step()(f))

    async def setup(self):
        await super().setup()
        DBOS(
            config={
                "name": "bench",
                "system_database_url": f"sqlite:///{c.DB}",
                "enable_otlp": False,
                "log_level": "ERROR",
            }
        )

    def build(self, tools):
        agent = Agent(self.model, name="bench", instructions=c.SYSTEM, tools=tools, capabilities=[DBOSDurability()])

        @DBOS.workflow()
        async def workflow(prompt: str) -> str:
            return (await agent.run(prompt, usage_limits=LIMITS)).output

        DBOS.launch()
        return workflow

    async def run(self, workflow, prompt):
        return await workflow(prompt)


if c.DURABLE:
    from dbos import DBOS
    from pydantic_ai.durable_exec.dbos import DBOSDurability

    try:
        c.main(Durable())
    finally:
        DBOS.destroy()
else:
    c.main(Driver())
