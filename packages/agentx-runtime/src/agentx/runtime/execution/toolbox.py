"""The instructions and tools in force, and the journaling of any change to them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from agentx.components import Tool, ToolSpec
from agentx.core import InvalidArgument

from ..hooks import resolved
from ..journal.entries import Configured
from .handoffs import handoff_tools
from .recall import recall_tool
from .run import Run

if TYPE_CHECKING:
    from ..agent import Agent


class Toolbox(NamedTuple):
    agent: "Agent[Any, Any]"
    instructions: str
    tools: dict[str, Tool]
    visible: tuple[ToolSpec, ...]
    made_from: object


def by_name(tools: Iterable[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for tool in tools:
        if tool.spec.name in named:
            raise InvalidArgument(f"Two tools are named {tool.spec.name!r}. Rename one, or leave it out.")
        named[tool.spec.name] = tool
    return named


def require_price(agent: "Agent[Any, Any]") -> None:
    if not agent.model.priced:
        raise InvalidArgument(
            f"A cost limit needs a price for {agent.model.name}. Give the model one, or limit tokens."
        )


async def prepare(run: Run) -> Toolbox:
    """Ask the toolsets what they offer now. Instructions are made once a stretch, so requests keep their prefix."""
    agent, context, policies, old = run.agent, run.journal.state.context, run.policies(), run.toolbox
    groups: list[Sequence[Tool]] = [tuple(await toolset.tools(run)) for toolset in agent.toolsets]
    if run.scope.agent.handoffs:
        groups.append(handoff_tools(run.scope.agent, agent))
    if context.elided:
        groups.append((recall_tool(),))
    made_from = (agent, groups, policies)
    if old and old.made_from == made_from:
        return old
    if any(each.limits.cost is not None for each in run.lineage()):
        require_price(agent)
    tools = by_name(tool for group in groups for tool in group)
    specs = (tool.spec for tool in tools.values())
    visible = tuple(spec for spec in specs if spec.listed and not any(policy.hides(spec) for policy in policies))
    instructions = old.instructions if old and old.agent is agent else await _instructions(run, agent)
    run.toolbox = Toolbox(agent, instructions, tools, visible, made_from)
    output = run.scope.agent.output_type
    now = Configured(
        model=agent.model.name,
        instructions=instructions,
        tools=tuple({"name": s.name, "description": s.description, "parameters": s.parameters} for s in visible),
        output_schema=output.schema if output else None,
    )
    if context.config is None or vars(context.config) | {"at": now.at} != vars(now):
        run.journal.stage(now)
    return run.toolbox


async def _instructions(run: Run, agent: "Agent[Any, Any]") -> str:
    own = agent.instructions if isinstance(agent.instructions, str) else await resolved(agent.instructions(run))
    return "\n\n".join(filter(None, [own, *[await toolset.instructions(run) for toolset in agent.toolsets]]))
