import asyncio
import json
import logging
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from agentx.components import (
    AuthenticationFailed,
    ContextOverflow,
    ModelError,
    ModelUnavailable,
    Progress,
    QuotaExceeded,
    RateLimited,
    RequestRejected,
    Reset,
    TextDelta,
)
from agentx.providers import RateLimit, fallback
from agentx.providers.testing import Failure, Raw, StrictServer, Turn
from agentx.runtime import Agent, SQLiteStore

NOW = {"retry-after": "0"}
OVERFLOWS = [
    "context_length_exceeded",
    "prompt is too long: 9 tokens > 8 maximum",
    "The input token count (9) exceeds the maximum number of tokens allowed (8).",
    "This model's maximum context length is 8 tokens.",
    "exceed_context_size_error",
]


@pytest.mark.parametrize("text", OVERFLOWS)
async def test_every_form_of_overflow_is_one_error_and_is_not_retried(serve, sse, ask, provider, text):
    server = serve([Failure(400, text), Failure(500, text), sse({"error": {"code": 500, "message": text}})])
    model = server.model(provider)
    for count in (1, 2, 3):
        with pytest.raises(ContextOverflow):
            await ask(model)
        assert len(server.requests) == count


async def test_an_overflow_leads_to_compaction_and_one_more_try(serve, provider):
    server = serve(lambda body: "Short.", context_window=3000)
    agent = Agent(server.model(provider))
    results = [await agent.run(f"{n} " + "word " * 700, session_id="s") for n in range(4)]
    assert [result.output for result in results] == ["Short."] * 4
    assert results[-1].compacted and server.refusals


@pytest.mark.parametrize(
    ("failure", "error", "attempts"),
    [
        (Failure(429, "Slow down", NOW), RateLimited, 3),
        (Failure(429, "Too many tokens per minute; reduce the length of the messages", NOW), RateLimited, 3),
        (Failure(529, "Overloaded", NOW), ModelUnavailable, 3),
        (Raw("<h1>Bad gateway</h1>", 502, NOW), ModelUnavailable, 3),
        (Failure(429, "insufficient_quota"), QuotaExceeded, 1),
        (Failure(429, "GenerateRequestsPerDayPerProjectPerModel"), QuotaExceeded, 1),
        (Failure(400, "Your credit balance is too low"), QuotaExceeded, 1),
        (Failure(402), QuotaExceeded, 1),
        (Failure(403), AuthenticationFailed, 1),
        (Failure(404), RequestRejected, 1),
        (Failure(422), RequestRejected, 1),
    ],
)
async def test_errors_are_typed_and_only_this_layer_retries(serve, ask, provider, failure, error, attempts):
    server = serve(lambda body: failure)
    with pytest.raises(error) as caught:
        await ask(server.model(provider, max_retries=2))
    assert (len(server.requests), caught.value.retryable) == (attempts, attempts > 1)


async def test_hints_are_read_in_every_form(serve, ask, provider):
    info = {"error": {"code": 429, "details": [{"retryDelay": "42s"}]}}
    dated = formatdate(time.time() + 100_000, usegmt=True)
    for reply, seconds in [
        (Failure(429, headers={"Retry-After": "7"}), 7),
        (Failure(429, headers={"retry-after-ms": "1500", "retry-after": "2"}), 1.5),
        (Failure(503, headers={"Retry-After": dated}), pytest.approx(100_000, rel=0.01)),
        (Failure(429, headers={"Retry-After": "soon"}), None),
        (Raw(json.dumps(info), 429), 42),
    ]:
        with pytest.raises(ModelError) as caught:
            await ask(serve([reply]).model(provider, max_retries=0))
        assert caught.value.retry_after == seconds


@pytest.mark.parametrize("status", [429, 503])
async def test_a_hint_is_followed_up_to_a_cap(serve, ask, status):
    class Waiting(Exception): ...

    class Events(list):
        def append(self, event):
            if isinstance(event, Progress):
                raise Waiting(event.text)

    with pytest.raises(Waiting, match=r"(60|[45]\d)\.\d s"):
        await ask(serve([Failure(status, headers={"retry-after": "86400"})]).model(), events=Events())


async def test_a_server_that_is_down_is_named(ask, provider):
    with StrictServer() as server:
        model = server.model(provider, max_retries=0)
    with pytest.raises(ModelUnavailable, match=rf"{server.url} failed\. Check that the server is running"):
        await ask(model)


