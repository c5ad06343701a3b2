"""A server's schemas and content, in the forms that every provider takes."""

import base64
from collections.abc import Iterable, Mapping
from typing import Any

from agentx.components import Content, File, Image, Text

from ..formats import image_type
from ..output import MAX_CHARS, noted

MAX_ATTACHMENTS = 20
MAX_BYTES = 10 * 2**20
_COMBINATORS = ("allOf", "anyOf", "oneOf")


def as_object(schema: Mapping[str, Any]) -> dict[str, Any]:
    """One object schema that admits all that `schema` does. The server still checks a call against the original."""
    properties, required = _fields(schema, schema, 0)
    kept = {key: value for key, value in schema.items() if key not in (*_COMBINATORS, "$ref", "required")}
    return kept | {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _fields(schema: Any, root: Mapping[str, Any], depth: int) -> tuple[dict[str, Any], list[str]]:
    if not isinstance(schema, Mapping) or depth > 4:
        return {}, []
    options = {name: [shape] for name, shape in (schema.get("properties") or {}).items()}
    required = list(schema.get("required") or ())
    referred: Any = root if str(schema.get("$ref")).startswith("#/") else None
    for key in str(schema.get("$ref")).split("/")[1:]:
        referred = referred.get(key) if isinstance(referred, Mapping) else None
    for branches in (
        [referred],
        *([each] for each in schema.get("allOf", ())),
        schema.get("anyOf"),
        schema.get("oneOf"),
    ):
        found = [_fields(branch, root, depth + 1) for branch in branches or ()]
        for properties, needed in found:
            required += [name for name in needed if all(name in others for _, others in found)]
            for name, shape in properties.items():
                if shape not in options.setdefault(name, []):
                    options[name].append(shape)
    merged = {name: shapes[0] if len(shapes) == 1 else {"anyOf": shapes} for name, shapes in options.items()}
    return merged, list(dict.fromkeys(required))


def to_parts(blocks: Iterable[Mapping[str, Any]], advice: str, start: int = 0) -> tuple[Content, ...]:
    """Content blocks or resource contents as one text, from character `start`, and the attachments."""
    texts: list[str] = []
    attachments: list[Content] = []
    for given in blocks:
        block = given.get("resource", given)
        encoded, kind = block.get("data") or block.get("blob"), block.get("mimeType") or "unknown"
        if "text" in block:
            texts.append(block["text"])
        elif not encoded:
            texts.append(f"[Resource {block.get('name', '')}: {block.get('uri')}]")
        elif len(data := base64.b64decode(encoded)) > MAX_BYTES or len(attachments) == MAX_ATTACHMENTS:
            texts.append(f"[Left out, as too large or one too many: {kind}, {len(data)} bytes.]")
        elif image := image_type(data):
            attachments.append(Image(data, image))
        elif kind == "application/pdf":
            attachments.append(File(data, kind, "resource.pdf"))
        elif kind.startswith("text/") or kind.endswith(("json", "xml")):
            texts.append(data.decode(errors="replace"))
        else:
            texts.append(f"[Cannot be shown: {kind}, {len(data)} bytes.]")
    text, end = "\n".join(texts), start + MAX_CHARS
    shown = noted(text[start:end], f"Cut at {end} of {len(text)} characters. {advice}" if len(text) > end else "")
    return (Text(shown), *attachments) if shown else tuple(attachments) or (Text("[No content.]"),)
