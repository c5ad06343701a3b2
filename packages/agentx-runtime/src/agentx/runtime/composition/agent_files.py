"""Subagents defined in Markdown files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from agentx.components import Model, Tool, ToolContext, ToolGroup, ToolOutput, tool

from ..tasks import close_all
from .definitions import Definition, load
from .narrowing import child_of
from .subagents import delegate


class AgentFiles(ToolGroup):
    """One tool for each file that loaded. `problems` has a line for each that did not."""

    def __init__(self, folders: Sequence[str | Path], resolver: Callable[[str], Model] | None) -> None:
        self._resolver = resolver
        self._models: list[Model] = []
        loaded, self.problems = load(folders, ["*.md"], self._tool)
        super().__init__(list(loaded.values()))

    async def aclose(self) -> None:
        await close_all(self._models)

    def _tool(self, found: Definition) -> Tool:
        rules, fork = found.rules("tools"), found.choice("context", "clean", "fork") == "fork"
        background = found.choice("background", "false", "true") == "true"
        model = None
        if (named := str(found.fields.get("model") or "inherit")) != "inherit":
            if self._resolver is None:
                raise ValueError("it names a model, so pass resolver=agentx.providers.model")
            self._models.append(model := self._resolver(named))

        @tool(name=found.name, description=found.description, access="read", background=background)
        async def run(call: ToolContext, task: str) -> ToolOutput:
            return await delegate(
                call, child_of(call, found.name, found.body, rules, model, without=found.name), task, fork=fork
            )

        return run


def subagents_from(*folders: str | Path, resolver: Callable[[str], Model] | None = None) -> AgentFiles:
    """A subagent for each Markdown file. It has its caller's model and tools, unless the file says otherwise."""
    return AgentFiles(folders, resolver)
