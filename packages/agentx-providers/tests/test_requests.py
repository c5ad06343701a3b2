import base64
import io
import json
import re

import PIL.Image
import pytest
from pydantic import BaseModel, Field

from agentx.components import File, Image, Message, Text, ToolCall, ToolResult, ToolSpec, tool
from agentx.components.testing import call
from agentx.core import InvalidArgument
from agentx.providers import Settings, model
from agentx.providers.testing import PROVIDERS
from agentx.runtime import Agent

CHAT, RESPONSES, CLAUDE, GEMINI = PROVIDERS
HI = Message.user("Hi")
PDF = File(b"%PDF-1.4 tiny", name="a.pdf")


def spec(name="f", **parameters):
    return ToolSpec(name=name, description="Does it.", parameters=parameters or {"type": "object"})


def exchange(*content, id="c"):
    return Message("assistant", (ToolCall(id, "f", {}),)), Message("tool", (ToolResult(id, "f", content),))


def media_in(body):
    found = re.findall(r'(?:"data": "|"(?:url|image_url|file_data)": "data:[\w/]+;base64,)([^"]+)', json.dumps(body))
    return [base64.b64decode(data) for data in found]


@tool
async def ping() -> str:
    """Ping."""
    return "pong"


@pytest.mark.parametrize("name", [*PROVIDERS, "google:gemini-2.5-flash"])
async def test_images_and_pdfs_are_media_parts_in_input_and_in_results(serve, ask, picture, name):
    server, image = serve(["Ok"]), picture()
    await ask(server.model(name), Message.user(["See", image, PDF]), *exchange(Text("Here"), image, PDF))
    assert media_in(server.requests[0]) == [image.data, PDF.data] * 2
    assert json.dumps(server.requests[0]).count(base64.b64encode(image.data).decode()) == 2


async def test_images_are_clamped_so_that_the_twenty_first_changes_nothing(serve, ask, picture):
    server = serve(["Ok", "Ok"])
    model, tall = (
        server.model(CLAUDE),
        Message.user([picture(300, 12000), picture(2500, 20, "JPEG"), picture(kind="BMP")]),
    )
    await ask(model, tall)
    await ask(model, tall, Message.user([picture()] * 18))
    first, second = server.requests
    assert second["messages"][0] == first["messages"][0]
    assert [PIL.Image.open(io.BytesIO(data)).size for data in media_in(first)] == [(50, 2000), (2000, 16), (16, 16)]


async def test_text_files_are_inlined_and_unreadable_media_is_named(serve, ask, picture):
    server = serve(["Ok", "Ok"])
    notes = File("\ufeffcafé".encode(), "text/csv", "n.csv")
    await ask(server.model(CLAUDE), Message.user([notes, File(b"PK", "application/zip", "z.zip"), Image(b"junk")]))
    await ask(server.model("deepseek:deepseek-chat"), Message.user([picture()]))
    texts = [block["text"] for block in server.requests[0]["messages"][0]["content"]]
    assert texts[0] == "[File: n.csv]\ncafé" and "z.zip" in texts[1] and "damaged" in texts[2]
    assert "cannot read" in server.requests[1]["messages"][0]["content"]


async def test_awkward_tool_names_get_stable_aliases_that_map_back(serve, ask, provider):
    names = ["calendar.updateEvent", "calendar_updateEvent", "x" * 70 + "a", "x" * 70 + "b", "2fa", "天气"]
    server = serve(lambda body: [call(name) for name in re.findall(r'"name": "([^"]+)"', json.dumps(body["tools"]))])
    for _ in range(2):
        reply = await ask(server.model(provider), tools=[spec(name) for name in names])
        assert [c.name for c in reply.message.calls] == names
    assert server.requests[0] == server.requests[1]
    with pytest.raises(InvalidArgument, match="same name"):
        await ask(server.model(provider), tools=[spec(), spec()])


async def test_a_union_at_the_root_becomes_one_object(serve, ask, provider):
    by_name = {"properties": {"kind": {"const": "name"}, "name": {"type": "string"}}, "required": ["kind", "name"]}
    by_id = {"properties": {"kind": {"const": "id"}, "id": {"type": "integer"}}, "required": ["kind", "id"]}
    plain = {"type": "object", "properties": {"q": {"type": "string"}}}
    server = serve(["Ok"])
    union = spec("find", anyOf=[by_name, {"$ref": "#/$defs/Id"}], **{"$defs": {"Id": by_id}})
    await ask(server.model(provider), tools=[union, spec(**plain)])
    sent = json.dumps(server.requests[0])
    assert json.dumps(plain) in sent and '"required": ["kind"]' in sent
    assert '"kind": {"anyOf": [{"const": "name"}, {"const": "id"}]}, "name": {"type": "string"}, "id"' in sent


