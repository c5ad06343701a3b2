"""Every package in one agent, on every protocol: the types that cross between them are the same objects."""

import asyncio
import importlib
import pkgutil
import sys
import tempfile

import agentx.components
import agentx.core
from agentx.browser import browser
from agentx.components.testing import call
from agentx.document import documents
from agentx.providers.testing import Failure, StrictServer
from agentx.runtime import Agent
from agentx.tools import files

for package in ("runtime", "providers", "tools", "browser", "document", "scenes", "cli"):
    root = importlib.import_module(f"agentx.{package}")
    for found in pkgutil.walk_packages(root.__path__, f"{root.__name__}."):
        if not found.name.endswith(("__main__", "plugin", "testing", "conformance")):
            importlib.import_module(found.name)
for base in (agentx.core, agentx.components):
    for module in [module for name, module in sys.modules.items() if name.startswith("agentx.")]:
        for name in {"AgentXError", "Message", "ToolError", "ToolOutput", "ToolSpec", "Usage"} & set(base.__all__):
            value = vars(module).get(name)
            assert value is None or value is getattr(base, name) or not value.__module__.startswith("agentx."), (
                module,
                name,
            )


async def main(folder, provider):
    with StrictServer([call("glob", pattern="*"), "nothing here", Failure(401)]) as server:
        chat = server.model(f"{provider}:test")
        async with Agent(chat, tools=[files(folder), documents(folder), browser()]) as agent:
            result = await agent.run("Look around")
            assert result.output == "nothing here" and type(result.messages[1]) is agentx.components.Message
            [error] = await asyncio.gather(agent.client().run(agentx.core.RunRequest("Again")), return_exceptions=True)
            assert type(error) is agentx.components.AuthenticationFailed


with tempfile.TemporaryDirectory() as temporary:
    for name in ("openai-chat", "openai", "anthropic", "google"):
        asyncio.run(main(temporary, name))
