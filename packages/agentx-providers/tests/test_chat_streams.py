import gzip
import json
import random
import threading

import pytest

from agentx.components import ModelUnavailable, Reasoning, Reset, TextDelta, ToolCall, tool
from agentx.components.testing import call
from agentx.providers.testing import Failure, Raw, Turn
from agentx.runtime import Agent

STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def piece(arguments=None, name=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.fixture
def ran():
    return []


@pytest.fixture
def note(ran):
    @tool
    async def note(n: int = 0) -> str:
        """Note a number."""
        ran.append(n)
        return f"noted {n} \ud83d"

    return note


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([piece('{"n":1}', "note", id="a"), piece('{"n":2}', "note", id="b")], [1, 2]),
        ([piece('{"n":1}', "note", id="a", index=0), piece('{"n":2}', "note", id="b", index=0)], [1, 2]),
        ([piece('{"n"', "note", id="a"), piece(":1}"), piece("", "note", id="b"), piece('{"n":2}')], [1, 2]),
        ([piece('{"n":1}', "note", id=""), piece('{"n":2}', "note", id="")], [1, 2]),
        ([piece('{"n":1}', "note", id="a", index=0), piece('{"n":2}', "note", id="a", index=1)], [1, 2]),
        (
            [
                *(piece("", "note", id=id, index=index) for index, id in enumerate("ab")),
                *(piece(text, index=index) for text, index in [('{"n":', 0), ('{"n":', 1), ("1}", 0), ("2}", 1)]),
            ],
            [1, 2],
        ),
        ([piece('{"n"', "note", id="a", index=0), piece(":1}", "note", index=0)], [1]),
        ([piece('{"n"', "note", id="a"), piece(":1}", "note", id="a"), piece('{"n": 1}', "note", id="a")], [1]),
        ([piece('{"n"', "note", id="a", index=0), piece(":1}", index=0), piece('{"n":1}', "note", index=0)], [1]),
        ([piece({"n": 1}, "note", id="a")], [1]),
    ],
)
async def test_calls_are_assembled_from_every_dialect(serve, sse, note, ran, events, expected):
    server = serve([sse(*events, STOP, "[DONE]"), "Done."])
    result = await Agent(server.model(), tools=[note]).run("Go")
    assert (result.output, ran, server.refusals) == ("Done.", expected, [])


async def test_a_nested_object_that_repeats_the_opening_is_not_taken_for_a_resend(serve, sse, ask):
    server = serve([sse(piece('{"a":', "f", id="x"), piece('{"a":1}}'), STOP)])
    assert (await ask(server.model())).message.calls[0].arguments == {"a": {"a": 1}}


@pytest.mark.parametrize("id", ["", "same"])
async def test_empty_or_repeated_ids_are_replaced_once(serve, sse, note, id):
    server = serve([*(sse(piece(f'{{"n":{n}}}', "note", id=id), STOP) for n in (1, 2)), "Done."])
    await Agent(server.model(), tools=[note]).run("Go")
    second, third = ([m["tool_call_id"] for m in r["messages"] if m["role"] == "tool"] for r in server.requests[1:])
    assert len(set(third)) == 2 and all(third) and third[:1] == second