async def test_gemini_gets_the_json_schema_as_it_is(serve, ask):
    fields = {"a": {"$ref": "#/$defs/A"}, "b": {"const": 1}, "c": {"type": ["string", "null"]}}
    schema, server = {"type": "object", "properties": fields, "$defs": {"A": {"type": "string"}}}, serve(["Ok"])
    await ask(server.model(GEMINI), tools=[spec(**schema)])
    assert server.requests[0]["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] == schema


@pytest.mark.parametrize("name", [CHAT, RESPONSES])
async def test_tools_are_strict_only_where_that_loses_nothing(serve, name):
    def exact(a: int, b: list[str] | None): ...
    def defaults(a: int = 1): ...
    def open_object(a: dict[str, int]): ...

    server = serve(["Ok"])
    await Agent(server.model(name), tools=[exact, defaults, open_object]).run("Go")
    sent = [tool.get("function", tool) for tool in server.requests[0]["tools"]]
    assert {tool["name"]: bool(tool.get("strict")) for tool in sent} == {
        "exact": True,
        "defaults": False,
        "open_object": False,
    }


class Place(BaseModel):
    city: str


class Trip(BaseModel):
    to: Place = Field(description="Where to.")


class Tree(BaseModel):
    children: list["Tree"]


class Optional(BaseModel):
    n: int = 1


@pytest.mark.parametrize(
    ("kind", "text", "native"),
    [
        (Trip, '{"to": {"city": "Oslo"}}', True),
        (Tree, '{"children": []}', False),
        (Optional, "{}", False),
        (list[int], "[1]", False),
        (dict[str, int], '{"a": 1}', False),
    ],
)
async def test_output_is_enforced_natively_or_else_asked_for(serve, provider, kind, text, native):
    server = serve([text])
    assert (await Agent(server.model(provider), tools=[ping], output=kind).run("Go")).status == "completed"
    sent = json.dumps(server.requests[0])
    assert bool(re.search("json_schema|responseJsonSchema", sent)) == native
    assert ("must be only JSON" in sent) != native


async def test_a_grammar_is_not_used_where_it_would_shut_out_tools(serve):
    server = serve(['{"city": "Oslo"}'] * 2)
    for tools in ([ping], []):
        await Agent(server.model("llamacpp:any"), tools=tools, output=Place).run("Go")
    assert ["response_format" in body for body in server.requests] == [False, True]


@pytest.mark.parametrize("choice", ["required", "ping", "none"])
async def test_a_forced_call_binds_only_the_first_reply(serve, provider, choice):
    server = serve([call("ping"), "Done."])
    await Agent(server.model(provider, settings=Settings(tool_choice=choice)), tools=[ping]).run("Go")
    first, second = (json.dumps(body.get("tool_choice") or body.get("toolConfig")).lower() for body in server.requests)
    assert re.search({"required": "required|any"}.get(choice, choice), first)
    assert second == (first if choice == "none" else "null")


SAMPLING = {"temperature": 0.5, "top_p": 0.9}


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        (CHAT, {"max_tokens": 9, "reasoning": "low"}, {"max_completion_tokens": 9, "reasoning_effort": "low"}),
        ("groq:llama", {"max_tokens": 9, "stop": "END", **SAMPLING}, {"max_tokens": 9, "stop": ["END"], **SAMPLING}),
        (CHAT, {"parallel_tool_calls": False}, {"parallel_tool_calls": False}),
        ("openai:gpt-4o", {"max_tokens": 9, **SAMPLING}, {"max_output_tokens": 9, "include": None, **SAMPLING}),
        (RESPONSES, {"reasoning": "high"}, {"reasoning": {"effort": "high", "summary": "auto"}}),
        (CLAUDE, {}, {"cache_control": {"type": "ephemeral"}, "max_tokens": 32000}),
        (CLAUDE, {"cache": False, "stop": ["END"]}, {"cache_control": None, "stop_sequences": ["END"]}),
        (CLAUDE, {"reasoning": "low"}, {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("anthropic:claude-opus-4-7", {"reasoning": "high"}, {"output_config": {"effort": "high"}}),
        (CLAUDE, {"parallel_tool_calls": False}, {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}),
        (
            GEMINI,
            {"reasoning": "low", "extra": {"generationConfig": {"seed": 1}}},
            {"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW", "includeThoughts": True}, "seed": 1}},
        ),
        (CHAT, {"extra": {"seed": 1, "stream_options": None}}, {"seed": 1, "stream_options": None}),
    ],
)
async def test_settings_reach_the_wire(serve, ask, name, settings, expected):
    server = serve(["Ok"])
    await ask(server.model(name, settings=Settings(**settings, headers={"X-Team": "a"})), tools=[spec()])
    assert {key: server.requests[0].get(key) for key in expected} == expected
    assert server.headers[0]["x-team"] == "a"


async def test_extra_tools_are_added_to_the_agents_own(serve, ask):
    server, settings = serve(["Ok"]), Settings(extra={"tools": [{"type": "web_search"}]})
    await ask(server.model(RESPONSES, settings=settings), tools=[spec()])
    assert [tool["type"] for tool in server.requests[0]["tools"]] == ["function", "web_search"]


@pytest.mark.parametrize("name", [CHAT, RESPONSES, CLAUDE])
def test_a_setting_that_the_service_would_refuse_fails_early(name):
    with pytest.raises(InvalidArgument, match="does not take temperature"):
        model(name, api_key="k", settings=Settings(temperature=0))


async def test_presets_adapt_the_history_to_their_service(serve, ask, picture):
    server, history = serve(["Ok", "Ok"]), [HI, *exchange(picture(), id="call_1"), *exchange(id="call_2"), HI]
    await ask(server.model("mistral:mistral-large"), *history)
    await ask(server.model("deepseek:deepseek-reasoner"), *history)
    mistral, deepseek = server.requests
    roles = " ".join(message["role"] for message in mistral["messages"])
    assert roles == "user assistant tool assistant user assistant tool assistant user"
    assert re.fullmatch(r"[a-z0-9]{9}", mistral["messages"][2]["tool_call_id"]) and "stream_options" not in mistral
    assert deepseek["messages"][1]["reasoning_content"] == ""


async def test_a_reused_memo_gives_the_same_request_as_a_fresh_one(serve, ask, provider):
    server, memo = serve(lambda body: "Ok"), {}
    model, long = server.model(provider, settings=Settings(cache=False)), [HI, *exchange(), *exchange(Text("b"))]
    for history in (
        long[:1],
        long,
        [*long, Message.user("a")],
        [*long, Message.user("b")],
        long[:3],
        long[:1] + long[3:],
    ):
        await ask(model, *history, memo=memo)
        await ask(model, *history)
        assert server.requests[-1] == server.requests[-2]
