"""Everything that can be known to be wrong with a workflow before it runs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from agentx.components import Tool, ToolGroup

from ..limits import Limits
from . import graph as g
from .availability import Paths, Sight, saved_keys
from .bindings import bindings
from .fields import TEMPLATES, call_flaws, check_flaws, edge_problems, mistyped, output_flaws
from .problems import Path, Problem, unknown

if TYPE_CHECKING:
    from .workflow import Workflow

RESERVED = ("input", "state", "item", "index", "error", "value")
_NAME = re.compile(r"[\w-]{1,64}")


def validate(workflow: "Workflow") -> list[Problem]:
    """The default validator."""
    state = workflow.state if isinstance(workflow.state, Mapping) else {}
    sight = Sight({}, lambda name: False).adding("input", "state", *(f"state.{key}" for key in state))
    return list(_Validation(workflow).flow(workflow, (), sight))


class _Validation:
    def __init__(self, workflow: "Workflow") -> None:
        self._has_model = workflow.model is not None
        offered: Sequence[Any] = workflow.tools
        given = [t for item in offered for t in (item.members if _fixed(item) else [item])]
        self._tools: dict[str, Tool] = {
            t.spec.name: t for t in (g.as_tool(t) for t in given if not hasattr(t, "tools"))
        }
        self._open = any(hasattr(item, "tools") for item in given)
        """A toolset may yet offer other names."""

    def flow(self, flow: g.Flow, at: Path, outer: Sight) -> Iterator[Problem]:
        wrong = dict(mistyped(flow))
        yield from (Problem((*at, name), message) for name, message in wrong.items())
        if wrong.keys() & {"nodes", "edges"}:
            return
        edges: dict[int, g.Edge] = {}
        for number, edge in enumerate(flow.links):
            problems = list(edge_problems(edge, flow, (*at, "edges", number)))
            yield from problems
            if isinstance(edge, g.Edge) and not any(p.path[-1] in ("source", "target", "on") for p in problems):
                edges[number] = edge
        paths = Paths(flow, list(edges.values()), outer)
        if 0 in edges and edges[0].source != flow.start and any(edge.target == flow.start for edge in edges.values()):
            yield Problem((*at, "edges", 0), "It is unclear where this starts. List that node first, and its edge too.")
        yield from _shadowed(edges, at)
        yield from _unbounded(edges, at)
        for name, node in flow.nodes.items():
            here = (*at, "nodes", name)
            yield from _misnamed(name, here)
            if name not in paths.before:
                yield Problem(here, f"No edge leads here from {flow.start}, so it would never run.")
            yield from self._node(node, here, paths.sight(paths.before.get(name, -1)))
        for number, edge in edges.items():
            yield from _unbound(edge.when, (*at, "edges", number, "when"), paths.sight(paths.along(edge)))
        yield from _unbound(flow.output, (*at, "output"), paths.sight(paths.at_end()))

    def _node(self, node: g.Node, at: Path, sight: Sight) -> Iterator[Problem]:
        if type(node) in (g.Node, g.Fallible) or not isinstance(node, g.Node):
            yield Problem(at, f"It must be a node, such as Call(function), not {type(node).__name__}.")
            return
        wrong = dict(mistyped(node))
        yield from (Problem((*at, name), message) for name, message in wrong.items())
        for name in TEMPLATES:
            lenient = replace(sight, sure=lambda name: True) if isinstance(node, g.Collect) else sight
            yield from _unbound(getattr(node, name, None), (*at, name), lenient)
        if wrong.keys() & {"tool", "args", "checks", "branches", "workflow"}:
            return
        if isinstance(node, g.Call) and not (
            self._open and isinstance(node.tool, str) and node.tool not in self._tools
        ):
            yield from (Problem(at, message) for message in call_flaws(node, self._tools))
        elif isinstance(node, g.Generate):
            yield from (Problem((*at, "output"), message) for message in output_flaws(node))
            yield from self._needs_model(node, at)
        elif isinstance(node, g.Approval) and "details" not in wrong and {"message", "by"} & node.details.keys():
            yield Problem((*at, "details"), "The keys `message` and `by` are taken. Use others.")
        elif isinstance(node, g.Evaluate):
            for name, check in node.checks.items():
                here = (*at, "checks", name)
                yield from (Problem(here, message) for message in check_flaws(check))
                yield from _unbound(getattr(check, "rubric", check), here, sight.adding("value"))
                yield from self._needs_model(check, here)
        elif isinstance(node, g.Subflow):
            inner = node.workflow
            if inner.permissions or inner.hooks or inner.approver or inner.limits != Limits(steps=None):
                yield Problem(
                    at, "A subflow runs under the outer permissions, hooks, approver and limits. Move its own."
                )
        elif isinstance(node, g.Parallel | g.Map):
            yield from self._branches(node, at, sight)

    def _branches(self, node: g.Parallel | g.Map, at: Path, sight: Sight) -> Iterator[Problem]:
        taken: set[str] = set()
        for name, body in g.bodies(node).items():
            is_map = isinstance(node, g.Map)
            given = node.each if isinstance(node, g.Map) else node.branches[name]
            here, inner = ((*at, "each"), sight.adding("item", "index")) if is_map else ((*at, "branches", name), sight)
            yield from _misnamed(name, here)
            if hasattr(given, "state"):
                yield Problem(here, "Put a whole workflow in a Subflow.")
                continue
            yield from self.flow(body, here, inner) if given is body else self._node(body.nodes[name], here, inner)
            saves = saved_keys(body)
            for key in sorted(saves if is_map else saves & taken):
                yield Problem(here, f"Several branches would save {key}. Use this node's output instead.")
            taken |= saves

    def _needs_model(self, user: object, at: Path) -> Iterator[Problem]:
        if isinstance(user, g.Generate | g.Judge) and user.model is None and not self._has_model:
            yield Problem(at, "It has no model. Give it one, or give the workflow one.")


def _fixed(item: Any) -> Any:
    return isinstance(item, ToolGroup) and type(item).tools is ToolGroup.tools


def _misnamed(name: object, at: Path) -> Iterator[Problem]:
    if not (isinstance(name, str) and _NAME.fullmatch(name)) or name in RESERVED:
        yield Problem(at, f"A name is up to 64 letters, digits, _ and -, and not one of {', '.join(RESERVED)}.")


def _shadowed(edges: Mapping[int, g.Edge], at: Path) -> Iterator[Problem]:
    settled, bounded = set(), {edge.source for edge in edges.values() if edge.max is not None}
    for number, edge in edges.items():
        if (edge.source, edge.on) in settled:
            advice = "Put conditions first; for both at once use a parallel node, and after a loop use on: limit."
            yield Problem((*at, "edges", number), f"An earlier edge from {edge.source} always fits. {advice}")
        elif edge.on == "limit" and edge.source not in bounded:
            yield Problem((*at, "edges", number), f"No edge from {edge.source} has a max, so this is never followed.")
        if edge.when is None:
            settled.add((edge.source, edge.on))


def _unbounded(edges: Mapping[int, g.Edge], at: Path) -> Iterator[Problem]:
    free = {(edge.source, edge.target): number for number, edge in edges.items() if edge.max is None}
    while True:
        order: TopologicalSorter[str] = TopologicalSorter()
        for source, target in free:
            order.add(target, source)
        try:
            return order.prepare()
        except CycleError as error:
            loop = error.args[1]
        number = free.pop((loop[-2], loop[-1]))
        yield Problem((*at, "edges", number), f"The loop {' -> '.join(loop)} has no bound. Give an edge in it a max.")


def _unbound(template: Any, at: Path, sight: Sight) -> Iterator[Problem]:
    for path, well_formed in dict(bindings(template)).items():
        keys = path.removesuffix("?").split(".")
        name = ".".join(keys[:2]) if keys[0] == "state" else keys[0]
        if not well_formed:
            yield Problem(at, f"${{{path}}} is not a binding. Write ${{node.field.0}}, or $${{ for the text itself.")
        elif name not in sight.known:
            yield Problem(at, unknown("value to bind named", name, sight.known))
        elif not (path.endswith("?") or sight.sure(name)):
            yield Problem(at, f"{name} is not set on every path to here. Write ${{{path}?}} or use a collect node.")
