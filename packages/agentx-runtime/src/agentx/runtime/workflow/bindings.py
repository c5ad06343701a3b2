"""`${node.field}` in a workflow's definition. Only the definition is read this way, never the data that fills it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentx.components import dump_json

from .steps import StepFailed

Values = Mapping[str, Any]
_BINDING = re.compile(r"\$\$\{|\$\{([^{}]*)(\}?)")
_PATH = re.compile(r"[\w-]+(\.[^.?\[\]|()]+)*\??")


class Unbound(StepFailed):
    """A binding has no value."""

    def __init__(self, path: str, key: str, *, ran: bool) -> None:
        super().__init__(f"${{{path}}} has no value: there is no {key!r}. End it with ? if it is optional.")
        self.ran = ran


def bind(template: Any, values: Values) -> Any:
    """A string that is one binding gives the value itself. Inside other text, it is written out."""
    if isinstance(template, str):
        if (whole := _BINDING.fullmatch(template)) and whole[1]:
            return _look_up(whole[1].strip(), values)
        return _BINDING.sub(lambda m: "${" if m[1] is None else as_text(_look_up(m[1].strip(), values)), template)
    if isinstance(template, Mapping):
        return {key: bind(item, values) for key, item in template.items()}
    return [bind(item, values) for item in template] if isinstance(template, list | tuple) else template


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else dump_json(value).decode()


def bindings(template: Any) -> Iterator[tuple[str, bool]]:
    """Every path in a template, and whether it is well formed."""
    if isinstance(template, str):
        found = (match for match in _BINDING.finditer(template) if match[1] is not None)
        yield from ((m[1].strip(), bool(m[2] and _PATH.fullmatch(m[1].strip()))) for m in found)
    elif isinstance(template, Mapping | list | tuple):
        for item in template.values() if isinstance(template, Mapping) else template:
            yield from bindings(item)


def _look_up(path: str, values: Values) -> Any:
    value: Any = values
    for key in path.removesuffix("?").split("."):
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif path.endswith("?"):
            return None
        else:
            raise Unbound(path, key, ran=value is not values and value is not values["state"])
    return value
