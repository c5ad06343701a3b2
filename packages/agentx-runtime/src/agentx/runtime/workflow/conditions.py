"""Conditions as data: `{"value": "${order.total}", "gt": 100}`, combined with `all`, `any` and `not`."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .bindings import Values, bind
from .steps import StepFailed

Condition = Mapping[str, Any]
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "equals": operator.eq,
    "not_equals": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, other: value in other,
    "contains": operator.contains,
    "empty": lambda value, expected: (value in (None, "", [], {})) == expected,
}


def holds(condition: Condition, values: Values) -> bool:
    if "not" in condition:
        return not holds(condition["not"], values)
    for name, combine in (("all", all), ("any", any)):
        if name in condition:
            return combine(holds(part, values) for part in condition[name])
    value = bind(condition["value"], values)
    return all(_test(name, value, bind(other, values)) for name, other in condition.items() if name != "value")


def flaws(condition: Any) -> Iterator[str]:
    """What keeps this from being a condition."""
    keys = set(condition) if isinstance(condition, Mapping) else set()
    if keys == {"not"}:
        yield from flaws(condition["not"])
    elif keys in ({"all"}, {"any"}) and isinstance(parts := condition[keys.pop()], list | tuple) and parts:
        for part in parts:
            yield from flaws(part)
    elif "value" not in keys or len(keys) < 2:
        yield 'A condition is data, such as {value: "${order.total}", gt: 100}, or one of all, any and not.'
    else:
        for name in sorted(keys - {"value", *_TESTS}, key=str):
            yield f"There is no test {name!r}. Choose from {', '.join(_TESTS)}."
        if not isinstance(condition.get("empty", True), bool):
            yield "The test `empty` takes true or false."
        if isinstance(condition["value"], str) and "${" not in condition["value"]:
            yield f'The value {condition["value"]!r} never changes. Write a binding: "${{{condition["value"]}}}".'


def _test(name: str, value: Any, other: Any) -> bool:
    try:
        # True == "yes" would be false for ever, and quietly.
        if name.endswith("equals") and {type(value), type(other)} in ({bool, str}, {int, str}, {float, str}):
            raise TypeError
        return bool(_TESTS[name](value, other))
    except TypeError:
        kinds = f"{type(value).__name__} with {type(other).__name__}"
        raise StepFailed(f"The test `{name}` cannot compare {kinds}. Give both sides one type.") from None
