"""A function's hints and docstring as a JSON Schema and a validator."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NamedTuple
from weakref import WeakKeyDictionary

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from agentx.core import InvalidArgument

from .encoding import dump_json
from .errors import ToolError
from .hints import is_context, resolve


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and cost tokens in every request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe_errors(error: ValidationError) -> str:
    """A validation failure in words that a model can act on."""
    problems = error.errors(include_url=False, include_input=False)[:10]
    return "; ".join(f"{'.'.join(map(str, p['loc'])) or 'value'}: {p['msg']}" for p in problems)


class Signature(NamedTuple):
    description: str
    schema: dict[str, Any]
    validator: type[BaseModel]
    names: dict[str, str]
    context_parameter: str | None

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        try:
            # Read as JSON, so that strict types accept what a model is able to write.
            values = self.validator.model_validate_json(dump_json(arguments)).__dict__
        except ValidationError as error:
            schema = dump_json(self.schema).decode()
            raise ToolError(f"Invalid arguments: {describe_errors(error)}. They must match {schema}") from None
        return {name: values[field] for field, name in self.names.items()}


_cache: WeakKeyDictionary[Callable[..., Any], Signature] = WeakKeyDictionary()


def signature_of(function: Callable[..., Any]) -> Signature:
    key = getattr(function, "__func__", function)  # every instance of a class shares its methods' schemas
    with suppress(KeyError, TypeError):
        return _cache[key]
    try:
        signature = _read(function)
    except (NameError, PydanticUserError) as error:
        reason = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        raise InvalidArgument(f"The type hints of {function!r} give no JSON Schema: {reason}.") from error
    with suppress(TypeError):
        _cache[key] = signature
    return signature


def _read(function: Callable[..., Any]) -> Signature:
    source = function.func if isinstance(function, partial) else function
    bound = function.keywords if isinstance(function, partial) else {}
    doc = docstring_parser.parse(inspect.getdoc(source) or "")
    described = {parameter.arg_name: parameter.description for parameter in doc.params}
    fields: dict[str, Any] = {}
    names: dict[str, str] = {}
    context_parameter = None
    for name, parameter in inspect.signature(function).parameters.items():
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        if is_context(hint) or (name not in bound and is_context(hint := resolve(hint, source))):
            context_parameter = name
        elif parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidArgument(f"A tool's parameters are passed by name, so {function!r} cannot take {parameter}.")
        elif name not in bound:
            # Numbered fields with aliases, since pydantic reserves names such as `json` and `schema`.
            field = f"field_{len(fields)}"
            about = Field(alias=name, description=described[name]) if described.get(name) else Field(alias=name)
            fields[field] = (Annotated[hint, about], ... if parameter.default is parameter.empty else parameter.default)
            names[field] = name
    validator = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
    schema = validator.model_json_schema(schema_generator=_Untitled)
    del schema["title"]
    return Signature((doc.description or "").strip(), schema, validator, names, context_parameter)
