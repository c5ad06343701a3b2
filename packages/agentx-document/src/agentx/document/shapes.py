"""A pydantic model as a tree of the values to look for."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, PydanticUserError

from agentx.core import InvalidArgument

Kind = Literal["string", "integer", "number", "decimal", "boolean", "date"]
MAX_DEPTH = 8


@dataclass(frozen=True, slots=True)
class Leaf:
    kind: Kind
    title: str
    description: str
    choices: tuple[Any, ...]
    needs_null: bool
    """It may be None, but has no default."""


Shape = Leaf | dict[str, "Shape"] | list["Shape"]
"""A list holds the shape of its items."""


def shape_of(model: type[BaseModel]) -> dict[str, Shape]:
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise InvalidArgument(f"Expected a pydantic model class, not {model!r}.")
    try:
        root = model.model_json_schema()
    except PydanticUserError as error:
        raise InvalidArgument(f"{model.__name__} has no JSON Schema. Use types that pydantic supports.") from error

    def walk(schema: dict[str, Any], path: tuple[str, ...], required: bool) -> Shape:
        options = [inner | outer for outer in schema.get("anyOf", [schema]) for inner in outer.get("anyOf", [{}])]
        types = [option.get("type") for option in options]
        chosen: dict[str, Any] = next((option for option in options if option.get("type") != "null"), {})
        schema = root.get("$defs", {}).get(chosen.get("$ref", "").rpartition("/")[2], chosen) | schema
        kind = schema.get("type", "string")
        if len(path) > MAX_DEPTH or (kind in ("object", "array") and not schema.keys() & {"properties", "items"}):
            raise InvalidArgument(
                f"Cannot extract {'.'.join(path)}. Use plain values, lists and models, not recursive."
            )
        if kind == "object":
            needed = schema.get("required", ())
            return {name: walk(item, (*path, name), name in needed) for name, item in schema["properties"].items()}
        if kind == "array":
            return [walk(schema["items"], (*path, "0"), True)]
        if schema.get("format") == "date" or types[:2] == ["number", "string"]:
            kind = schema.get("format", "decimal")
        choices = tuple(schema.get("enum") or ([schema["const"]] if "const" in schema else ()))
        return Leaf(kind, schema.get("title", ""), schema.get("description", ""), choices, required and "null" in types)

    if not isinstance(shape := walk(root, (), True), dict):
        raise InvalidArgument(f"{model.__name__} needs named fields.")
    return shape
