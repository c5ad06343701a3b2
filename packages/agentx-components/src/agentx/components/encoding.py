"""JSON and text that every wire and store accepts."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json


def clean(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot carry."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def dump_json(value: Any) -> bytes:
    """Compact UTF-8 JSON for plain data, dataclasses and pydantic models."""
    try:
        return to_json(value, bytes_mode="base64", inf_nan_mode="null")
    except PydanticSerializationError:  # a lone surrogate; anything else fails below as a TypeError
        return clean(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def jsonable(value: Any) -> Any:
    """A copy of `value` as it would come back from a store."""
    return None if value is None else from_json(dump_json(value))