async def test_silence_and_an_endless_stream_both_time_out(serve, ask, provider):
    over = threading.Event()
    with pytest.raises(ModelUnavailable, match="raise idle_timeout="):
        await ask(serve(lambda body: str(over.wait())).model(provider, idle_timeout=0.05, max_retries=0))
    over.set()
    with pytest.raises(ModelUnavailable, match="raise timeout="):
        await ask(serve([Turn(text="on " * 9000, delay=0.01)]).model(provider, timeout=0.1, max_retries=0))


async def test_the_key_is_nowhere_to_be_seen(serve, provider, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    key, store = "sk-" + "secret" * 3, SQLiteStore(tmp_path / "runs.db")
    model = serve(key="right").model(provider, api_key=key)  # the server repeats a wrong key
    with pytest.raises(AuthenticationFailed) as caught:
        await Agent(model, store=store).run("Go", session_id="s")
    await store.aclose()
    assert "Incorrect API key" in str(caught.value.__cause__) and caught.value.__cause__.__context__ is None
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()).decode("latin-1")
    assert key not in "".join([repr(model), repr(vars(model)), *traceback.format_exception(caught.value), stored])
    assert key not in caplog.text


async def test_a_redirect_is_not_followed(serve, ask, provider):
    elsewhere = serve(["Hi"])
    with pytest.raises(RequestRejected, match="HTTP 307"):
        await ask(serve([Raw("", 307, {"location": f"{elsewhere.url}/responses"})]).model(provider))
    assert elsewhere.requests == []


async def test_fallback_moves_on_and_remembers_who_is_down(serve, ask):
    first, second, events = serve([Turn(text="Hal", cut=True)]), serve(["One", "Two"]), []
    model = fallback(first.model(max_retries=0, context_window=10), second.model("anthropic:claude-sonnet-4-5"))
    await ask(model, events=events)
    assert [e for e in events if e.type != "progress"] == [TextDelta("Hal"), Reset("fallback"), TextDelta("One")]
    assert (await ask(model)).message.text == "Two"
    assert (len(first.requests), model.context_window, model.priced) == (1, 10, False)


async def test_fallback_returns_to_the_first_and_leaves_overflow_to_the_runtime(serve, ask):
    first, second = serve([Failure(503), "Back", Failure(400, OVERFLOWS[0])]), serve(["Spare"])
    model = fallback(first.model(max_retries=0), second.model(), recover_after=0)
    assert [(await ask(model)).message.text for _ in range(2)] == ["Spare", "Back"]
    with pytest.raises(ContextOverflow):
        await ask(model)


async def test_concurrency_is_limited_across_event_loops(serve, ask):
    lock, active, peak, pair = threading.Lock(), [], [0], threading.Barrier(2)

    def reply(body):
        with lock:
            active.append(1)
            peak[0] = max(peak[0], len(active))
        pair.wait()
        active.pop()
        return "Hi"

    model = serve(reply).model(rate_limit=RateLimit(concurrency=2))

    async def batch():
        await asyncio.gather(*(ask(model) for _ in range(10)))

    await asyncio.gather(batch(), asyncio.to_thread(asyncio.run, batch()))
    assert peak == [2]


@pytest.mark.parametrize("limit", [RateLimit(requests_per_minute=0.1), RateLimit(tokens_per_minute=1)])
async def test_a_spent_budget_holds_requests_back_until_they_are_cancelled(serve, ask, limit):
    server = serve(["One", "Two"])
    model = server.model(rate_limit=limit)
    await ask(model)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(ask(model), 0.2)
    assert len(server.requests) == 1


async def test_a_paced_batch_finishes(serve, ask):
    model = serve(lambda body: "Hi").model(rate_limit=RateLimit(requests_per_minute=6e4, tokens_per_minute=6e5))
    assert len(await asyncio.gather(*(ask(model) for _ in range(20)))) == 20


async def test_a_batch_does_not_storm_a_service_that_keeps_refusing(serve, ask):
    server = serve(lambda body: Failure(429, headers={"retry-after-ms": "30"}))
    model = server.model(rate_limit=RateLimit(concurrency=20))
    outcomes = await asyncio.gather(*(ask(model) for _ in range(5000)), return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {RateLimited}
    assert len(server.requests) < 150


async def test_a_batch_recovers_after_a_cool_down(serve, ask):
    server = serve([Failure(429, headers={"retry-after-ms": "50"})] * 4 + ["Hi"] * 100)
    model = server.model(rate_limit=RateLimit(concurrency=10))
    assert len(await asyncio.gather(*(ask(model) for _ in range(100)))) == 100
    assert len(server.requests) == 104
