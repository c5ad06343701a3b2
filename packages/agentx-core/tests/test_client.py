import asyncio
from dataclasses import fields

import pytest

from agentx.core import AdapterResult, AgentXError, Client, ExecutionProfile, RunRequest


class Engine:
    def __init__(self, outcome=None):
        self.outcome, self.seen, self.shutdowns = outcome, [], 0
        self.entered, self.proceed, self.stopped = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.proceed.set()
        self.stopped.set()

    async def run(self, request):
        self.seen.append(request.input)
        self.entered.set()
        await self.proceed.wait()
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome

    async def shutdown(self):
        self.shutdowns += 1
        await self.stopped.wait()

    def classify_error(self, error):
        return AgentXError("The engine is busy.", retryable=True) if isinstance(error, ConnectionError) else None


async def failure(work):
    with pytest.raises(AgentXError) as caught:
        await work
    return caught.value


async def occupied():
    engine = Engine(AdapterResult())
    engine.proceed.clear()
    client = Client(engine)
    first = asyncio.create_task(client.run(RunRequest("first")))
    await engine.entered.wait()
    return engine, client, first


async def test_a_result_carries_its_evidence():
    outcome = AdapterResult(status="Partial", reply="hi", run_id="r", blockers=("review",), next_action="look")
    result = await Client(Engine(outcome)).run(RunRequest(input="go", session_id="s"))
    assert (result.status, result.reply, result.evidence) == ("blocked", "hi", ("run:r", "session:s"))
    assert (result.blockers, result.next_action, result.profile) == (("review",), "look", ExecutionProfile())


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ("completed", ["", "complete", "COMPLETED", "success", " Succeeded "]),
        ("blocked", ["blocked", "incomplete", "partial", "review_required"]),
        ("canceled", ["canceled", "Cancelled"]),
        ("failed", ["error", "maybe", None]),
    ],
)
async def test_adapter_statuses_are_normalised(status, words):
    for word in words:
        engine = Engine(None if word is None else AdapterResult(status=word))
        assert (await Client(engine).run(RunRequest("go"))).status == status


async def test_blank_input_never_reaches_the_adapter():
    engine = Engine()
    assert (await failure(Client(engine).run(RunRequest(" \n")))).code == "invalid_argument"
    assert engine.seen == []


@pytest.mark.parametrize("field", [field.name for field in fields(ExecutionProfile)])
def test_any_other_profile_is_refused(field):
    with pytest.raises(AgentXError, match=field) as caught:
        Client(Engine(), profile=ExecutionProfile(**{field: "other"}))
    assert caught.value.code == "unsupported_profile"


async def test_runs_take_turns_and_one_cancelled_while_waiting_never_starts():
    engine, client, first = await occupied()
    waiting = [asyncio.create_task(client.run(RunRequest(name))) for name in ("second", "dropped", "third")]
    await asyncio.sleep(0.01)
    assert engine.seen == ["first"]
    waiting[1].cancel()
    engine.proceed.set()
    await asyncio.wait([first, *waiting])
    assert engine.seen == ["first", "second", "third"] and waiting[1].cancelled()


async def test_a_timeout_is_retryable_only_if_the_run_never_began():
    engine, client, first = await occupied()
    waited = await failure(client.run(RunRequest("second"), timeout=0.01))
    first.cancel()
    await asyncio.wait([first])
    began = await failure(client.run(RunRequest("third"), timeout=0.2))
    assert [(e.code, e.retryable) for e in (waited, began)] == [
        ("deadline_exceeded", True),
        ("deadline_exceeded", False),
    ]
    assert engine.seen == ["first", "third"]


@pytest.mark.parametrize(("error", "retryable"), [(TimeoutError("sk-1"), False), (ConnectionError("sk-1"), True)])
async def test_the_backends_text_stays_in_the_cause(error, retryable):
    raised = await failure(Client(Engine(error)).run(RunRequest("go")))
    assert (raised.code, raised.retryable, raised.__cause__) == ("execution_failed", retryable, error)
    assert "sk-1" not in str(raised)


async def test_shutdown_refuses_waiting_runs_and_can_be_continued():
    engine, client, first = await occupied()
    waiting = [asyncio.create_task(client.run(RunRequest("waiting"))) for _ in range(2)]
    await asyncio.sleep(0.01)
    engine.stopped.clear()
    assert (await failure(client.shutdown(timeout=0.01))).code == "shutdown_failed"
    for refused in (*waiting, client.run(RunRequest("new"))):
        assert (await failure(refused)).code == "client_closed"
    engine.stopped.set()
    engine.proceed.set()
    await client.shutdown()
    await client.shutdown()
    assert (engine.shutdowns, (await first).status) == (1, "completed")
