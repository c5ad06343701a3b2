"""Typed answers."""

import re
from contextlib import suppress
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import from_json

from agentx.components import PartialOutput, dump_json
from agentx.core import InvalidArgument

_FENCE = re.compile(r"```[a-zA-Z]*\s*")


class OutputType:
    """Reads a model's final text as a value of one type."""

    def __init__(self, kind: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(kind)
            self.schema = self._adapter.json_schema()
        except PydanticUserError as error:
            reason = str(error).splitlines()[0].split(". ")[0].rstrip(".")
            raise InvalidArgument(f"output={kind!r} has no JSON Schema: {reason}.") from error

    def parse(self, text: str) -> Any:
        """Raises `ValidationError`."""
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            if error.errors()[0]["type"] != "json_invalid":
                raise
            if self.schema.get("type") == "string":  # a bare word is a fair answer for a Literal or an enum
                return self._adapter.validate_json(dump_json(text.strip()))
            return self._adapter.validate_json(_unfenced(text))

    def partial(self, text: str) -> PartialOutput | None:
        try:
            data = from_json(_unfenced(text), allow_partial="trailing-strings")
        except ValueError:
            return None
        with suppress(ValidationError):
            return PartialOutput(data, self._adapter.validate_python(data))
        return PartialOutput(data)


def _unfenced(text: str) -> str:
    fence = None if text.lstrip().startswith(("{", "[")) else _FENCE.search(text)
    return text[fence.end() :].rsplit("```", 1)[0] if fence else text
