"""The parts of a workflow. Wherever a value is expected, `${...}` binds to the input, state or an earlier output."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from agentx.components import Model, Tool, tool

from ..agent import Agent
from .bindings import Values
from .conditions import Condition

if TYPE_CHECKING:
    from .workflow import Workflow


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    """What every node takes."""

    save: str | None = None
    """A key of the shared state, to which its output is also written."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fallible(Node):
    """What every node but `Wait` and `Collect` takes."""

    retries: int = 0
    backoff: float = 1
    """Seconds before the first retry. It doubles with each further one."""
    timeout: float | None = None
    """Seconds for each try."""


@dataclass(frozen=True, eq=False)
class Call(Fallible):
    """Call a function, a tool, or one of the workflow's `tools` by name. Gives what it returns."""

    tool: "Callable[..., Any] | Tool | str"
    args: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def target(self) -> Tool | str:
        return self.tool if isinstance(self.tool, str) else as_tool(self.tool)


@dataclass(frozen=True, eq=False)
class Generate(Fallible):
    """One model call. Gives its text, or a value of the type `output`."""

    prompt: str
    _: KW_ONLY
    model: Model | None = None
    instructions: str = ""
    output: Any = None


@dataclass(frozen=True, eq=False)
class Delegate(Fallible):
    """Run an agent on a task, in a child session. Gives its answer."""

    agent: Agent[Any, Any]
    task: str


@dataclass(frozen=True, eq=False)
class Parallel(Fallible):
    """Run named branches together. Gives their outputs by name."""

    branches: Mapping[str, "Node | Flow"]
    _: KW_ONLY
    concurrency: int = 8


@dataclass(frozen=True, eq=False)
class Map(Fallible):
    """Run `each` for every `${item}` and `${index}` of a list. Gives the outputs in that order."""

    over: Any
    each: "Node | Flow"
    _: KW_ONLY
    concurrency: int = 8


@dataclass(frozen=True, eq=False)
class Collect(Node):
    """Gather values into a mapping or a list, leaving out those of nodes that did not run."""

    values: Mapping[str, Any] | Sequence[Any]


@dataclass(frozen=True, eq=False)
class Wait(Node):
    """Wait for a number of seconds, or until an ISO 8601 time with an offset."""

    until: float | str


@dataclass(frozen=True, eq=False)
class Judge:
    """A check for `Evaluate` in which a model says whether the value meets a rubric."""

    rubric: str
    model: Model | None = None


@dataclass(frozen=True, eq=False)
class Evaluate(Fallible):
    """Put a value to named checks: conditions, judges, or functions of `value`. Gives the value if all pass."""

    value: Any
    checks: Mapping[str, Condition | Judge | Callable[..., Any]]


@dataclass(frozen=True, eq=False)
class Approval(Fallible):
    """Ask a person, and fail if they deny it. Gives `details` as they were approved, and `by`."""

    message: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Ask(Fallible):
    """Put a question to a person. Gives their answer, which is one of `choices` if there are any."""

    question: str
    choices: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Subflow(Fallible):
    """Run another workflow with its own input and state, in this one's session. Gives its output."""

    workflow: "Workflow"
    input: Any = None


@dataclass(frozen=True)
class Edge:
    """After `source`, the first of its edges that fits is followed. If none does, the flow ends."""

    source: str
    target: str
    _: KW_ONLY
    on: Literal["success", "failure", "limit"] = "success"
    """A "limit" edge is followed in place of one that has used up its `max`."""
    when: Condition | Callable[[Values], bool] | None = None
    max: int | None = None
    """How often it may be followed. Every loop needs such an edge."""


@dataclass(frozen=True, eq=False)
class Flow:
    """Nodes by name. Without `edges` they run in order."""

    nodes: Mapping[str, Node]
    edges: Sequence[Edge] = ()
    output: Any = None
    """By default, the output of the last node that ran."""

    @cached_property
    def links(self) -> Sequence[Edge]:
        return self.edges or [Edge(*pair) for pair in pairwise(self.nodes)]

    @cached_property
    def start(self) -> str:
        """Where the first edge begins, if none leads there. Otherwise the first node."""
        edges = [edge for edge in self.links if isinstance(edge, Edge)]
        if edges and edges[0].source in list(self.nodes) and all(edge.target != edges[0].source for edge in edges):
            return edges[0].source
        return next(iter(self.nodes))

    @cached_property
    def exits(self) -> Mapping[str, Sequence[Edge]]:
        found: dict[str, list[Edge]] = defaultdict(list)
        for edge in self.links:
            found[edge.source].append(edge)
        return dict(found)


def as_tool(given: Any) -> Tool:
    found: Tool = given if hasattr(given, "spec") else tool(given)
    return found


def bodies(node: Node) -> dict[str, Flow]:
    """The flows directly inside a node."""
    if isinstance(node, Subflow):
        return {"": node.workflow}
    inner = node.branches if isinstance(node, Parallel) else {"each": node.each} if isinstance(node, Map) else {}
    return {name: body if isinstance(body, Flow) else Flow({name: body}) for name, body in inner.items()}


def every_node(flow: Flow) -> Iterator[Node]:
    for node in flow.nodes.values():
        yield node
        for body in bodies(node).values():
            yield from every_node(body)
