import itertools
import json
from dataclasses import replace

import pytest

from agentx.components import Message, ModelRefused, ModelUnavailable, Text, ToolResult, tool
from agentx.components.testing import call
from agentx.providers import presets, register
from agentx.providers.testing import PROVIDERS, Raw, Turn
from agentx.runtime import Agent, MemoryStore, SQLiteStore

CHAT, RESPONSES, CLAUDE, GEMINI = PROVIDERS
HI = Message.user("Hi")


@tool
async def look(n: int) -> str:
    """Look."""
    return f"saw {n}"


def thinks(n):
    return Turn(reasoning=f"Thought {n}.", calls=[call("look", n=n)])


def answered(reply):
    results = tuple(ToolResult(c.id or "x", c.name, (Text("ok"),)) for c in reply.message.calls)
    return HI, reply.message, Message("tool", results) if results else HI


def thoughts(body):
    return [block["thinking"] for m in body["messages"] for block in m["content"] if block["type"] == "thinking"]


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


async def test_a_conversation_passes_through_every_protocol_in_every_order(serve, picture):
    @tool
    async def snap(n: int):
        """Take a picture."""
        return [f"shot {n}", picture()]

    servers = {name: serve() for name in PROVIDERS}
    models = {name: server.model(name) for name, server in servers.items()}
    for order in itertools.permutations(PROVIDERS):
        store = MemoryStore()
        for n, name in enumerate([*order, *order]):
            calls = [call("snap", n=n), call("look", n=n)]
            servers[name].replies += [
                Turn(reasoning="Both.", text="On it.", calls=calls),
                Turn(reasoning="", text="Ok"),
            ]
            agent = Agent(models[name], instructions="Help.", tools=[snap, look], store=store)
            assert (await agent.run(["Look", picture()], session_id="s")).output == "Ok"
        for server in servers.values():
            assert server.refusals == [] and len(server.requests) == 4
            for earlier, later in itertools.pairwise(server.requests):
                field = next(key for key in ("messages", "input", "contents") if key in later)
                assert json.dumps(later | {field: later[field][: len(earlier[field])]}) == json.dumps(earlier)
            server.requests.clear()


async def test_opaque_state_survives_the_store(serve, provider, tmp_path):
    server = serve([thinks(1), "One.", "Two."])
    for _ in range(2):
        store = SQLiteStore(tmp_path / "runs.db")
        await Agent(server.model(provider), tools=[look], store=store).run("Go", session_id="s")
        await store.aclose()
    marker = {CHAT: "reasoning_content", RESPONSES: '"encrypted_content"', CLAUDE: "signature", GEMINI: "Signature"}
    assert marker[provider] in json.dumps(server.requests[2]) and "skip_" not in json.dumps(server.requests[2])


@pytest.mark.parametrize("other", ["endpoint", "model"])
async def test_opaque_state_goes_only_to_where_it_came_from(serve, provider, ask, other):
    first, second = serve([replace(thinks(1), calls=[replace(call("look", n=1), id="x")]), "Ok"]), serve(["Ok"])
    reply = await ask(first.model(provider))
    server = second if other == "endpoint" else first
    await ask(server.model(provider if other == "endpoint" else f"{provider}-next"), *answered(reply))
    sent = json.dumps(server.requests[-1])
    assert not any(word in sent for word in ("Thought 1", '"encrypted_content"', '"signature"', "fc_1"))
    assert ("skip_thought_signature_validator" in sent) == (provider == GEMINI)


async def test_empty_and_redacted_thinking_is_replayed_unchanged_and_in_order(serve, ask):
    blocks = [
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "First."},
        {"type": "thinking", "thinking": "", "signature": "sig"},
        {"type": "tool_use", "id": "t", "name": "look", "input": {}},
    ]
    server = serve([Raw(json.dumps({"content": blocks, "stop_reason": "tool_use"}))])
    model = server.model(CLAUDE)
    with pytest.raises(Exception, match="rejected"):  # the server did not sign that
        await ask(model, *answered(await ask(model)))
    assert server.requests[1]["messages"][1]["content"] == blocks


async def test_thinking_is_left_out_from_the_point_where_its_prefix_changed(serve):
    server, store = serve([thinks(1), "One.", thinks(2), "Two.", "Three."]), MemoryStore()
    for instructions in ("Old.", "New.", "New."):
        agent = Agent(server.model(CLAUDE), instructions=instructions, tools=[look], store=store)
        await agent.run("Go", session_id="s")
    assert [thoughts(body) for body in server.requests] == [[], ["Thought 1."], [], ["Thought 2."], ["Thought 2."]]


async def test_a_live_snapshot_breaks_neither_thinking_nor_the_cache(serve):
    server, clock = serve([thinks(1), thinks(2), "Done."]), itertools.count()
    await Agent(server.model(CLAUDE), tools=[look], live=lambda run: f"Tick {next(clock)}").run("Go")
    *_, stable, snapshot = server.requests[2]["messages"]
    assert "cache_control" in stable["content"][-1] and "cache_control" not in snapshot["content"][-1]
    assert server.refusals == []


