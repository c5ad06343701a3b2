"""Tools that pass the conversation to another agent."""

from functools import cache
from typing import TYPE_CHECKING, Any

from agentx.components import Tool, ToolContext, tool

from .run import HANDOFF

if TYPE_CHECKING:
    from ..agent import Agent


def handoff_tools(root: "Agent[Any, Any]", current: "Agent[Any, Any]") -> tuple[Tool, ...]:
    """The current agent's own targets, and the way back."""
    targets = [*current.handoffs, *([] if current is root else [root])]
    return tuple(_transfer(target.name, target.description) for target in targets)


@cache
def _transfer(name: str, description: str) -> Tool:
    about = f"Hand the conversation to {name}. {description}".strip()

    @tool(name=f"transfer_to_{name}", description=about, access="read", source=HANDOFF)
    async def transfer(context: ToolContext) -> str:
        context.state["agent"] = name
        return f"You are now {name}. Continue the conversation."

    return transfer
