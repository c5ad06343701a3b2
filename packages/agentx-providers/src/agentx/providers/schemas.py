"""JSON Schemas in the forms that services take. Arguments and answers are still validated against the original."""

from typing import Any

from agentx.components import dump_json

Schema = dict[str, Any]
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_NOT_AT_ROOT = {*_COMBINATORS, "$ref", "$schema", "not", "enum", "const", "if", "then", "else"}
_STRICT_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf"}
_NOTES = {"title", "description", "$defs"}
_DEEPEST, _MOST_NODES = 8, 500


def ask_for(schema: Schema, instructions: str) -> str:
    """Instructions that also ask for an answer of this shape."""
    request = f"Your final answer must be only JSON, with no other text, matching this JSON Schema:\n{_text(schema)}"
    return f"{instructions}\n\n{request}" if instructions else request


def as_object(schema: Schema) -> Schema:
    """A tool's parameters with one object at the root, which accepts all that the original did."""
    root = {key: value for key, value in schema.items() if key not in _NOT_AT_ROOT}
    if not any(key in schema for key in ("$ref", *_COMBINATORS)):
        return root | {"type": "object", "properties": schema.get("properties") or {}}
    choices, required = _fields(schema, schema, _DEEPEST)
    properties = {name: options[0] if len(options) == 1 else {"anyOf": options} for name, options in choices.items()}
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        needs = [sorted(_fields(form, schema, _DEEPEST)[1]) for form in forms]
        root["description"] = f"{root.get('description', '')} Give one of these sets of fields: {_text(needs)}".strip()
    root.pop("additionalProperties", None)
    return root | {"type": "object", "properties": properties, "required": sorted(required)}


def _fields(node: Any, root: Schema, depth: int) -> tuple[dict[str, list[Any]], set[str]]:
    """Each property's possible schemas, and the properties that every form requires."""
    if not isinstance(node, dict) or not depth:
        return {}, set()
    choices = {name: [value] for name, value in (node.get("properties") or {}).items()}
    required = set(node.get("required") or ())
    every = [*node.get("allOf", ()), *([_resolve(node["$ref"], root)] if "$ref" in node else [])]
    all_of = [_fields(part, root, depth - 1) for part in every]
    any_of = [_fields(part, root, depth - 1) for part in (*node.get("anyOf", ()), *node.get("oneOf", ()))]
    for found, _ in all_of + any_of:
        for name, options in found.items():
            known = choices.setdefault(name, [])
            known += [option for option in options if option not in known]
    required.update(*(needed for _, needed in all_of))
    return choices, required | (set.intersection(*(needed for _, needed in any_of)) if any_of else set())


class _Lossy(Exception):
    pass


def strict(schema: Schema, *, close: bool = False) -> Schema | None:
    """The schema for constrained decoding, or None if that would lose a default, a constraint or an open object.

    With `close`, an object that is silent on other properties may forbid them, since nobody would read them.
    """
    budget = iter(range(_MOST_NODES))

    def convert(node: Any, depth: int) -> Schema:
        if not isinstance(node, dict) or depth > _DEEPEST or next(budget, None) is None:
            raise _Lossy
        if "$ref" in node:  # inlined, because a reference may have no description beside it
            beside = {key: value for key, value in node.items() if key != "$ref"}
            return convert((_resolve(node["$ref"], schema) or {}) | beside, depth + 1)
        if node.keys() - _STRICT_KEYWORDS - _NOTES or not node.keys() & {"type", "anyOf"}:
            raise _Lossy
        result = {key: value for key, value in node.items() if key != "$defs"}
        kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
        if "object" in kinds:
            properties = node.get("properties") or {}
            if node.get("additionalProperties", not (close and properties)) is not False:
                raise _Lossy
            if set(node.get("required", ())) != set(properties):
                raise _Lossy
            converted = {name: convert(value, depth + 1) for name, value in properties.items()}
            result |= {"properties": converted, "required": list(properties), "additionalProperties": False}
        if "array" in kinds:
            result["items"] = convert(node.get("items"), depth + 1)
        if "anyOf" in node:
            result["anyOf"] = [convert(option, depth + 1) for option in node["anyOf"]]
        return result

    try:
        result = convert(schema, 0)
    except _Lossy:
        return None
    return result if result.get("type") == "object" and "anyOf" not in result else None


def _resolve(reference: str, root: Schema) -> Schema | None:
    node: Any = root if reference.startswith("#") else None
    for step in reference.split("/")[1:]:
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else None


def _text(value: Any) -> str:
    return dump_json(value).decode()
