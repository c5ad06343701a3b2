"""The host's checks on a piece of work, and what they find."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agentx.components import ToolContext, ToolError, tool

MAX_DETAIL = 4000


@dataclass(frozen=True)
class Evidence:
    """What one check found. A check returns this or a bool, or fails an `assert`."""

    passed: bool
    detail: str = ""


def parameters(function: Callable[..., Any]) -> set[str]:
    return set(tool(function).spec.parameters.get("properties", ()))


async def offer(function: Callable[..., Any], offered: Mapping[str, Any], context: ToolContext) -> Any:
    """Call a function with those of the offered arguments that it names."""
    wanted = parameters(function)
    return await tool(function).invoke({name: value for name, value in offered.items() if name in wanted}, context)


async def examine(check: Callable[..., Any], offered: Mapping[str, Any], context: ToolContext) -> Evidence:
    try:
        found = await offer(check, offered, context)
    except AssertionError as error:
        found = Evidence(False, str(error))
    found = Evidence(found) if isinstance(found, bool) else found
    # Nothing passes for being truthy: "FAILED" and an exit code of 1 both are.
    if not (isinstance(found, Evidence) and isinstance(found.passed, bool)):
        raise ToolError("A check must return True, False, or Evidence with one of them.")
    detail, half = str(found.detail), MAX_DETAIL // 2
    return Evidence(found.passed, detail if len(detail) <= MAX_DETAIL else f"{detail[:half]}\n[...]\n{detail[-half:]}")
