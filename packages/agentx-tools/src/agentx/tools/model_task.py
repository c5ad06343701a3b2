"""`llm_task()`: one model call without tools, whose JSON is checked against a schema."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema, from_json

from agentx.components import (
    Message,
    Model,
    ModelError,
    ModelRequest,
    Tool,
    ToolContext,
    ToolError,
    ToolOutput,
    dump_json,
    output,
    tool,
)

from .output import MAX_CHARS

MAX_SCHEMA_CHARS = 20_000


def llm_task(model: Model | None = None, *, timeout: float = 300) -> Tool:
    """A tool that puts one question to `model` (by default the agent's), with no tools and no history."""

    @tool(name="llm_task", access="read", timeout=timeout)
    async def run(context: ToolContext, prompt: str, schema: dict[str, Any]) -> ToolOutput:
        """Have a model that sees only `prompt` answer in JSON that matches a JSON Schema."""
        if not prompt.strip():
            raise ToolError("The prompt is blank.")
        validator = _validator(schema)
        request = ModelRequest(
            messages=[Message.user(prompt)],
            instructions=f"Answer with nothing but JSON that matches this schema: {dump_json(schema).decode()}",
            output_schema=schema if schema.get("type") == "object" else None,  # providers enforce only objects
        )
        try:
            reply = await context.generate(request, model)
        except ModelError as error:
            raise ToolError(f"The model call failed: {error}") from error
        text = reply.message.text.strip()
        if reply.finish == "length" or len(text) > MAX_CHARS:
            raise ToolError("The answer was too long. Ask for less.")
        value = _checked(re.sub(r"\A```\w*|```\Z", "", text), validator)
        return output(dump_json(value).decode(), data=value)

    return run


def _validator(schema: dict[str, Any]) -> Any:
    import jsonschema  # type: ignore[import-untyped]
    from referencing import Registry

    # A model wrote the schema, and Python's regexes can run for ever. Pydantic's take linear time.
    def pattern(validator: Any, regex: str, value: object, schema: object) -> Iterator[Exception]:
        if isinstance(value, str) and not SchemaValidator(core_schema.str_schema(pattern=regex)).isinstance_python(
            value
        ):
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    schema = {key: value for key, value in schema.items() if key != "$schema"}  # it would switch the validator
    text = dump_json(schema).decode()
    if len(text) > MAX_SCHEMA_CHARS or '"patternProperties":' in text or '"$schema":' in text:
        raise ToolError(f"Give a schema of under {MAX_SCHEMA_CHARS} characters, without patternProperties or $schema.")
    kind = jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": pattern})
    try:
        kind.check_schema(schema)
    except (jsonschema.SchemaError, RecursionError) as error:
        raise ToolError(f"That is not a valid JSON Schema: {getattr(error, 'message', 'too deep')[:500]}") from None
    return kind(schema, registry=Registry())  # an empty registry, or a $ref would be fetched from the network


def _checked(text: str, validator: Any) -> Any:
    from referencing.exceptions import Unresolvable

    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError:
        raise ToolError(f"The answer was not JSON. It began: {text[:300]}") from None
    try:
        problem = next(validator.iter_errors(value), None)
    except (Unresolvable, RecursionError, SchemaError):
        raise ToolError("The schema has a $ref or pattern that cannot be used. Simplify it.") from None
    if problem:
        raise ToolError(f"The answer does not match the schema at {problem.json_path}: {problem.message[:500]}")
    return value
