"""Which values are set on every path to a place in a graph."""

from collections import ChainMap, deque
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

from . import graph as g
from .fields import edge_problems


@dataclass(frozen=True)
class Sight:
    """What a place in the graph can bind to: `known` on some path to it, `sure` on all."""

    known: MutableMapping[str, Any]
    sure: Callable[[str], bool]

    def adding(self, *names: str) -> "Sight":
        return Sight(ChainMap(dict.fromkeys(names), self.known), lambda name: name in names or self.sure(name))


class Paths:
    """Which names are set on every path to each node, as bit sets."""

    def __init__(self, flow: g.Flow, edges: list[g.Edge], outer: Sight) -> None:
        self._flow, self._outer = flow, outer
        self._bits = {name: 1 << number for number, name in enumerate({*flow.nodes, *saved_keys(flow), "error"})}
        self._known: ChainMap[str, Any] = ChainMap(self._bits, outer.known)
        self._exits: dict[str, list[g.Edge]] = {name: [] for name in flow.nodes}
        for edge in edges:
            self._exits[edge.source].append(edge)
        self.before = {flow.start: 0}
        changed = deque(self.before)
        while changed:
            for edge in self._exits[changed.popleft()]:
                bits = self.before.get(edge.target, -1) & self.along(edge)
                if bits != self.before.get(edge.target):
                    self.before[edge.target] = bits
                    changed.append(edge.target)

    def along(self, edge: g.Edge) -> int:
        if edge.on != "limit":
            return self._after(edge.source, failed=edge.on == "failure")
        bits = -1
        for bounded in self._exits[edge.source]:
            bits &= self.along(bounded) if bounded.max and bounded.on != "limit" else -1
        return bits

    def at_end(self) -> int:
        bits = -1
        for name in self.before:
            if not any(edge.on == "success" and edge.when is None for edge in self._exits[name]):
                bits &= self._after(name, failed=False)
        return bits

    def sight(self, bits: int) -> Sight:
        def sure(name: str) -> bool:
            return bool(bits & self._bits.get(name, 0)) or self._outer.sure(name)

        return Sight(self._known, sure)

    def _after(self, name: str, *, failed: bool) -> int:
        bits = self.before.get(name, -1)
        if failed:
            return bits & ~self._bits[name] | self._bits["error"]
        for each in (name, *_sure_saves(self._flow.nodes[name])):
            bits |= self._bits[each]
        return bits


def _sound(flow: g.Flow) -> bool:
    return isinstance(flow.nodes, Mapping) and bool(flow.nodes)


def _merged(node: g.Node) -> list[g.Flow]:
    """The flows inside a node whose saves reach the state outside it."""
    branches = isinstance(node, g.Parallel) and isinstance(node.branches, Mapping)
    return [body for body in g.bodies(node).values() if _sound(body)] if branches else []


def _own_save(node: g.Node) -> set[str]:
    return {f"state.{node.save}"} if getattr(node, "save", None) else set()


def saved_keys(flow: g.Flow) -> set[str]:
    nodes = flow.nodes.values() if _sound(flow) else ()
    return {key for node in nodes for key in _own_save(node).union(*map(saved_keys, _merged(node)))}


def _sure_saves(node: g.Node) -> set[str]:
    found = _own_save(node)
    for body in _merged(node):
        if saves := saved_keys(body):
            edges = [edge for edge in body.links if not any(edge_problems(edge, body, ()))]
            paths = Paths(body, edges, Sight({}, lambda name: False))
            found |= set(filter(paths.sight(paths.at_end()).sure, saves))
    return found
