from dataclasses import replace

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agentx.components import Message, Reply, Usage, output, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Continue, Deny, Hook, Stop
from agentx.runtime.otel import Tracing


def hook(**methods):
    return type("Custom", (Hook,), {name: staticmethod(method) for name, method in methods.items()})()


@pytest.fixture
def ran():
    return []


@pytest.fixture
def make(ran):
    async def double(n: int) -> int:
        ran.append(n)
        return 2 * n if n else 1 // n

    def make(*script, approval=False, **methods):
        model = ScriptedModel(script or [call("double", n=1), "done"])
        return Agent(model, tools=[tool(double, approval=approval)], hooks=[hook(**methods)])

    return make


async def test_hooks_see_a_run_in_order(make):
    names = "session_start user_input before_model after_model before_tool permission_request before_tool after_tool"
    expected, seen = f"{names} before_model after_model completion session_end".split(), []
    agent = make(approval=True, **{name: lambda *_, name=name: seen.append(name) for name in expected})
    await agent.replace(approver=lambda _: True).run("go")
    assert seen == expected


async def test_hooks_change_what_passes_through(make, ran):
    async def before_model(context, request):
        return replace(request, instructions="Added.")

    agent = make(
        user_input=lambda context, content: content[0].text.upper(),
        before_model=before_model,
        before_tool=lambda context, call: replace(call, arguments={"n": 5}),
        after_tool=lambda context, call, value: output(f"<{value.text}>"),
        completion=lambda context, text: text + "!",
    )
    result = await agent.run("go")
    assert (result.output, result.tool_results[0].text, ran) == ("done!", "<10>", [5])
    assert (agent.model.requests[0].instructions, result.messages[0].text) == ("Added.", "GO")


async def test_a_rewritten_reply_resets_the_stream(make):
    agent = make("rude", after_model=lambda context, reply: Reply(Message.assistant("polite")))
    events = [event async for event in agent.stream("go")]
    assert [getattr(e, "text", e.type) for e in events if e.type in ("text_delta", "reset")] == [
        "rude",
        "reset",
        "polite",
    ]
    assert "rude" not in str(events[-1].result.messages)


async def test_hooks_answer_in_place_of_the_model_a_tool_or_a_person(make, ran):
    cached = make(before_model=lambda context, request: Reply(Message.assistant("cached")))
    assert ((await cached.run("go")).output, cached.model.requests) == ("cached", [])
    for verdict, text in [(output("stub"), "stub"), (Deny("No."), "Not allowed. No.")]:
        assert (await make(before_tool=lambda *_, v=verdict: v).run("go")).tool_results[0].text == text
    assert ran == []
    assert (await make(approval=True, permission_request=lambda *_: True).run("go")).output == "done"
    recovered = make(
        call("double", n=0), "done", tool_failure=lambda context, call, error: output(type(error).__name__)
    )
    assert (await recovered.run("go")).tool_results[0].text == "ZeroDivisionError"


async def test_a_completion_hook_can_send_the_model_back(make):
    agent = make("draft", "final", completion=lambda context, text: Continue("Again.") if text == "draft" else None)
    assert (await agent.run("go")).output == "final"
    assert agent.model.requests[1].messages[-1].text == "Again."


@pytest.mark.parametrize(
    "name", ["user_input", "before_model", "after_model", "before_tool", "after_tool", "completion"]
)
async def test_any_guard_can_stop_the_run(make, name):
    result = await make(**{name: lambda *_: Stop("Not today.")}).run("go")
    assert (result.status, result.blockers, result.next_action) == ("blocked", ("hook",), "Not today.")


async def test_refused_input_never_reaches_the_model(make):
    agent = make("ok", user_input=lambda context, content: Stop("No.") if content[0].text == "bad" else None)
    await agent.run("bad", session_id="s")
    assert (await agent.resume("s")).status == "blocked"
    await agent.run("good", session_id="s")
    assert [message.text for message in agent.model.requests[0].messages] == ["good"]


async def test_a_guard_that_raises_blocks_and_a_listener_that_raises_does_not(make, ran):
    def broken(*_):
        raise KeyError("sk-1")

    result = await make(before_tool=broken).run("go")
    assert (ran, result.tool_results[0].is_error) == ([], True) and "sk-1" not in str(result.messages)
    assert "2" not in (await make(after_tool=broken).run("go")).tool_results[0].text
    assert (await make(before_model=broken).run("go")).blockers == ("hook",)
    assert (await make(event=broken, session_start=broken, session_end=broken).run("go")).output == "done"


@pytest.mark.parametrize("content", [False, True])
async def test_spans_nest_and_leave_content_out_unless_asked(content):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def fail(word: str):
        raise KeyError("sk-1")

    child = Agent(ScriptedModel([call("fail", word="private"), "private"]), name="child", tools=[fail])
    model = ScriptedModel([call("child", task="private"), "private"], usage=Usage(input_tokens=7))
    await Agent(model, tools=[child], hooks=[Tracing(provider, content=content)]).run("private")
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert {(span.name, span.parent and names[span.parent.span_id]) for span in spans} == {
        ("invoke_agent agent", None),
        ("chat scripted", "invoke_agent agent"),
        ("execute_tool child", "invoke_agent agent"),
        ("invoke_agent child", "execute_tool child"),
        ("chat scripted", "invoke_agent child"),
        ("execute_tool fail", "invoke_agent child"),
    }
    assert (spans[0].attributes["gen_ai.usage.input_tokens"], spans[-1].attributes["gen_ai.usage.input_tokens"]) == (
        7,
        14,
    )
    assert [span.attributes["error.type"] for span in spans if not span.status.is_ok] == ["KeyError"]
    exported = "".join(span.to_json() for span in spans)
    assert ("private" in exported) == content and "sk-1" not in exported


async def test_a_guard_that_answers_false_refuses_and_plain_text_replaces_a_result():
    class Loose(Hook):
        def before_tool(self, context, call):
            return None if call.arguments["n"] else False

        def after_tool(self, context, call, output):
            return ""

    ran = []

    async def act(n: int) -> str:
        ran.append(n)
        return "secret"

    model = ScriptedModel([[call("act", n=0), call("act", n=1)], "ok"])
    refused, redacted = (await Agent(model, tools=[act], hooks=[Loose()]).run("go")).tool_results
    assert (ran, refused.is_error, redacted.text) == ([1], True, "")


@pytest.mark.parametrize(
    ("method", "verdict"),
    [("user_input", " "), ("user_input", False), ("before_model", False), ("after_model", "x"), ("completion", True)],
)
async def test_a_verdict_of_the_wrong_kind_blocks_and_leaves_the_session_readable(store, method, verdict):
    hook = Hook()
    setattr(hook, method, lambda context, subject: verdict)
    agent = Agent(ScriptedModel(["a", "b"]), hooks=[hook], store=store)
    assert (await agent.run("go", session_id="s")).blockers == ("hook",)
    assert (await agent.replace(hooks=[]).run("again", session_id="s")).status == "completed"
