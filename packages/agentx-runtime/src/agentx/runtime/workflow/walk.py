"""Following a graph. It keeps nothing: a resume starts at the top, and finished steps answer at once."""

from collections import ChainMap, Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from agentx.components import Tool, jsonable

from . import graph as g
from .actions import Executor, plan
from .bindings import Unbound, bind
from .conditions import holds
from .steps import OUT_OF_TIME, Action, StepFailed, Steps

if TYPE_CHECKING:
    from .workflow import Workflow

MAX_BACKOFF = 3600
_ROUTES, _RETRIES = "agentx.routes", "agentx.retries"


@dataclass(frozen=True, slots=True)
class Frame:
    """Where a flow runs: what it can bind to, and by when it must be done."""

    workflow: "Workflow"
    values: ChainMap[str, Any]
    deadline: float | None = None


class Walk:
    def __init__(self, steps: Steps, tools: Mapping[str, Tool], executor: Executor) -> None:
        self._steps, self._tools, self._executor = steps, tools, executor
        self._routes, self._retries = steps.run.state_of(_ROUTES), steps.run.state_of(_RETRIES)

    async def workflow(self, workflow: "Workflow", input: Any, prefix: str = "", deadline: float | None = None) -> Any:
        values = ChainMap({"input": input, "state": jsonable(workflow.state)})
        return await self._flow(workflow, Frame(workflow, values, deadline), prefix)

    async def _flow(self, flow: g.Flow, frame: Frame, prefix: str) -> Any:
        values, name, value = frame.values, flow.start, None
        visits: Counter[str] = Counter()
        followed: Counter[tuple[str, str]] = Counter()
        while name:
            visits[name] += 1
            node, failure = flow.nodes[name], None
            place = f"{prefix}{name}#{visits[name]}" if visits[name] > 1 else prefix + name
            try:
                value = values[name] = await self._retrying(name, node, frame, place)
                if node.save:
                    values["state"] = {**values["state"], node.save: value}
            except StepFailed as error:
                failure, error.where = error, error.where or place
                values.maps[0].pop(name, None)
                values["error"] = {"node": error.where, "message": str(error)}
            if any(callable(edge.when) for edge in flow.exits.get(name, ())):
                await self._steps.run.journal.commit()  # the host's code may never return
            try:
                target = self._route(flow, name, place, failure, values, followed)
            except StepFailed as error:
                error.where = error.where or place
                raise
            followed[name, target] += 1
            name = target
        return value if flow.output is None else bind(flow.output, values)

    def _route(
        self,
        flow: g.Flow,
        name: str,
        place: str,
        failure: StepFailed | None,
        values: ChainMap[str, Any],
        followed: Counter[tuple[str, str]],
    ) -> str:
        """The next node, or "" at the end. A choice is journaled, so that changed code cannot rewrite the past."""
        exits = flow.exits.get(name, ())
        if place in self._routes:
            target: str = self._routes[place]
            if target and target not in flow.nodes:
                raise StepFailed(f"The run went on to {target!r}, which is no longer a node. Put it back to resume.")
            return target
        edge = _first(exits, "failure" if failure else "success", values)
        if edge and edge.max is not None and followed[name, edge.target] >= edge.max:
            spent = StepFailed(f"The loop back to {edge.target} reached its bound, max={edge.max}.")
            edge, failure = _first(exits, "limit", values), failure or spent
        if failure and not edge:
            raise failure
        target = edge.target if edge else ""
        if failure or any(edge.when or edge.max for edge in exits):
            self._routes[place] = target
        return target

    async def _retrying(self, name: str, node: g.Node, frame: Frame, place: str) -> Any:
        steps = self._steps
        while True:
            attempt = steps.id_of(place)
            used = self._retries.get(attempt, 0)
            try:
                if used and isinstance(node, g.Fallible):
                    delay = min(node.backoff * 2 ** min(used - 1, 30), max(node.backoff, MAX_BACKOFF))
                    await self._sleep(steps.moment(f"{attempt} backoff", delay), frame)
                return await self._perform(name, node, frame, place)
            except StepFailed as failure:
                failure.places.append(place)
                if failure.final or used >= getattr(node, "retries", 0):
                    raise
                steps.reopen(failure.places)
                self._retries[steps.id_of(place)] = used + 1

    async def _perform(self, name: str, node: g.Node, frame: Frame, place: str) -> Any:
        steps, values = self._steps, frame.values
        if isinstance(node, g.Call):
            tool = self._tools[node.target] if isinstance(node.target, str) else node.target
            spec = tool.spec if node.timeout is None else replace(tool.spec, timeout=node.timeout)
            action = Action(spec, lambda arguments, call: self._executor(tool, arguments, call), tool)
            return await steps.call(place, action, bind(node.args, values), frame.deadline)
        if isinstance(node, g.Collect):
            return _collect(node.values, values)
        if isinstance(node, g.Wait):
            until = bind(node.until, values)
            return await self._sleep(steps.moment(steps.id_of(place), seconds_to(until, steps.clock.now())), frame)
        if isinstance(node, g.Approval | g.Ask | g.Subflow | g.Parallel | g.Map) and node.timeout is not None:
            deadline = steps.moment(f"{steps.id_of(place)} timeout", node.timeout)
            frame = replace(frame, deadline=deadline if frame.deadline is None else min(deadline, frame.deadline))
        if isinstance(node, g.Subflow):
            return await self.workflow(node.workflow, bind(node.input, values), f"{place}/", frame.deadline)
        if isinstance(node, g.Parallel):
            return await self._parallel(node, frame, place)
        if isinstance(node, g.Map):
            return await self._map(node, frame, place)
        assert isinstance(node, g.Generate | g.Delegate | g.Evaluate | g.Approval | g.Ask)
        return await steps.call(place, *plan(name, node, values, frame.workflow.model), frame.deadline)

    async def _sleep(self, moment: float, frame: Frame) -> None:
        await self._steps.sleep(moment if frame.deadline is None else min(moment, frame.deadline))
        if frame.deadline is not None and moment > frame.deadline:
            raise StepFailed(OUT_OF_TIME)

    async def _parallel(self, node: g.Parallel, frame: Frame, place: str) -> dict[str, Any]:
        before, flows = frame.values["state"], g.bodies(node)
        prefixes = {name: f"{place}/{name}/" if flows[name] is node.branches[name] else f"{place}/" for name in flows}
        branches = [(flows[name], frame.values.new_child(), prefixes[name]) for name in flows]
        outputs = await self._together(branches, frame, node.concurrency)
        for _, values, _ in branches:
            saved = {key: value for key, value in values["state"].items() if before.get(key, self) is not value}
            frame.values["state"] = {**frame.values["state"], **saved}
        return dict(zip(flows, outputs, strict=True))

    async def _map(self, node: g.Map, frame: Frame, place: str) -> list[Any]:
        items, flow = bind(node.over, frame.values), g.bodies(node)["each"]
        if not isinstance(items, list):
            raise StepFailed(f"It maps over a list, not {type(items).__name__}.")
        branches = [
            (flow, frame.values.new_child({"item": item, "index": index}), f"{place}[{index}]/")
            for index, item in enumerate(items)
        ]
        return await self._together(branches, frame, node.concurrency)

    async def _together(
        self, branches: Sequence[tuple[g.Flow, ChainMap[str, Any], str]], frame: Frame, width: int
    ) -> list[Any]:
        """One branch's failure does not cut off the others, which would leave their outcomes unknown."""

        async def branch(number: int) -> Any:
            flow, values, prefix = branches[number]
            try:
                return await self._flow(flow, replace(frame, values=values), prefix)
            except StepFailed as failure:
                return failure

        outputs = await self._steps.timeline.together(len(branches), branch, width)
        if failures := [output for output in outputs if isinstance(output, StepFailed)]:
            first = next((failure for failure in failures if failure.final), failures[0])
            first.places = [place for failure in failures for place in failure.places]
            first.args = (f"{first} ({len(failures) - 1} more failed.)",) if failures[1:] else first.args
            raise first
        return outputs


def seconds_to(until: Any, now: float) -> float:
    with suppress(ValueError):
        if isinstance(until, str) and (moment := datetime.fromisoformat(until)).tzinfo:
            return moment.timestamp() - now
    if type(until) in (int, float) and 0 <= until < float("inf"):
        return float(until)
    raise StepFailed("It waits for a number of seconds, or until a time with an offset: 2030-01-31T09:00+01:00.")


def _first(exits: Sequence[g.Edge], on: str, values: ChainMap[str, Any]) -> g.Edge | None:
    for edge in exits:
        when = edge.when
        if edge.on == on and (when is None or (when(values) if callable(when) else holds(when, values))):
            return edge
    return None


def _collect(templates: Mapping[str, Any] | Sequence[Any], values: ChainMap[str, Any]) -> Any:
    found = {}
    for key, template in templates.items() if isinstance(templates, Mapping) else enumerate(templates):
        try:
            found[key] = bind(template, values)
        except Unbound as error:
            if error.ran:  # the node ran, so this is a misspelt field
                raise
    return found if isinstance(templates, Mapping) else list(found.values())
