"""Rules allow one call and refuse another, a hook watches, and an approver decides the rest."""

from agentx.components import tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Deny, Hook, Permissions


@tool(access="execute", touches=lambda arguments: [arguments["target"]])
def deploy(target: str) -> str:
    """Deploy the site."""
    return f"Deployed to {target}."


class Audit(Hook):
    def before_tool(self, context, call):
        print("asked for", call.name, call.arguments)


agent = Agent(
    ScriptedModel(
        [[call("deploy", target=target) for target in ("staging", "canary", "production")], "Staging is up."]
    ),
    tools=[deploy],
    permissions=Permissions(allow=["deploy(staging)"], deny=["deploy(production)"]),
    approver=lambda pending: Deny("Not on a Friday."),
    hooks=[Audit()],
)
for result in agent.run_sync("Deploy everywhere").tool_results:
    print(result.text)
