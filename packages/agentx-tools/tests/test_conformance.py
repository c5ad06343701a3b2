import itertools
import subprocess
import sys

import pytest

from agentx.components import ToolGroup, tool
from agentx.components.testing import ScriptedModel, call
from agentx.tools import files, llm_task, memory, shell, todos
from agentx.tools.conformance import check_toolset


@pytest.mark.parametrize(
    ("make", "sample"),
    [
        (files, call("write_file", path="a", content="x")),
        (files, call("grep", pattern="x")),
        (shell, call("shell", command="true")),
        (memory, call("memory_save", name="a", text="x")),
        (lambda root: todos(), call("todo_write", items=[])),
        (
            lambda root: ToolGroup([llm_task(ScriptedModel(itertools.repeat("1")))]),
            call("llm_task", prompt="?", schema={}),
        ),
    ],
)
async def test_our_toolsets_conform(root, make, sample):
    await check_toolset(lambda: make(root), sample)


def ping() -> str:
    """Answer."""
    return "pong"


class Restless(ToolGroup):
    async def tools(self, context):
        return [tool(ping, access="read")]


class Brittle(ToolGroup):
    async def aclose(self):
        self.members = ()


@pytest.mark.parametrize(
    ("make", "check"),
    [
        (lambda: ToolGroup([tool(ping)]), "tools_are_well_described"),
        (lambda: Restless([]), "requests_keep_their_prefix"),
        (lambda: Brittle([tool(ping, access="read")]), "it_opens_again_after_closing"),
    ],
)
async def test_a_faulty_toolset_fails_a_named_check(make, check):
    with pytest.raises(Exception, match=check):
        await check_toolset(make, call("ping"))


def test_importing_and_constructing_load_start_and_write_nothing(root):
    script = """
import sys
from agentx.tools import *
def refuse(event, arguments):
    assert event not in ("subprocess.Popen", "socket.connect", "os.mkdir"), event
sys.dont_write_bytecode = True
sys.addaudithook(refuse)
files("."), shell("."), web(), memory("notes"), todos(), llm_task(), mcp("a", command=["true"])
print(*{"httpx", "mcp", "tree_sitter", "jsonschema", "html_to_markdown", "wcmatch"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root) == b"\n"
