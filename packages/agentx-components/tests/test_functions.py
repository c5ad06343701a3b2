import contextvars
import datetime
import functools
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from agentx.components import Image, Text, ToolContext, ToolError, output, tool
from agentx.components.testing import FakeContext
from agentx.core import InvalidArgument


class Address(BaseModel):
    city: str


@tool
def ship(
    context: ToolContext[str],
    to: Address,
    count: Annotated[int, Field(ge=1)] = 1,
    speed: Literal["slow", "fast"] = "slow",
):
    """Ship a parcel.

    Args:
        to: Where it goes.
        count: How many.
    """
    return {"city": to.city, "count": count, "by": context.deps}


def test_the_schema_comes_from_hints_and_docstring():
    schema = ship.spec.parameters
    assert (ship.spec.name, ship.spec.description, schema["required"]) == ("ship", "Ship a parcel.", ["to"])
    assert list(schema["properties"]) == ["to", "count", "speed"]
    assert schema["properties"]["count"] == {"default": 1, "description": "How many.", "minimum": 1, "type": "integer"}


async def test_arguments_are_validated_and_the_context_is_supplied():
    result = await ship.call({"to": {"city": "Oslo"}, "count": "2"}, FakeContext(deps="post"))
    assert result.text == '{"city":"Oslo","count":2,"by":"post"}'
    with pytest.raises(ToolError, match=r"to\.city: Field required.*slow"):
        await ship.call({"to": {}}, FakeContext())
    with pytest.raises(ToolError, match="context: Extra inputs"):
        await ship.call({"to": {"city": "x"}, "context": "forged"}, FakeContext())


async def test_any_parameter_name_works():
    @tool
    async def odd(json: str, schema: int, model_config: datetime.date, _hidden: bool = False):
        return [json, schema, model_config.year, _hidden]

    assert (
        await odd.call({"json": "a", "schema": 1, "model_config": "2020-01-02"}, FakeContext())
    ).text == '["a",1,2020,false]'


async def test_methods_bind_to_their_instance_and_share_one_schema():
    class Counter:
        def __init__(self, start):
            self.start = start

        @tool(access="read")
        def add(self, n: int) -> int:
            return self.start + n

    one, two = Counter(1), Counter(2)
    assert [(await each.add.call({"n": 1}, FakeContext())).text for each in (one, two)] == ["2", "3"]
    assert one.add.spec.parameters is two.add.spec.parameters
    assert (list(one.add.spec.parameters["properties"]), one.add.spec.access, one.add(5)) == (["n"], "read", 6)


async def test_what_a_partial_binds_is_hidden_from_the_model():
    def query(sql: str, password: str) -> str:
        return f"{sql} {password}"

    bound = tool(functools.partial(query, password="secret"))
    assert "secret" not in str(bound.spec) and bound.spec.name == "query"
    assert (await bound.call({"sql": "x"}, FakeContext())).text == "x secret"


async def test_a_sync_tool_runs_in_a_thread_with_the_callers_context():
    variable = contextvars.ContextVar("variable")
    variable.set("seen")
    where = tool(lambda: [variable.get(), threading.current_thread() is threading.main_thread()])
    assert (await where.call({}, FakeContext())).text == '["seen",false]'


def test_outputs_keep_media_and_turn_the_rest_into_json():
    picture = Image(b"png")
    assert output(["look", picture]).content == (Text("look"), picture)
    assert [output(value).text for value in (["a"], Address(city="Å"), None, "")] == [
        '["a"]',
        '{"city":"Å"}',
        "Done.",
        "",
    ]


def test_mistakes_in_a_declaration_are_named():
    def takes(lock: threading.Thread): ...

    for make, message in [
        (lambda: tool(access="delete")(takes), "access"),
        (lambda: tool(aproval=True)(takes), "aproval"),
        (lambda: tool(takes).spec, "no JSON Schema"),
        (lambda: tool(lambda *values: 0).spec, "by name"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            make()


async def test_a_sync_tool_that_raises_stop_iteration_fails_and_does_not_hang():
    def first():
        return next(iter([]))

    with pytest.raises(RuntimeError, match="StopIteration"):
        await tool(first).call({}, FakeContext())


def test_a_result_that_is_not_json_does_not_say_that_the_call_failed():
    with pytest.raises(ToolError, match=r"The call ran, but its result \(object\)"):
        output(object())
    assert output([Text("a"), {"b": 1}]).text == 'a\n{"b":1}'
