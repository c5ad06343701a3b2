import itertools

import scenarios as c
from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

set_tracing_disabled(True)
ids = itertools.count()


class Driver:
    async def setup(self):
        self.model = OpenAIChatCompletionsModel(c.MODEL, AsyncOpenAI(base_url=c.URL, api_key=c.KEY))

    wrap = staticmethod(function_tool)

    def build(self, tools):
        return Agent(name="bench", instructions=c.SYSTEM, model=self.model, tools=tools)

    async def run(self, agent, prompt):
        session = None
        if c.DURABLE:
            from agents import SQLiteSession

            session = SQLiteSession(str(next(ids)), c.DB)
        result = await Runner.run(agent, prompt, max_turns=250, session=session)
        if session:
            session.close()
        return result.final_output

    async def stream(self, agent, prompt, emit):
        async for e in Runner.run_streamed(agent, prompt, max_turns=250).stream_events():
            if e.type == "raw_response_event" and e.data.type == "response.output_text.delta":
                emit(e.data.delta)


c.main(Driver())
