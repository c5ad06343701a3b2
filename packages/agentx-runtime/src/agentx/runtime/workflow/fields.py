"""Whether one node or edge makes sense by itself."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agentx.components import Tool, dump_json
from agentx.core import InvalidArgument

from ..agent import Agent
from . import graph as g
from .actions import is_bare, output_type
from .bindings import bindings
from .checks import parameters
from .conditions import flaws
from .problems import Path, Problem, unknown
from .steps import StepFailed
from .walk import seconds_to

Rule = tuple[Callable[[Any], object], str]
TEMPLATES = (
    *("args", "prompt", "instructions", "task", "over", "values", "until"),
    *("value", "message", "details", "question", "choices", "input"),
)
"""The fields of nodes that may hold bindings."""


def _number(least: float, *kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds and least <= value < float("inf")


def _filled(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value)


def _waitable(until: Any) -> bool:
    try:
        return any(bindings(until)) or seconds_to(until, 0) is not None
    except StepFailed:
        return False


_TEXT: Rule = (lambda value: isinstance(value, str) and value.strip(), "text")
_MAPPING: Rule = (lambda value: isinstance(value, Mapping), "a mapping")
_RULES: dict[str, Rule] = {
    **dict.fromkeys(("prompt", "task", "message", "question", "source", "target"), _TEXT),
    **dict.fromkeys(("args", "details", "state"), _MAPPING),
    **dict.fromkeys(("nodes", "branches", "checks"), (_filled, "a mapping with at least one entry")),
    "edges": (lambda value: isinstance(value, list | tuple), "a list"),
    "instructions": (lambda value: isinstance(value, str), "text"),
    "save": (lambda value: value is None or (isinstance(value, str) and value.isidentifier()), "a name"),
    "retries": (_number(0, int), "a whole number, 0 or more"),
    "backoff": (_number(0, int, float), "a number of seconds"),
    "timeout": (lambda value: value is None or _number(1e-9, int, float)(value), "a number of seconds above 0"),
    "concurrency": (_number(1, int), "a whole number, 1 or more"),
    "max": (lambda value: value is None or _number(1, int)(value), "a whole number, 1 or more"),
    "on": (lambda value: value in ("success", "failure", "limit"), "success, failure or limit"),
    "tool": (lambda value: isinstance(value, str) or callable(value) or hasattr(value, "spec"), "a tool or its name"),
    "model": (lambda value: value is None or hasattr(value, "respond"), "a Model"),
    "agent": (lambda value: isinstance(value, Agent), "an Agent"),
    "workflow": (lambda value: isinstance(value, g.Flow) and hasattr(value, "state"), "a Workflow"),
    "over": (lambda value: isinstance(value, list | tuple) or any(bindings(value)), "a list or a binding"),
    "values": (lambda value: isinstance(value, Mapping | list | tuple), "a mapping or a list"),
    "choices": (lambda value: isinstance(value, list | tuple), "a list"),
    "until": (_waitable, "a number of seconds, or a time with an offset such as 2030-01-31T09:00+01:00"),
}


def mistyped(part: object) -> Iterator[tuple[str, str]]:
    """The fields that hold the wrong kind of value, each with what to do."""
    for name in getattr(part, "__dataclass_fields__", ()):
        value = getattr(part, name)
        if name in _RULES and not _RULES[name][0](value):
            yield name, f"It must be {_RULES[name][1]}, not {value!r:.60}."
        elif name in TEMPLATES or name == "state":
            try:
                dump_json(value)
            except (TypeError, ValueError):
                yield name, "It is stored, so it must be JSON. Pass live objects as deps=."


def call_flaws(node: g.Call, tools: Mapping[str, Tool]) -> Iterator[str]:
    try:
        tool = tools.get(node.target) if isinstance(node.target, str) else node.target
        schema = tool.spec.parameters if tool else {}
    except InvalidArgument as error:
        yield str(error)
        return
    if tool is None:
        yield unknown("tool", node.target, tools)
        return
    for name in schema.get("required", ()):
        if name not in node.args:
            yield f"{tool.spec.name} needs the argument {name!r}."
    for name in node.args if schema.get("additionalProperties") is False else ():
        if name not in schema.get("properties", ()):
            yield unknown(f"parameter of {tool.spec.name} named", name, schema.get("properties", ()))


def check_flaws(check: Any) -> Iterator[str]:
    if callable(check):
        try:
            yield from (f"A check can take `value`, not {name!r}." for name in sorted(parameters(check) - {"value"}))
        except InvalidArgument as error:
            yield str(error)
    elif isinstance(check, g.Judge):
        yield from [] if _TEXT[0](check.rubric) else ["A judge needs a rubric."]
    else:
        yield from flaws({"value": "${value}", **check} if isinstance(check, Mapping) and is_bare(check) else check)


def output_flaws(node: g.Generate) -> Iterator[str]:
    try:
        output_type(node.output)
    except (InvalidArgument, TypeError):
        yield "It must be a type that pydantic supports."


def edge_problems(edge: g.Edge, flow: g.Flow, at: Path) -> Iterator[Problem]:
    if not isinstance(edge, g.Edge):
        yield Problem(at, f"It must be an Edge, not {type(edge).__name__}.")
        return
    wrong = dict(mistyped(edge))
    for end in ("source", "target"):
        if end not in wrong and getattr(edge, end) not in flow.nodes:
            wrong[end] = unknown("node", getattr(edge, end), flow.nodes)
    if edge.on == "limit" and edge.max is not None:
        wrong["max"] = "A limit edge has no bound of its own."
    yield from (Problem((*at, name), message) for name, message in wrong.items())
    if edge.when is not None and not callable(edge.when):
        yield from (Problem((*at, "when"), message) for message in flaws(edge.when))
