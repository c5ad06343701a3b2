import asyncio

import pytest

from agentx.components import Message, ModelUnavailable, Text, ToolCall, ToolResult, ToolSpec
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError
from agentx.runtime import Agent, Limits
from agentx.runtime.sources import Driver, Source, SourceMessage


class App(Source):
    def __init__(self, name, *messages, tools=(), **declared):
        self.name, self.items, self.listeners, self.executed = name, list(messages), [], []
        self.specs = [ToolSpec(name=tool, description="", parameters={"type": "object"}, **declared) for tool in tools]

    async def messages(self):
        return self.items

    async def tools(self):
        return self.specs

    async def execute(self, call):
        self.executed.append(call.name)
        await asyncio.sleep(call.arguments.get("seconds", 0))
        return f"{self.name} did it"

    def subscribe(self, changed):
        self.listeners.append(changed)
        return lambda: self.listeners.remove(changed)

    def say(self, text):
        self.items.append(SourceMessage(text, len(self.items)))
        for listener in self.listeners:
            listener()


def texts(request):
    return [message.text for message in request.messages]


async def test_messages_merge_by_time_with_static_first_and_live_replaced_last():
    chat = App("chat", SourceMessage("late", 3), SourceMessage("tie one", 1), SourceMessage("Rules.", 9, "static"))
    board = App("board", SourceMessage("2 open", 0, "live"), SourceMessage("tie two", 1))
    model = ScriptedModel(["a", "b"])
    async with Driver(Agent(model, instructions="Help."), [chat, board]) as driver:
        await driver.trigger()
        assert await driver.trigger() is None
        board.items[0] = SourceMessage("1 open", 0, "live")
        await driver.trigger()
    first, second = model.requests
    assert first.instructions == "Help.\n\n[chat] Rules."
    assert texts(first) == ["[chat] tie one\n[board] tie two\n[chat] late", "[board] 2 open"]
    assert texts(second)[-1] == "[board] 1 open" and "2 open" not in str(second.messages)


async def test_a_sources_own_calls_stay_beside_their_results_and_never_run():
    made = Message("assistant", (ToolCall("c", "move", {}),))
    done = Message("tool", (ToolResult("c", "move", (Text("moved"),)),))
    board = App("board", SourceMessage("start", 0), SourceMessage(made, 1), SourceMessage(done, 3), tools=["move"])
    model = ScriptedModel(["ok"])
    async with Driver(Agent(model), [board, App("chat", SourceMessage("between", 2))]) as driver:
        await driver.trigger()
    assert [message.role for message in model.requests[0].messages] == ["user", "assistant", "tool", "user"]
    assert board.executed == []


async def test_calls_reach_their_source_within_the_timeout_and_step_limit():
    one, two = App("one", SourceMessage("go"), tools=["a"]), App("two", tools=["b"], access="read")
    agent = Agent(ScriptedModel([[call("a"), call("b", seconds=60)], call("b")]), limits=Limits(steps=2))
    replies, results = [], []
    async with Driver(
        agent, [one, two], tool_timeout=0.3, on_reply=replies.append, on_tool_result=results.append
    ) as driver:
        assert (await driver.trigger()).blockers == ("step_limit",)
    assert (one.executed, two.executed, len(replies)) == (["a"], ["b", "b"], 2)
    assert [item.text for item in results] == ["one did it", "b timed out after 0.3 s.", "two did it"]


async def test_a_burst_is_one_run_and_updates_during_it_cause_one_more():
    chat, results = App("chat"), asyncio.Queue()

    async def interrupted(request):
        chat.say("c")
        await asyncio.sleep(0.05)
        chat.say("d")
        return "first"

    model = ScriptedModel([interrupted, "second"])
    async with Driver(Agent(model), [chat], debounce=0.01, on_result=results.put_nowait) as driver:
        chat.say("a")
        chat.say("b")
        assert [(await results.get()).output for _ in range(2)] == ["first", "second"]
        assert await driver.trigger() is None
    assert texts(model.requests[1]) == ["[chat] a\n[chat] b", "first", "[chat] c\n[chat] d"]
    assert chat.listeners == []


async def test_constant_updates_cannot_put_a_run_off_for_ever():
    chat, results = App("chat"), []
    async with Driver(Agent(ScriptedModel(["ok"] * 9)), [chat], debounce=60, max_wait=0.05, on_result=results.append):
        while not results:
            chat.say("more")
            await asyncio.sleep(0.005)
    assert results[0].output == "ok"


async def test_a_paused_driver_catches_up_when_resumed():
    chat, results, model = App("chat"), asyncio.Queue(), ScriptedModel(["ok"])
    async with Driver(Agent(model), [chat], debounce=0, on_result=results.put_nowait) as driver:
        driver.pause()
        chat.say("hello")
        await asyncio.sleep(0.05)
        assert model.requests == []
        driver.resume()
        assert (await results.get()).output == "ok"


async def test_unchanged_input_runs_again_only_after_a_failure_also_across_restarts(store):
    chat, agent = App("chat", SourceMessage("hi")), Agent(ScriptedModel([ModelUnavailable("Down."), "ok"]), store=store)
    async with Driver(agent, [chat], session_id="s") as driver:
        with pytest.raises(AgentXError):
            await driver.trigger()
        assert (await driver.trigger()).output == "ok"
    async with Driver(agent, [chat], session_id="s") as driver:
        assert await driver.trigger() is None


async def test_a_failing_source_is_reported_and_the_others_go_on():
    class Broken(App):
        async def messages(self):
            raise OSError("gone")

    errors, sources = [], [App("chat", SourceMessage("hi"), tools=["a"]), Broken("broken", tools=["a"])]
    async with Driver(Agent(ScriptedModel(["ok"])), sources, on_error=lambda *error: errors.append(error)) as driver:
        assert (await driver.trigger()).output == "ok"
    assert {(name, type(error).__name__) for name, error in errors} == {
        ("broken", "OSError"),
        ("broken", "InvalidArgument"),
    }


async def test_news_does_not_void_a_pending_approval():
    chat = App("chat", SourceMessage("hi"), tools=["ban"], approval=True)
    async with Driver(
        Agent(ScriptedModel([call("ban"), "banned", "noted"])), [chat], debounce=60, max_wait=60
    ) as driver:
        pending = (await driver.trigger()).pending[0]
        chat.say("news")
        assert await driver.trigger() is None
        await driver.session.approve(pending.id)
        assert [(await driver.trigger()).output for _ in range(2)] == ["banned", "noted"]
    assert chat.executed == ["ban"]


@pytest.mark.parametrize("wrong", [{"timestamp": "noon"}, {"content": {"a": 1}}, {"kind": "Live"}])
async def test_a_source_with_malformed_messages_or_tools_does_not_stop_the_others(wrong):
    class Sloppy(Source):
        name = "sloppy"

        async def messages(self):
            return [SourceMessage(**{"content": "x"} | wrong)]

        async def tools(self):
            return [{"name": "move"}]

    failed, sources = set(), [Sloppy(), App("chat", SourceMessage("hi"))]
    async with Driver(Agent(ScriptedModel(["ok"])), sources, on_error=lambda name, _: failed.add(name)) as driver:
        assert ((await driver.trigger()).output, failed) == ("ok", {"sloppy"})


async def test_closing_from_a_callback_is_refused_and_does_not_hang(caplog):
    agent, chat = Agent(ScriptedModel(["ok"])), App("chat", SourceMessage("hi"))
    async with Driver(agent, [chat], on_result=lambda result: driver.aclose()) as driver:
        assert (await driver.trigger()).output == "ok"
    assert "create_task(driver.aclose())" in caplog.text
