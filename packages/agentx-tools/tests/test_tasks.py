import pytest

from agentx.components import ToolError, ToolGroup
from agentx.components.testing import FakeContext, ScriptedModel, call
from agentx.runtime import Agent, Permissions
from agentx.tools import llm_task, todos

SCHEMA = {"type": "object", "properties": {"mood": {"enum": ["good", "bad"]}}, "required": ["mood"]}


async def test_the_list_belongs_to_its_session_and_works_in_plan_mode():
    items = [{"text": "Read", "status": "done"}, {"text": "Write"}]
    read = [call("todo_read"), lambda request: request.messages[-1].results[0].text]
    model = ScriptedModel([call("todo_write", items=items), "Done", *read, *read])
    agent = Agent(model, tools=[todos()], permissions=Permissions(mode="plan"))
    outputs = [(await agent.run("Go", session_id=name)).output for name in "aab"]
    assert outputs == ["Done", "[x] Read\n[ ] Write", "The list is empty."]


async def test_the_list_is_bounded(context):
    with pytest.raises(ToolError, match="at most 100"):
        await context.call(todos(), "todo_write", items=[{"text": "x"}] * 101)


async def test_a_task_is_one_call_without_tools_or_history():
    model = ScriptedModel(
        [call("llm_task", prompt="Judge: lovely", schema=SCHEMA), '```json\n{"mood": "good"}\n```', "Ok"]
    )
    await Agent(model, tools=[llm_task()]).run("Go")
    _, task, last = model.requests
    assert (task.tools, task.output_schema, [m.text for m in task.messages]) == ((), SCHEMA, ["Judge: lovely"])
    assert last.messages[-1].results[0].data == {"mood": "good"}


async def test_a_slow_task_times_out():
    model = ScriptedModel([call("llm_task", prompt="?", schema={}), "Gave up"])
    await Agent(model, tools=[llm_task(ScriptedModel(["1"], delay=999), timeout=0.05)]).run("Go")
    [result] = model.requests[-1].messages[-1].results
    assert result.is_error and "0.05" in result.text


@pytest.mark.parametrize(
    ("schema", "answer", "message"),
    [
        (SCHEMA, '{"mood": "fine"}', r"at \$.mood"),
        (SCHEMA, "Good, I think", "not JSON"),
        ({"type": "thing"}, "1", "not a valid JSON Schema"),
        ({"$ref": "urn:elsewhere"}, "1", "cannot be used"),
        ({"$ref": "#"}, "1", "cannot be used"),
        ({"pattern": "^(a+)+$"}, f'"{"a" * 100}!"', "does not match"),
    ],
)
async def test_a_bad_answer_or_schema_is_explained(schema, answer, message):
    with pytest.raises(ToolError, match=message):
        await FakeContext().call(ToolGroup([llm_task(ScriptedModel([answer]))]), "llm_task", prompt="?", schema=schema)
