"""The part of a request that stays the same from step to step: the model, instructions, tools and settings."""

import zlib
from collections.abc import Mapping
from typing import Any

from agentx.components import ModelRequest, dump_json
from agentx.core import InvalidArgument

from .names import alias
from .protocols.codec import Codec, Json


class Head:
    """Never changed, so the conversations of one agent can share it."""

    def __init__(self, codec: Codec, request: ModelRequest) -> None:
        self._made_for = request.instructions, request.tools, request.output_schema
        self.names = {alias(tool.name): tool.name for tool in request.tools}
        if len(self.names) < len(request.tools):
            raise InvalidArgument("Two tools have the same name. Rename one.")
        fields = _merged(codec.head(request), codec.settings.extra)
        self.turns = [dump_json(item) for item in fields.pop(codec.field, ())]
        """Those that come before the conversation's own."""
        self.keys, self.fields = set(fields), dump_json(fields)[1:-1]
        self.checksum = zlib.crc32(self.fields)

    def fits(self, request: ModelRequest) -> bool:
        return self._made_for == (request.instructions, request.tools, request.output_schema)


def _merged(base: Json, extra: Mapping[str, Any]) -> Json:
    result = dict(base)
    for key, value in extra.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), dict):
            value = _merged(base[key], value)
        elif isinstance(value, list) and isinstance(base.get(key), list):
            value = base[key] + value
        result[key] = value
    return {key: value for key, value in result.items() if value is not None}
