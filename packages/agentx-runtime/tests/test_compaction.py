import itertools

import pytest

from agentx.components import ContextOverflow, Image, Message, Model, ModelUnavailable, Reply, Text, ToolCall, Usage
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Compaction, Hook, Limits

TASK = "Find the needle."


class Worker(Model):
    """Reads `steps` pages, refuses what a real service would, and counts three characters as a token."""

    def __init__(self, steps, window=4000, *, tell=True, summary="Notes so far.", chatter=""):
        self.steps, self.window, self.tell, self.summary, self.chatter = steps, window, tell, summary, chatter
        self.requests, self.summaries, self.overflows = [], [], 0

    @property
    def context_window(self):
        return self.window if self.tell else None

    async def respond(self, request, emit):
        messages = request.messages
        tokens = sum(len(m.text) + sum(len(r.text) + 40 for r in m.results) for m in messages) // 3
        if tokens > self.window:
            self.overflows += 1
            raise ContextOverflow("Too long.")
        if "You write notes" in request.instructions:
            self.summaries.append(request)
            if isinstance(self.summary, Exception):
                raise self.summary
            return Reply(Message.assistant(self.summary))
        assert messages[0].role == "user" and messages[0].text == TASK
        for before, after in itertools.pairwise([*messages, Message.user("end")]):
            assert [item.id for item in before.calls] == [item.call_id for item in after.results]
        self.requests.append(request)
        number = len(self.requests)
        parts = (
            (Text(self.chatter), ToolCall(f"c{number}", "page", {"n": number}))
            if number <= self.steps
            else (Text("done"),)
        )
        return Reply(Message("assistant", parts), Usage(input_tokens=tokens + 1))


def reader(model, size=600, **options):
    async def page(n: int) -> str:
        return f"page {n} ".ljust(size, "x")

    return Agent(model, tools=[page], limits=Limits(steps=None), **options)


async def tiers(agent):
    async with agent.session("s") as session:
        return [entry.tier for entry in session.entries if entry.type == "compacted"]


async def test_a_long_task_survives_in_a_small_window_with_few_resets(store):
    model = Worker(300)
    agent = reader(model, store=store)
    result = await agent.run(TASK, session_id="s")
    assert (result.output, result.compacted, model.overflows) == ("done", True, 0)
    assert all(len(item.text) == 600 for item in result.tool_results)
    used = await tiers(agent)
    assert used[0] == "preview" and set(used) == {"preview", "summary"}
    resets = sum(b.messages[: len(a.messages)] != a.messages for a, b in itertools.pairwise(model.requests))
    assert resets <= len(used) < 50
    assert "Notes so far." in model.requests[-1].messages[1].text


async def test_a_reopened_session_has_the_same_context(store):
    model = Worker(100)
    agent = reader(model, store=store, compaction=Compaction(model=Worker(0))).replace(limits=Limits(steps=99))
    await agent.run(TASK, session_id="s")
    await agent.replace(compaction=None).resume("s", limits=Limits(steps=None))
    assert model.requests[99].messages[:-2] == model.requests[98].messages
    assert model.summaries == [] != agent.compaction.model.summaries


async def test_a_huge_result_is_trimmed_and_can_be_fetched_back():
    def check(request):
        assert 'recall_result("call_1_0")' in request.messages[-1].results[0].text
        return call("recall_result", call_id="call_1_0", offset=99_990)

    model = ScriptedModel([call("page", n=1), check, "done"], context_window=4000)
    agent = reader(model, size=100_000)
    result = await agent.run(TASK, session_id="s")
    assert (result.tool_results[1].text, await tiers(agent)) == ("x" * 10, ["trim"])


@pytest.mark.parametrize("options", [{"summary": ModelUnavailable("Down.")}, {"summary": ""}, {}])
async def test_without_a_summary_whole_exchanges_are_dropped(options):
    model = Worker(60, chatter="y" * 300, **options)
    agent = reader(model, size=10, compaction=Compaction() if options else Compaction(summarize_at=None))
    assert (await agent.run(TASK, session_id="s")).output == "done"
    assert set(await tiers(agent)) == {"drop"} and len(model.summaries) <= 3


async def test_an_overflow_compacts_and_retries_once():
    model = Worker(60, tell=False, chatter="y" * 300)
    assert (await reader(model).run(TASK)).output == "done"
    assert model.overflows
    always = ScriptedModel([call("page", n=1), *[ContextOverflow("Too long.")] * 9])
    with pytest.raises(ContextOverflow):
        await reader(always, size=9000).run(TASK)
    assert len(always.requests) == 3


async def test_a_summary_request_that_overflows_is_shrunk():
    small = Worker(0, window=700, tell=False)
    agent = reader(Worker(40, chatter="y" * 600), size=10, compaction=Compaction(model=small))
    await agent.run(TASK, session_id="s")
    assert small.overflows and set(await tiers(agent)) == {"summary"}


async def test_input_that_cannot_fit_is_an_error_and_is_never_cut():
    model = ScriptedModel(["fine"], context_window=1000)
    agent = Agent(model)
    with pytest.raises(ContextOverflow, match="Send less"):
        await agent.run("x" * 50_000, session_id="s")
    assert model.requests == []


async def test_the_session_recovers_from_input_that_could_not_fit():
    model = ScriptedModel(["notes", "fine"], context_window=1000)
    agent = Agent(model)
    with pytest.raises(ContextOverflow):
        await agent.run("x" * 50_000, session_id="s")
    assert (await agent.run("shorter", session_id="s")).output == "fine"
    assert all(len(message.text) < 4000 for request in model.requests for message in request.messages)


async def test_images_are_not_counted_as_text():
    assert not (await Agent(ScriptedModel(["ok"], context_window=8000)).run(["see", Image(b"x" * 10**6)])).compacted


async def test_it_can_be_turned_off():
    with pytest.raises(ContextOverflow):
        await reader(Worker(60), compaction=None).run(TASK)


async def test_it_runs_on_request_and_a_hook_can_write_the_summary(store):
    class Notes(Hook):
        def compaction(self, context, messages):
            return f"{len(messages)} earlier messages"

    model = ScriptedModel(["a", "b", "c"])
    async with Agent(model, store=store, hooks=[Notes()]).session() as session:
        assert not await session.compact()
        for text in ("one", "two"):
            await (await session.send(text)).text()
        assert await session.compact()
        await session.send("three")
    assert [message.text.splitlines()[-1] for message in model.requests[2].messages] == [
        "3 earlier messages",
        "b",
        "three",
    ]
    assert len(session.messages) == 6


@pytest.mark.parametrize("tell", [True, False])
@pytest.mark.parametrize(("size", "chatter"), [(2_000_000, ""), (10, "word " * 20_000)], ids=["result", "reply"])
async def test_one_exchange_many_times_the_window_does_not_end_the_run(tell, size, chatter):
    assert (await reader(Worker(2, tell=tell, chatter=chatter), size).run(TASK)).output == "done"


async def test_parallel_results_whose_previews_alone_overflow_are_summarised():
    model = ScriptedModel([[call("page", n=n) for n in range(200)], "Notes.", "done"], context_window=4000)
    assert (await reader(model).run(TASK)).output == "done"
    assert [message.text[-6:] for message in model.requests[-1].messages] == [TASK[-6:], "Notes."]
