"""A graph of steps that finishes what it starts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agentx.components import Model, Tool, Toolset, dump_json

from ..agent import Agent
from ..execution.run import Outcome
from ..execution.toolbox import by_name, require_price
from ..journal.state import State
from .actions import Executor, execute
from .durable import Durable, DurableResult
from .fields import call_flaws
from .graph import Call, Delegate, Evaluate, Flow, Generate, Judge, Subflow, every_node
from .mermaid import draw
from .problems import InvalidWorkflow, Problem
from .steps import Steps, value_of
from .validation import validate
from .walk import Walk


@dataclass(frozen=True, kw_only=True)
class WorkflowResult(DurableResult):
    """A workflow's outcome."""

    outputs: Mapping[str, Any] = field(repr=False)
    """What each call that succeeded gave, by its place: `draft`, `draft#2`, `pages[3]/each`."""


@dataclass(frozen=True, eq=False)
class Workflow(Durable[WorkflowResult], Flow):
    """Making one validates it, and raises `InvalidWorkflow` with every problem."""

    _: KW_ONLY
    state: Mapping[str, Any] = field(default_factory=dict)
    """The shared state at the start."""
    tools: Sequence[Callable[..., Any] | Tool | Toolset] = ()
    """What `Call` nodes can name."""
    validator: Callable[["Workflow"], Iterable[Problem]] = validate
    executor: Executor = execute

    def __post_init__(self) -> None:
        if problems := list(self.validator(self)):
            raise InvalidWorkflow(problems)
        self._host  # noqa: B018  (so that a mistake shows here)
        for part in self._parts() if self.limits.cost is not None else ():
            require_price(part if isinstance(part, Agent) else Agent(part))

    def mermaid(self) -> str:
        """The graph as a Mermaid flowchart."""
        return draw(self)

    async def _program(self, steps: Steps, input: Any) -> Outcome:
        run, problems = steps.run, []
        tools = by_name([tool for toolset in run.agent.toolsets for tool in await toolset.tools(run)])
        for node in every_node(self):  # only now do toolsets say what they offer
            if isinstance(node, Call) and isinstance(node.target, str):
                problems += [Problem((), message) for message in call_flaws(node, tools)]
        if problems:
            raise InvalidWorkflow(problems)
        output = await Walk(steps, tools, self.executor).workflow(self, input)
        return Outcome("completed", dump_json(output).decode())

    def _result(self, state: State, **fields: Any) -> WorkflowResult:
        good = {place.partition("~")[0]: result for place, result in state.results.items() if not result.is_error}
        return WorkflowResult(**fields, outputs={place: value_of(result) for place, result in good.items()})

    def _settings(self) -> dict[str, Any]:
        inner = [node.workflow for node in every_node(self) if isinstance(node, Subflow)]
        tools = {id(tool): tool for workflow in (self, *inner) for tool in workflow.tools}
        return super()._settings() | {"tools": list(tools.values())}

    def _parts(self) -> list[Model | Agent[Any, Any]]:
        found: list[Model | Agent[Any, Any] | None] = []
        for node in every_node(self):
            if isinstance(node, Evaluate):
                found += [check.model for check in node.checks.values() if isinstance(check, Judge)]
            elif isinstance(node, Generate | Subflow):
                found.append(node.model if isinstance(node, Generate) else node.workflow.model)
            elif isinstance(node, Delegate):
                found.append(node.agent)
        return [part for part in found if part]
