"""Workflows from files. A file only names what the host offers, and nothing in it is evaluated."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields, replace
from functools import cache
from pathlib import Path as FilePath
from typing import Any, Literal

from pydantic import ConfigDict, Field, create_model

from agentx.components import Model, Tool, Toolset
from agentx.core import AgentXError

from ..agent import Agent
from . import graph as g
from .problems import InvalidWorkflow, Path, Problem, unknown
from .source import Source
from .validation import validate
from .workflow import Workflow

_KINDS: dict[str, Any] = {
    kind.__name__.lower(): kind
    for kind in (*g.Fallible.__subclasses__(), g.Collect, g.Wait)
    if kind.__module__ == g.__name__
}
_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "list": list[Any], "object": dict[str, Any]}
_FLOW = ("nodes", "edges", "output")
_EDGE = {"from": "source", "to": "target", "on": "on", "when": "when", "max": "max"}


def load(
    path: str | os.PathLike[str],
    *,
    tools: Sequence[Callable[..., Any] | Tool | Toolset] = (),
    agents: Sequence[Agent[Any, Any]] = (),
    workflows: Sequence[Workflow] = (),
    models: Callable[[str], Model] | None = None,
    **settings: Any,
) -> Workflow:
    """Read `.json` as JSON, and any other file as YAML. `models` resolves model names; `settings` go to `Workflow`."""
    source = Source(FilePath(path))
    reader = _Reader(tools, agents, workflows, models, settings.pop("validator", validate), not source.is_json)
    data = {"name": FilePath(path).stem, **source.data} if isinstance(source.data, dict) else source.data
    workflow = reader.workflow(data, (), settings)
    if workflow is None or reader.problems:
        raise InvalidWorkflow(source.located(reader.problems))
    return workflow


class _Reader:
    """Builds what it can around each mistake, so that the validator still sees the rest."""

    def __init__(
        self,
        tools: Sequence[Any],
        agents: Sequence[Agent[Any, Any]],
        workflows: Sequence[Workflow],
        models: Callable[[str], Model] | None,
        validator: Callable[[Workflow], Iterable[Problem]],
        ordered: bool,
    ) -> None:
        self._ordered = ordered
        self._tools, self._models, self._validator = tools, models and cache(models), validator
        self._agents = {agent.name: agent for agent in agents}
        self._workflows = {workflow.name: workflow for workflow in workflows}
        self._default_model: Any = None
        self._spelt: dict[Path, str] = {}
        """The file's own key for a field, where they differ."""
        self.problems: list[Problem] = []

    def workflow(self, data: Any, at: Path, settings: Mapping[str, Any]) -> Workflow | None:
        if (given := self._mapping(data, at, ("name", "model", "state", *_FLOW))) is None:
            return None
        if not isinstance(given.get("name", ""), str):
            self._report((*at, "name"), "It must be text.")
        if "model" in given:
            given["model"] = self._model(given["model"], (*at, "model"))
        model = settings.get("model", given.get("model"))
        if not at:
            self._default_model = model
        options = given | self._flow(given, at) | {"model": model or self._default_model} | dict(settings)
        try:
            return Workflow(**options, tools=self._tools, validator=self._validator)
        except InvalidWorkflow as invalid:
            reported = {problem.path for problem in self.problems}
            found = (replace(problem, path=self._as_spelt((*at, *problem.path))) for problem in invalid.problems)
            self.problems += [problem for problem in found if problem.path not in reported]
        return None

    def _flow(self, given: dict[str, Any], at: Path) -> dict[str, Any]:
        nodes, edges = given.get("nodes"), given.get("edges") or []
        if isinstance(nodes, dict):
            if len(nodes) > 1 and not (edges or self._ordered):
                self._report((*at, "nodes"), "The keys of a JSON object have no order, so these nodes need edges.")
            nodes = {name: self._node(node, (*at, "nodes", name)) for name, node in nodes.items()}
        if isinstance(edges, list):
            edges = [self._edge(edge, (*at, "edges", number)) for number, edge in enumerate(edges)]
        return {"nodes": nodes, "edges": edges, "output": given.get("output")}

    def _edge(self, data: Any, at: Path) -> g.Edge | None:
        if (given := self._mapping(data, at, _EDGE)) is None:
            return None
        self._spelt |= {(*at, "source"): "from", (*at, "target"): "to"}
        if given.get("when", {}) is None:
            self._report((*at, "when"), "It is empty. Give a condition, or leave it out.")
        given = {"from": None, "to": None, **given}
        return g.Edge(**{_EDGE[key]: value for key, value in given.items()})

    def _body(self, data: Any, at: Path) -> Any:
        if isinstance(data, dict) and "nodes" in data:
            return g.Flow(**self._flow(self._mapping(data, at, _FLOW) or {}, at))
        return self._node(data, at)

    def _node(self, data: Any, at: Path) -> Any:
        kinds = [key for key in data if key in _KINDS] if isinstance(data, dict) else []
        if len(kinds) != 1:
            return self._report(at, f"A node is a mapping with exactly one of: {', '.join(_KINDS)}.")
        kind = kinds[0]
        main, *others = sorted(fields(_KINDS[kind]), key=lambda field: field.kw_only is True)
        given = self._mapping(data, at, [kind, *(field.name for field in others)]) or {}
        for field in others:
            if field.name not in given and field.default is MISSING and field.default_factory is MISSING:
                return self._report(at, f"A {kind} node needs `{field.name}`.")
        self._spelt[(*at, main.name)] = kind
        read = {main.name if key == kind else key: self._field(key, value, (*at, key)) for key, value in given.items()}
        return _KINDS[kind](**read)

    def _field(self, key: str, value: Any, at: Path) -> Any:
        if key == "model":
            return self._model(value, at)
        if key == "each":
            return self._body(value, at)
        if key == "output":
            return self._shape(value, at)
        if key == "delegate":
            return self._agents.get(str(value)) or self._report(at, unknown("agent", value, self._agents))
        if key == "subflow" and isinstance(value, str):
            return self._workflows.get(value) or self._report(at, unknown("workflow", value, self._workflows))
        if key == "subflow":
            return self.workflow(value, at, {}) or self._report(at, "This subflow is invalid.")
        if key in ("parallel", "checks") and isinstance(value, dict):
            read = self._body if key == "parallel" else self._check
            return {name: read(item, (*at, name)) for name, item in value.items()}
        return value

    def _check(self, data: Any, at: Path) -> Any:
        if isinstance(data, str):
            named = {g.as_tool(item).spec.name: item for item in self._tools if callable(item)}
            return named.get(data) or self._report(at, unknown("check function", data, named))
        if isinstance(data, dict) and "judge" in data:
            self._mapping(data, at, ("judge", "model"))
            return g.Judge(data["judge"], self._model(data["model"], (*at, "model")) if "model" in data else None)
        return data

    def _model(self, name: Any, at: Path) -> Any:
        """On a mistake, the name stands in, so that no node is also said to lack a model."""
        try:
            if self._models and isinstance(name, str):
                return self._models(name)
            self._report(at, "It must be a model's name." if self._models else "Pass load() a resolver as models=.")
        except (AgentXError, LookupError) as error:
            self._report(at, f"The model {name!r} could not be made: {error}")
        return str(name)

    def _shape(self, data: Any, at: Path) -> Any:
        """A list is a choice of words, a mapping is an object, and a word names a type."""
        if isinstance(data, dict) and data:
            shapes: dict[str, Any] = {
                f"field_{number}": (self._shape(item, (*at, name)) or Any, Field(alias=name))
                for number, (name, item) in enumerate(data.items())
            }
            return create_model("Output", __config__=ConfigDict(extra="forbid", serialize_by_alias=True), **shapes)
        if isinstance(data, list) and data and all(isinstance(item, str | int) for item in data):
            return Literal[tuple(data)]
        return _TYPES.get(str(data)) or self._report(at, unknown("type", data, _TYPES))

    def _mapping(self, data: Any, at: Path, keys: Iterable[str]) -> dict[str, Any] | None:
        keys = list(keys)
        if not isinstance(data, dict):
            self._report(at, f"It must be a mapping, with keys from: {', '.join(keys)}.")
            return None
        for key in data:
            if key not in keys:
                self._report((*at, key), unknown("key", key, keys))
        return {key: value for key, value in data.items() if key in keys}

    def _as_spelt(self, path: Path) -> Path:
        spelt: Path = ()
        for key in path:
            spelt = (*spelt, self._spelt.get((*spelt, key), key))
        return spelt

    def _report(self, at: Path, message: str) -> Any:
        self.problems.append(Problem(at, message))
