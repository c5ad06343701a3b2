"""A flow as data: written by hand, or saved from an agent's session."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from pydantic import Field, ValidationError, model_validator

from agentx.components import Message, describe_errors
from agentx.core import InvalidArgument

from .files import read_data, write_data
from .steps import Step, Strict

_PLACEHOLDER = re.compile(r"\$(\$?)\{(\w+)\}")


class Expectation(Strict):
    """What must be true at the end. Each is a part of the page's text, its address, or a downloaded file's name."""

    text: str | None = None
    absent: str | None = None
    url: str | None = None
    download: str | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.absent or self.url or self.download):
            raise ValueError("give text, absent, url or download")
        return self


class Flow(Strict):
    """`${name}` in any text stands for one of `values`, which holds the defaults that a run can replace."""

    values: dict[str, str] = Field(default_factory=dict)
    steps: list[Step] = Field(min_length=1, max_length=1000)
    expect: Expectation

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read YAML or JSON."""
        try:
            return cls.model_validate(read_data(Path(path)))
        except ValidationError as error:
            raise InvalidArgument(f"{path} is not a flow: {describe_errors(error)}.") from None

    @classmethod
    def from_messages(
        cls, messages: Iterable[Message], *, expect: Expectation, values: Mapping[str, str] | None = None
    ) -> Self:
        """The browser actions that succeeded in a conversation. Each of `values` becomes a placeholder."""
        results = [result for message in messages for result in message.results if result.name.startswith("browser_")]
        steps = [
            step for r in results if not r.is_error and isinstance(r.data, dict) for step in r.data.get("steps", ())
        ]
        if not steps:
            raise InvalidArgument("That conversation has no successful browser action to save.")
        names = {value: name for name, value in (values or {}).items() if value}
        unused = set(names)
        literal = "".join(rf"|(?<!\w){re.escape(value)}(?!\w)" for value in sorted(names, key=len, reverse=True))

        def abstract(found: re.Match[str]) -> str:
            unused.discard(found[0])
            return f"${{{names[found[0]]}}}" if found[0] in names else f"${found[0]}"

        pattern = re.compile(rf"\$\{{\w+\}}{literal}")
        data = _mapped({"steps": steps, "expect": expect.model_dump()}, lambda key, text: pattern.sub(abstract, text))
        if unused:
            raise InvalidArgument(f"The value {min(unused)!r} is in none of the steps. Give it as it was typed.")
        return cls(values=dict(values or {}), **data)

    def save(self, path: str | Path) -> None:
        """Write JSON if the name ends in .json, and otherwise YAML."""
        write_data(Path(path), self.model_dump(exclude_none=True))

    def filled(self, given: Mapping[str, str]) -> Self:
        """The flow with its placeholders replaced. A value is never read for placeholders itself."""
        used = {found[2] for found in _PLACEHOLDER.finditer(self.model_dump_json(exclude={"values"})) if not found[1]}
        if unknown := given.keys() - used:
            raise InvalidArgument(
                f"The flow uses no value {min(unknown)!r}. It uses: {', '.join(sorted(used)) or 'none'}."
            )
        values = self.values | dict(given)

        def fill(key: str, text: str) -> str:
            def one(found: re.Match[str]) -> str:
                if found[1]:
                    return found[0][1:]
                if (value := values.get(found[2])) is None:
                    raise InvalidArgument(f"The flow needs the value {found[2]!r}. Give it one.")
                return quote(value, safe="") if key == "url" and "?" in text[: found.start()] else value

            return _PLACEHOLDER.sub(one, text)

        return type(self)(**_mapped(self.model_dump(exclude={"values"}), fill))


def _mapped(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Change every text, except for the words that say what a step does."""
    if isinstance(value, dict):
        return {name: _mapped(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change, key) for item in value]
    return change(key, value) if isinstance(value, str) and key not in ("action", "role", "secret") else value