async def test_gemini_signatures_stay_on_their_own_parts(serve, sse, ask):
    parts = [{"text": "Hello there"}, {"text": "", "thoughtSignature": "ab+/"}]
    server = serve([sse(candidate({"text": "Hello"}), candidate({"text": " there"}, parts[1], finishReason="STOP"))])
    model = server.model(GEMINI)
    with pytest.raises(Exception, match="rejected"):  # the server did not sign that
        await ask(model, *answered(await ask(model)))
    assert server.requests[1]["contents"][1]["parts"] == parts


async def test_a_gemini_signature_on_the_compatible_endpoint_returns_on_its_call(serve, sse, ask):
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    calls = [{"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}} for id in "ab"]
    calls[0] |= signed
    server = serve([sse({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]}), "Ok", "Ok"])
    model = server.model("openai-chat:gemini-3-pro")
    history = answered(await ask(model))
    await ask(model, *history)
    await ask(server.model("openai-chat:gemini-3-flash"), *history)
    own, foreign = (body["messages"][1]["tool_calls"] for body in server.requests[1:])
    assert own == calls and "skip_thought" in foreign[0]["extra_content"]["google"]["thought_signature"]


async def test_reasoning_content_is_echoed_unless_the_preset_says_not(serve):
    register(replace(presets()["deepseek"], name="no-echo", echo_reasoning=False))
    for provider, expected in (("deepseek", "Thought 1."), ("no-echo", None)):
        server = serve([thinks(1), "Done."])
        await Agent(server.model(f"{provider}:deepseek-reasoner"), tools=[look]).run("Go")
        assert server.requests[1]["messages"][1].get("reasoning_content") == expected


async def test_openrouter_reasoning_details_go_back_whole(serve, sse, ask):
    fragments = [{"text": "Let "}, {"text": "me."}, {"signature": "sig"}]
    deltas = [{"reasoning_details": [{"type": "reasoning.text", "index": 0, **part}]} for part in fragments]
    server = serve([sse(*({"choices": [{"delta": d}]} for d in [*deltas, {"content": "Hi"}]), "[DONE]"), "Ok"])
    model = server.model("openrouter:anthropic/claude-sonnet-4.5")
    await ask(model, *answered(await ask(model)))
    whole = {"type": "reasoning.text", "index": 0, "text": "Let me.", "signature": "sig"}
    assert server.requests[1]["messages"][1]["reasoning_details"] == [whole]


async def test_encrypted_reasoning_goes_with_the_item_after_it_or_not_at_all(serve, ask):
    server = serve([thinks(1), "Ok", Turn(reasoning="Endless", finish="length"), "Ok"])
    model = server.model(RESPONSES)
    for _ in range(2):
        await ask(model, *answered(await ask(model)))
    kinds = [[item.get("type") for item in body["input"]] for body in server.requests[1::2]]
    assert kinds == [[None, "reasoning", "function_call", "function_call_output"], [None, "message", None]]
    assert server.requests[0]["store"] is False


async def test_running_totals_are_not_summed(serve, sse, ask):
    totals = [{"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": n}} for n in (1, 4)]
    gemini = sse(candidate({"text": "a"}) | totals[0], candidate({"text": "b"}, finishReason="STOP") | totals[1])
    claude = sse(
        {"type": "message_start", "message": {"usage": {"input_tokens": 10, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "ab"}},
        *(
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": n}}
            for n in (2, 4)
        ),
    )
    for name, raw in ((GEMINI, gemini), (CLAUDE, claude)):
        usage = (await ask(serve([raw]).model(name))).usage
        assert (usage.input_tokens, usage.output_tokens) == (10, 4)


@pytest.mark.parametrize(
    ("name", "event", "error"),
    [
        (GEMINI, candidate(finishReason="STOP"), ModelUnavailable),
        (GEMINI, candidate(finishReason="MALFORMED_FUNCTION_CALL"), ModelUnavailable),
        (GEMINI, candidate({"text": "Well"}, finishReason="SAFETY"), ModelRefused),
        (CHAT, {"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]}, ModelRefused),
        (CLAUDE, {"type": "message_delta", "delta": {"stop_reason": "refusal"}}, ModelRefused),
        (
            RESPONSES,
            {
                "type": "response.completed",
                "response": {"output": [{"type": "message", "content": [{"refusal": "No"}]}]},
            },
            ModelRefused,
        ),
    ],
)
async def test_an_empty_or_refused_turn_is_retried_and_then_a_typed_error(serve, sse, name, event, error):
    server = serve(lambda body: sse(event))
    with pytest.raises(error) as caught:
        await Agent(server.model(name, max_retries=1)).run("Go")
    assert len(server.requests) == 2
    assert [message.role for message in caught.value.result.messages if message.role != "user"] == []