@pytest.mark.parametrize("arguments", ["", "null", None])
async def test_missing_arguments_are_read_and_replayed_as_an_empty_object(serve, sse, note, ran, arguments):
    server = serve([sse(piece(arguments, "note", id="a"), STOP), "Done."])
    await Agent(server.model(), tools=[note]).run("Go")
    assert ran == [0]
    assert server.requests[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_odd_chunks_are_tolerated_and_usage_is_read_after_the_finish(serve, sse, ask):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Hi"}]
    usage = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    events = sse({"choices": []}, {"choices": [{}]}, "ping", delta(content=parts), delta(content=None), STOP, usage)
    reply = await ask(serve([Raw(f': warming up\n\n{events.body}data: {{"choices":\ndata: []}}\n\n')]).model())
    assert reply.message.parts[0] == Reasoning("Hm.")
    assert (reply.message.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Hi", 7, 3)


async def test_an_error_inside_a_200_discards_the_text_and_is_retried(serve, sse, ask):
    server, events = serve([sse(delta(content="Hal"), {"error": {"type": "server_error"}}), "Whole"]), []
    assert (await ask(server.model(), events=events)).message.text == "Whole"
    assert [e for e in events if e.type != "progress"] == [TextDelta("Hal"), Reset("retry"), TextDelta("Whole")]


async def test_no_tool_runs_from_a_stream_that_ends_early(serve, provider, note, ran):
    model = serve([Turn(calls=[call("note", n=1)], cut=True)]).model(provider, max_retries=0)
    with pytest.raises(ModelUnavailable) as caught:
        await Agent(model, tools=[note]).run("Go")
    assert caught.value.retryable and ran == []


async def test_text_survives_crlf_and_any_chunk_boundary(serve, ask):
    text = "a\u2028b\x85 é 中文 🎉"
    frames = [json.dumps(event, ensure_ascii=False) for event in (delta(content=text), STOP)]
    data = "".join(f"data:{frame}\r\n\r\n" for frame in frames).encode()
    server = serve([Raw([data[:at], data[at:]]) for at in range(len(data))] + [Raw([bytes([b]) for b in data])])
    model = server.model()
    assert {(await ask(model)).message.text for _ in range(len(data) + 1)} == {text}


async def test_broken_characters_are_replaced(serve, sse, ask):
    body = sse(delta(content="a\ud83d"), delta(content="#"), STOP).body.encode().replace(b"#", b"\xff")
    assert (await ask(serve([Raw(body)]).model())).message.text == "a\ufffd\ufffd"


async def test_a_corrupt_event_is_not_skipped(serve, sse, ask):
    with pytest.raises(ModelUnavailable):
        await ask(serve([sse(delta(content="a"), '{"choices": [{"del', STOP)]).model(max_retries=0))


@pytest.mark.parametrize("body", ["<html>Log in</html>", "", "{}", "[1]", 'data: {"choices": 3}\n\n', '{"content": 3}'])
async def test_a_reply_that_is_not_the_protocol_is_a_typed_error(serve, provider, ask, body):
    with pytest.raises(ModelUnavailable):
        await ask(serve([Raw(body)]).model(provider, max_retries=0))


async def test_a_call_cut_by_the_output_limit_never_runs(serve, provider, note, ran):
    fragment = ToolCall("", "note", {}, '{"n": 12')
    server = serve([Turn(calls=[fragment], finish="length"), Turn(text="It wa", finish="length")])
    result = await Agent(server.model(provider), tools=[note]).run("Go")
    assert (ran, server.refusals, result.status) == ([], [], "blocked")
    assert "cut" in json.dumps(server.requests[1])


async def test_the_reply_ends_at_the_terminator_even_if_the_server_lingers(serve, sse, ask):
    over = threading.Event()

    def linger():
        yield sse(delta(content="Hi"), "[DONE]").body.encode()
        over.wait()

    assert (await ask(serve([Raw(linger())]).model())).message.text == "Hi"
    over.set()


async def test_a_compressed_stream_is_read(serve, sse, ask):
    body = gzip.compress(sse(delta(content="Hi"), STOP).body.encode())
    assert (await ask(serve([Raw(body, headers={"content-encoding": "gzip"})]).model())).message.text == "Hi"


async def test_streaming_can_be_turned_off(serve, provider, ask):
    server, events = serve([Turn(text="All at once", calls=[call("f", a=1), call("f", a=2)])]), []
    reply = await ask(server.model(provider, stream=False), events=events)
    assert "".join(event.text for event in events) == "All at once" and len(reply.message.calls) == 2
    assert not server.requests[0].get("stream") and ":stream" not in server.headers[0][":path"]


async def test_a_server_that_refuses_or_ignores_streaming_works(serve, ask):
    server = serve(lambda body: Failure(400, "Streaming is not supported.") if body["stream"] else "Hi")
    model = server.model(max_retries=0)
    assert [(await ask(model)).message.text for _ in range(2)] == ["Hi", "Hi"]
    assert [body["stream"] for body in server.requests] == [True, False, False]
    whole = json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, indent=1)
    assert (await ask(serve([Raw(whole)]).model())).message.text == "Hi"


async def test_arguments_survive_any_split(serve, sse, ask):
    rng, server = random.Random(3), serve()
    model, text = server.model(), json.dumps(arguments := {"a": {"a": {"a": "{}"}}, "b": [{}, {"a": '{"a": 1}'}]})
    for _ in range(100):
        cuts = [0, *sorted(rng.sample(range(1, len(text)), rng.randint(1, 8))), len(text)]
        name, resend = rng.choice([None, "f"]), [piece(text, "f", index=0)] * rng.randint(0, 1)
        pieces = [piece(text[cuts[i] : cuts[i + 1]], name, index=0) for i in range(len(cuts) - 1)]
        server.replies.append(sse(piece("", "f", id="a", index=0), *pieces, *resend, STOP))
        assert (await ask(model)).message.calls == [ToolCall("a", "f", arguments)]
