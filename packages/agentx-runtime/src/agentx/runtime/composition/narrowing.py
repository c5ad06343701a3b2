"""Holding a skill or a file-defined subagent to its list of tools. A list only takes away; it never grants."""

from collections.abc import Sequence
from typing import Any

from agentx.components import Model, RunContext, ToolCall, ToolContext, ToolError, Toolset

from ..agent import Agent
from ..execution.call_context import CallContext
from ..execution.gate import argument_targets
from ..execution.run import Run
from ..hooks import Deny, Hook
from ..permissions import covers, rule_names
from .catalog import catalog

ALWAYS = ("skill", "skill_file", "search_tools", "recall_result")


def refuse_unlisted(context: RunContext, call: ToolCall, rules: Sequence[str], who: str) -> Deny | None:
    assert isinstance(context, Run) and context.toolbox
    tool = context.toolbox.tools[call.name]
    try:
        targets = tool.touches(call.arguments) or argument_targets(call.arguments)
    except ToolError as error:
        return Deny(str(error))
    if call.name in ALWAYS or covers(rules, call.name, targets):
        return None
    return Deny(f"{who} may only use: {', '.join(rules) or 'no tools'}.")


class _Only(Hook):
    def __init__(self, rules: Sequence[str], who: str) -> None:
        self._rules, self._who = rules, who

    def before_tool(self, context: RunContext, call: ToolCall) -> Deny | None:
        return refuse_unlisted(context, call, self._rules, self._who)


def child_of(
    call: ToolContext, name: str, instructions: str, rules: Sequence[str] | None, model: Model | None, *, without: str
) -> Agent[Any, str]:
    """An agent with the caller's model and tools, less the tool named `without` and any that `rules` leave out."""
    assert isinstance(call, CallContext)
    parent = call.run.agent
    tools: Toolset = catalog(
        parent.toolsets, allow=None if rules is None else [*rule_names(rules), *ALWAYS], deny=[without]
    )
    return Agent(
        model or parent.model,
        name=name,
        instructions=instructions,
        tools=[tools],
        hooks=[] if rules is None else [_Only(rules, name)],
        limits=call.run.limits,
        compaction=parent.compaction,
    )
