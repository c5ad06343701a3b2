"""The OpenAPI document, made from the endpoints themselves."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from .endpoint import Endpoint
from .schemas import Error

_REFERENCE = "#/components/schemas/{model}"


def document(endpoints: Sequence[Endpoint], title: str, root: str) -> dict[str, Any]:
    shapes: list[type[BaseModel]] = [Error, *(shape for e in endpoints for shape in (e.takes, e.gives) if shape)]
    _, schemas = models_json_schema([(shape, "validation") for shape in shapes], ref_template=_REFERENCE)
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint)
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": "1"},
        "servers": [{"url": root or "/"}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    text, takes = {"type": "string"}, endpoint.takes
    parameters: list[dict[str, Any]] = [
        *(
            {"name": name, "in": "path", "required": True, "schema": text}
            for name in re.findall(r"{(\w+)}", endpoint.path)
        ),
        *({"name": name, "in": "header", "schema": text} for name in endpoint.headers),
    ]
    content = _json(endpoint.gives) if endpoint.gives else {"text/event-stream": {"schema": text}}
    operation = {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.handler.__doc__,
        "security": [{"token": [endpoint.right]}] if endpoint.right else [],
        "parameters": parameters,
        "responses": {
            "2XX": {"description": f"Success, as a rule {endpoint.status}.", "content": content},
            "default": {"description": "An error.", "content": _json(Error)},
        },
    }
    if takes and endpoint.method == "GET":
        properties = takes.model_json_schema()["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in properties.items()]
    elif takes:
        required = any(each.is_required() for each in takes.model_fields.values())
        operation["requestBody"] = {"required": required, "content": _json(takes)}
    return operation


def _json(shape: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=shape.__name__)}}}
