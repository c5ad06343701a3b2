import dataclasses

import pytest
from pydantic import TypeAdapter

from agentx.components import (
    File,
    Image,
    Message,
    ModelRequest,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    dump_json,
    from_openai,
    parse_call,
    to_openai,
)
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument

CONVERSATION = [
    Message.user(["look", Image(b"\x89\xff"), File(b"%PDF", name="a.pdf")]),
    Message("assistant", (Text("one moment"), ToolCall("a", "add", {"n": 1}), ToolCall("b", "add", {}))),
    Message("tool", (ToolResult("a", "add", (Text("2"),)), ToolResult("b", "add", (Text("0"),)))),
    Message.assistant("done"),
]


def test_messages_are_frozen_and_survive_json():
    messages = [*CONVERSATION, Message("assistant", (Reasoning("", {"signature": "x"}),), origin="somewhere")]
    adapter = TypeAdapter(list[Message])
    assert adapter.validate_json(adapter.dump_json(messages)) == messages
    with pytest.raises(dataclasses.FrozenInstanceError):
        messages[0].role = "assistant"


def test_openai_format_round_trips():
    assert [item["role"] for item in to_openai(CONVERSATION)] == ["user", "assistant", "tool", "tool", "assistant"]
    assert from_openai(to_openai(CONVERSATION)) == CONVERSATION


def test_an_image_result_follows_as_a_user_message():
    tool, user = to_openai([Message("tool", (ToolResult("a", "shot", (Image(b"x"),)),))])
    assert isinstance(tool["content"], str) and user["content"][1]["type"] == "image_url"


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ({"role": "system", "content": "x"}, "instructions"),
        ({"content": "x"}, "no 'role'"),
        (
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.com"}}]},
            "data: URL",
        ),
    ],
)
def test_unreadable_history_names_the_message(item, reason):
    with pytest.raises(InvalidArgument, match=f"Message 0.*{reason}"):
        from_openai([item])


def test_arguments_are_read_as_models_write_them():
    assert [parse_call("", "f", raw) for raw in ("", " ", "null", None, "{}", {})] == [ToolCall("", "f", {})] * 6
    assert [parse_call("", "f", raw).malformed for raw in ('{"a":', "[1]", "[" * 9999)] == ['{"a":', "[1]", "[" * 9999]
    assert parse_call("", "f", '{"a": "\\ud800"}').arguments == {"a": "\ufffd"}


def test_lone_surrogates_are_replaced():
    assert Text("a\ud800\u2028😀").text == "a\ufffd\u2028😀"
    assert dump_json({"k\udc00": ["\ud800"]}).decode() == '{"k\ufffd":["\ufffd"]}'


def test_an_unknown_price_stays_unknown_in_a_sum():
    assert (Usage(cost=1, input_tokens=1) + Usage(cost=2, output_tokens=2)) == Usage(
        cost=3, input_tokens=1, output_tokens=2
    )
    assert (Usage(cost=1) + Usage()).cost is None


async def test_a_scripted_model_gives_one_reply_a_request_and_then_fails():
    model, events = ScriptedModel(["two words", [call("a", name=1), call("b")]]), []
    request = ModelRequest(messages=[Message.user("hi")])
    assert (await model.respond(request, events.append)).message.text == "two words"
    first, second = (await model.respond(request, events.append)).message.calls
    assert ([event.text for event in events], first.arguments) == (["two", " words"], {"name": 1})
    assert first.id != second.id
    with pytest.raises(AgentXError, match="request 3"):
        await model.respond(request, events.append)
    assert model.requests == [request] * 3
