"""A pydantic model's fields as command-line arguments."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

from agentx.core import InvalidArgument

if TYPE_CHECKING:
    from pydantic import BaseModel


def parse_input(parser: argparse.ArgumentParser, kind: "type[BaseModel]", words: list[str], file: Path | None) -> Any:
    """Required fields are arguments, in order, and the others are options. A JSON `file` stands in for them all."""
    kinds = {name: get_origin(field.annotation) or field.annotation for name, field in kind.model_fields.items()}
    for name, field in kind.model_fields.items() if file is None else ():
        many, about = kinds[name] in (list, tuple, set, dict), (field.description or "").replace("%", "%%")
        details: dict[str, Any] = {"help": about, "metavar": "NAME=TEXT" if kinds[name] is dict else name.upper()}
        if field.is_required():
            parser.add_argument(f"field_{name}", nargs="+" if many else None, **details)
        else:
            if kinds[name] is bool:
                details = {"help": about, "action": argparse.BooleanOptionalAction}
            details |= {"action": "append"} if many else {}
            parser.add_argument(f"--{name.replace('_', '-')}", dest=f"field_{name}", **details)
    parsed = vars(parser.parse_intermixed_args(words))
    if file is None:
        given = {name: parsed[f"field_{name}"] for name in kinds if parsed[f"field_{name}"] is not None}
        return {name: pairs(value, "=") if kinds[name] is dict else value for name, value in given.items()}
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidArgument(f"Could not read {file}: {getattr(error, 'strerror', None) or error}.") from error


def pairs(items: list[str], separator: str) -> dict[str, str]:
    if wrong := [item for item in items if separator not in item]:
        raise InvalidArgument(f"Expected NAME{separator}..., not {wrong[0]!r}.")
    return {name: value for name, _, value in (item.partition(separator) for item in items)}
