"""A tool's answer ends the run, with no second model call, when the host's check passes."""

from agentx.components import output, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent

ANSWERS = {"hours": "We are open from nine to five."}


@tool(access="read", direct=lambda result: result.data["found"])
def faq(topic: str):
    """Look a topic up in the FAQ."""
    return output(ANSWERS.get(topic, "Nothing on that."), data={"found": topic in ANSWERS})


result = Agent(ScriptedModel([call("faq", topic="hours")]), tools=[faq]).run_sync("When are you open?")
print(f"{result.output} ({result.steps} step)")
