import re

import pytest

from agentx.components import ToolError
from agentx.components.testing import FakeContext, ScriptedModel, call
from agentx.runtime import Agent, Permissions
from agentx.tools import memory

NOTES = {
    "travel": "Prefers window seats when flying. Flies from Lisbon.",
    "food": "Allergic to peanuts. Likes the café by the window.",
    "饮食": "用户喜欢喝绿茶，不吃辣。",
    "工作": "用户在上海的茶叶公司工作，用Python写代码。",
    "diary": "Nothing much. " * 500 + "The spare key is under the pot. " + "Nothing much. " * 500,
}


@pytest.fixture
async def use(root, context):
    toolset = memory(root)
    for name, text in NOTES.items():
        await FakeContext().call(toolset, "memory_save", name=name, text=text)
    return lambda tool, **arguments: context.call(toolset, tool, **arguments)


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("preferred window seat", ["travel", "food"]),
        ("CAFE", ["food"]),
        ("绿茶", ["饮食", "工作"]),
        ("辣", ["饮食"]),
        ("python", ["工作"]),
        ('travel" OR (NEAR *', ["travel"]),
        ("?!", []),
    ],
)
async def test_search_is_ranked(use, query, names):
    assert re.findall("^## (.*)", (await use("memory_search", query=query)).text, re.MULTILINE) == names


async def test_a_long_note_shows_its_best_part(use):
    text = (await use("memory_search", query="spare key")).text
    assert "spare key" in text and "memory_read" in text and len(text) < 700


async def test_notes_are_files_that_people_can_edit(use, root):
    assert (root / "default/travel.md").read_text() == NOTES["travel"]
    await use("memory_search", query="Lisbon")
    (root / "default/travel.md").write_text("Moved to Porto.\n", "utf-16", newline="\r\n")
    await use("memory_delete", name="food")
    assert (await use("memory_search", query="Porto")).text == "## travel\nMoved to Porto."
    assert "No notes" in (await use("memory_search", query="Lisbon peanuts")).text
    assert set((await use("memory_search")).text.split()) == NOTES.keys() - {"food"}


async def test_a_note_is_only_replaced_once_read(use):
    with pytest.raises(ToolError, match="have not seen"):
        await use("memory_save", name="food", text="Likes tea.")
    await use("memory_read", name="food")
    await use("memory_save", name="food", text="Likes tea.")
    assert (await use("memory_read", name="food.md")).text == "Likes tea."


@pytest.mark.parametrize("name", ["../x", "a/b", "a\\b", "", "..", "x" * 300])
async def test_a_name_is_not_a_path(use, name):
    with pytest.raises(ToolError, match="name"):
        await use("memory_save", name=name, text="x")


async def test_memory_lasts_across_sessions_for_its_owner_alone(root):
    async def run(owner, step):
        model = ScriptedModel([step, lambda request: request.messages[-1].results[0].text])
        agent = Agent(model, tools=[memory(root / "memory")], permissions=Permissions(allow=["memory_*"]))
        return (await agent.run("Go", owner=owner)).output

    assert "No notes" in await run("ann", call("memory_search", query="tea")) and not list(root.iterdir())
    await run("ann", call("memory_save", name="drink", text="Likes tea"))
    owners = ("ann", "Ann", "../ann", "default", None)
    assert [owner for owner in owners if "Likes" in await run(owner, call("memory_search", query="tea"))] == ["ann"]
