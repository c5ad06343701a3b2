"""The checks that every `Model` must pass."""

import asyncio
import io
from collections.abc import Callable, Sequence
from typing import Any

import PIL.Image

from agentx.components import (
    AuthenticationFailed,
    Content,
    ContextOverflow,
    Image,
    Message,
    Model,
    ModelError,
    ModelEvent,
    ModelRequest,
    Part,
    Reasoning,
    ReasoningDelta,
    Reply,
    Reset,
    Text,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)

from .script import Failure, Turn

Scripting = Callable[[Sequence[Turn | Failure]], Model]
_NUMBERS = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
_TOOLS = (ToolSpec(name="math.double", description="Double a number.", parameters=_NUMBERS),)
_HELLO = Message.user("Hello")


async def _ask(model: Model, *messages: Message, **fields: Any) -> tuple[Reply, list[ModelEvent]]:
    events: list[ModelEvent] = []
    request = ModelRequest(messages=messages or [_HELLO], instructions="Be brief.", tools=_TOOLS, **fields)
    return await model.respond(request, events.append), events


async def _error(model: Model) -> ModelError:
    try:
        await _ask(model)
    except ModelError as error:
        return error
    raise AssertionError("The model replied, where it should have raised a ModelError.")


def _shown(events: list[ModelEvent]) -> str:
    text = ""
    for event in events:
        text = "" if isinstance(event, Reset) else text + event.text if isinstance(event, TextDelta) else text
    return text


def _double(number: int, id: str = "") -> ToolCall:
    return ToolCall(id, "math.double", {"a": number})


class ModelConformance:
    """Subclass this as `class TestMyModel` and run it with pytest-asyncio in auto mode.

    Provide a fixture `scripted`: a function from a list of `Turn` and `Failure` to your model, talking to a backend
    that gives those replies in order and refuses invalid requests. The model must retry at least once.
    """

    async def test_deltas_add_up_to_the_reply(self, scripted: Scripting) -> None:
        text = "One\u2028two, 三 and 🎉."
        reply, events = await _ask(scripted([Turn(text=text)]))
        assert (reply.message.role, reply.message.text, reply.finish) == ("assistant", text, "stop")
        assert _shown(events) == text
        assert reply.message.origin

    async def test_usage_counts_cached_and_reasoning_tokens_within_the_totals(self, scripted: Scripting) -> None:
        model = scripted(
            [Turn(text="Hi", usage=Usage(input_tokens=90, cache_read_tokens=60, output_tokens=30, reasoning_tokens=20))]
        )
        used = (await _ask(model))[0].usage
        assert (used.input_tokens, used.cache_read_tokens, used.output_tokens, used.reasoning_tokens) == (
            90,
            60,
            30,
            20,
        )
        assert (used.cost is not None) == model.priced

    async def test_reasoning_and_parallel_calls_make_a_round_trip(self, scripted: Scripting) -> None:
        model = scripted([Turn(reasoning="Two are needed.", calls=[_double(1, "a"), _double(2, "b")]), Turn(text="6")])
        reply, events = await _ask(model)
        calls = reply.message.calls
        assert [(call.name, call.arguments) for call in calls] == [("math.double", {"a": n}) for n in (1, 2)]
        assert "".join(part.text for part in reply.message.parts if isinstance(part, Reasoning)) == "Two are needed."
        assert "".join(event.text for event in events if isinstance(event, ReasoningDelta)) == "Two are needed."
        results = Message("tool", tuple(ToolResult(call.id, call.name, (Text("2"),)) for call in calls))
        assert (await _ask(model, _HELLO, reply.message, results))[0].message.text == "6"

    async def test_awkward_histories_are_sent_in_a_valid_form(self, scripted: Scripting) -> None:
        PIL.Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
        image, ids = Image(picture.getvalue()), ["foreign|" + "x" * 80, "b", "c"]
        contents: list[tuple[Content, ...]] = [(), (image,), (Text("lone \ud83d"),)]
        foreign: tuple[Part, ...] = (Reasoning("Hm.", {"secret": 1}), *(_double(1, id) for id in ids))
        results = [ToolResult(id, "math.double", parts, id == "c") for id, parts in zip(ids, contents, strict=True)]
        history = [
            *(Message.assistant("Welcome!"), Message.user(["Look:", image]), _HELLO, Message.assistant("")),
            *(Message("assistant", foreign, "another model"), Message("tool", tuple(results)), _HELLO),
            *(Message("assistant", (_double(2, "b"),)), Message("tool", (results[1],))),
        ]
        assert (await _ask(scripted([Turn(text="Fine.")]), *history))[0].message.text == "Fine."

    async def test_any_output_schema_is_accepted(self, scripted: Scripting) -> None:
        model = scripted([Turn(text='{"a": 1}'), Turn(text="[1]")])
        assert (await _ask(model, output_schema=_NUMBERS))[0].message.text == '{"a": 1}'
        assert (await _ask(model, output_schema={"type": "array", "items": {}}))[0].message.text == "[1]"

    async def test_the_output_limit_is_reported(self, scripted: Scripting) -> None:
        reply, _ = await _ask(scripted([Turn(text="It was a", finish="length")]))
        assert (reply.message.text, reply.finish) == ("It was a", "length")

    async def test_a_cut_stream_is_discarded_and_retried(self, scripted: Scripting) -> None:
        reply, events = await _ask(scripted([Turn(text="Half a", calls=[_double(1)], cut=True), Turn(text="Whole.")]))
        assert (reply.message.text, reply.message.calls, _shown(events)) == ("Whole.", [], "Whole.")

    async def test_a_rate_limit_is_retried(self, scripted: Scripting) -> None:
        model = scripted([Failure(429, headers={"retry-after": "0"}), Turn(text="Now.")])
        assert (await _ask(model))[0].message.text == "Now."

    async def test_errors_are_typed_and_keep_the_backends_text_out(self, scripted: Scripting) -> None:
        for status, kind in ((401, AuthenticationFailed), (400, ContextOverflow)):
            text = "prompt is too long, says the backend" if status == 400 else "no, says the backend"
            error = await _error(scripted([Failure(status, text), Turn(text="Never reached.")]))
            assert isinstance(error, kind) and not error.retryable
            assert "says the backend" not in str(error) and "\n" not in str(error)

    async def test_it_works_after_a_cancelled_request_and_after_closing(self, scripted: Scripting) -> None:
        model = scripted([Turn(text="word " * 5000, delay=0.01), Turn(text="Again."), Turn(text="And again.")])
        began = asyncio.Event()
        task = asyncio.create_task(model.respond(ModelRequest(messages=[_HELLO]), lambda event: began.set()))
        await began.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        assert (await _ask(model))[0].message.text == "Again."
        await model.aclose()
        assert (await _ask(model))[0].message.text == "And again."
