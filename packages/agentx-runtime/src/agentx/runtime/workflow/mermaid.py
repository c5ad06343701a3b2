"""A workflow as a Mermaid flowchart."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from .bindings import as_text
from .graph import Edge, Flow, bodies

_SHAPES = {"evaluate": "{%s}", "approval": "{{%s}}", "ask": "[/%s/]", "wait": "([%s])"}


def draw(flow: Flow) -> str:
    return "\n".join(["flowchart TD", *_lines(flow, count(), "  ")])


def _lines(flow: Flow, numbers: Iterator[int], indent: str) -> Iterator[str]:
    ids = {name: f"n{next(numbers)}" for name in flow.nodes}  # a name such as `end` would be a keyword
    for name, node in flow.nodes.items():
        kind = type(node).__name__.lower()
        label = _quoted(f"{name} ({kind})")
        if inner := bodies(node):
            yield f"{indent}subgraph {ids[name]}[{label}]"
            for body in inner.values():
                yield from _lines(body, numbers, indent + "  ")
            yield f"{indent}end"
        else:
            yield f"{indent}{ids[name]}{_SHAPES.get(kind, '[%s]') % label}"
    for edge in flow.links:
        arrow = "-->" if edge.on == "success" else "-.->"
        yield f"{indent}{ids[edge.source]} {arrow}{_caption(edge)} {ids[edge.target]}"


def _caption(edge: Edge) -> str:
    words = [edge.on != "success" and edge.on, edge.when and _said(edge.when), edge.max and f"max {edge.max}"]
    caption = ", ".join(word for word in words if word)
    return f"|{_quoted(caption)}|" if caption else ""


def _said(condition: Any) -> str:
    if callable(condition):
        return str(getattr(condition, "__name__", "<lambda>")).replace("<lambda>", "a condition")
    if "not" in condition:
        return f"not {_said(condition['not'])}"
    for name, joint in (("all", " and "), ("any", " or ")):
        if name in condition:
            return f"({joint.join(map(_said, condition[name]))})"
    tests = " ".join(f"{name} {as_text(other)}" for name, other in condition.items() if name != "value")
    return re.sub(r"\$\{([^{}]*)\}", r"\1", f"{as_text(condition['value'])} {tests}")


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w .,()-]", lambda match: f"#{ord(match[0])};", text) + '"'
