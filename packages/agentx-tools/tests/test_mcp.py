import asyncio
import base64
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from agentx.components import Image, ToolError
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, InvalidArgument
from agentx.providers.testing import PROVIDERS, StrictServer
from agentx.runtime import Agent, Permissions
from agentx.tools import McpUnavailable, mcp, mcp_servers
from agentx.tools.conformance import check_toolset

COMMAND = [sys.executable, "-S", str(Path(__file__).with_name("scripted_server.py"))]
LONG_NAME = "very_" * 15 + "long"


@pytest.fixture
async def server(root):
    yield (toolset := mcp("s", command=COMMAND, cwd=root, trusted=True, env={"TOKEN": "hunter2-hunter2"}))
    await toolset.aclose()


async def specs(toolset, context):
    return {tool.spec.name: tool.spec for tool in await toolset.tools(context)}


async def test_a_server_is_a_conforming_toolset(root):
    await check_toolset(lambda: mcp("s", command=COMMAND, cwd=root), call("s__echo"))


async def test_every_page_of_tools_is_listed_once(server, context):
    assert server.status.state == "idle"
    names = [tool.spec.name for tool in await server.tools(context)]
    assert len(names) == len(set(names)) == 13 and names[0] == "s__echo" and names[-1] == "s__either"
    assert (server.status.state, server.status.tools) == ("connected", 13)


async def test_a_union_at_the_root_of_a_schema_becomes_one_object(server, context):
    found = await specs(server, context)
    schema = found["s__either"].parameters
    assert schema["type"] == "object" and "anyOf" not in schema and schema["required"] == ["kind"]
    assert schema["properties"] == {
        "kind": {"anyOf": [{"const": "id"}, {"const": "name"}]},
        "id": {"type": "integer"},
        "name": {},
    }
    assert found["s__echo"].parameters == {"type": "object", "properties": {}}


async def test_awkward_names_schemas_and_images_pass_a_strict_provider(server, root):
    def reply(body):
        if len(body["messages"]) > 2:
            return "Done"
        names = {tool["function"]["description"]: tool["function"]["name"] for tool in body["tools"]}
        return [call(names["calendar.update"]), call(names[LONG_NAME]), call(names["picture"])]

    with StrictServer(reply) as provider:
        async with Agent(provider.model(), tools=[server]) as agent:
            assert (await agent.run("Go")).output == "Done"
    assert sorted((root / "calls").read_text().split()) == ["calendar.update", "picture", LONG_NAME]
    assert not provider.refusals


@pytest.mark.parametrize("name", PROVIDERS)
async def test_an_image_result_reaches_every_provider(server, context, name):
    [picture] = (await context.call(server, "s__picture")).content
    with StrictServer([call("s__picture"), "Seen"]) as provider:
        async with Agent(provider.model(name), tools=[server]) as agent:
            assert (await agent.run("Look")).output == "Seen"
    sent = json.dumps(provider.requests[-1]).replace("-", "+").replace("_", "/")  # Gemini's base64 is URL-safe
    assert (base64.b64encode(picture.data).decode() in sent, provider.refusals) == (True, [])


async def test_two_servers_with_one_name_are_an_error(server, root):
    with pytest.raises(InvalidArgument, match="already"):
        (group := mcp_servers()).add(server)
        group.add(mcp("s", command=COMMAND))
    async with Agent(ScriptedModel([]), tools=[server, mcp("s", command=COMMAND, cwd=root)]) as agent:
        with pytest.raises(AgentXError, match="Two tools are named"):
            await agent.run("Go")


async def test_an_image_is_an_image_and_not_text(server, context):
    [part] = (await context.call(server, "s__picture")).content
    assert isinstance(part, Image) and part.data.startswith(b"\x89PNG")


async def test_errors_and_floods_reach_the_model_in_bounds(server, context):
    failed, flood = [await context.call(server, name) for name in ("s__fail", "s__flood")]
    assert (failed.is_error, failed.text) == (True, "no such order")
    assert len(flood.text) < 31_000 and "Cut at" in flood.text


async def test_tools_ask_unless_the_server_is_trusted(server, root, context):
    for permissions, status in ((Permissions(), "blocked"), (Permissions(allow=["s__echo"]), "completed")):
        model, untrusted = ScriptedModel([call("s__echo"), "Done"]), mcp("s", command=COMMAND, cwd=root)
        async with Agent(model, tools=[untrusted], permissions=permissions) as agent:
            assert (await agent.run("Go")).status == status
    assert (root / "calls").read_text() == "echo\n"
    assert (await Agent(ScriptedModel([call("s__pid"), "Done"]), tools=[server]).run("Go")).status == "completed"
    assert (await specs(server, context))["s__echo"].access == "read"


async def test_the_host_names_the_servers_in_a_file_that_it_trusts(root, context):
    config = {"mcpServers": {name: {"command": COMMAND[0], "args": COMMAND[1:], "cwd": str(root)} for name in "ab"}}
    found = await specs(group := mcp_servers(config, trusted=["a"]), context)
    await group.aclose()
    assert (found["a__echo"].access, found["b__echo"].access) == ("read", "execute")
    with pytest.raises(InvalidArgument, match="no server 'c' to trust"):
        mcp_servers(config, trusted=["c"])


async def test_concurrent_runs_share_a_connection_and_finish_in_any_order(server, root, until):
    def run(name):
        return Agent(ScriptedModel([call(name), lambda r: r.messages[-1].results[0].text]), tools=[server]).run("Go")

    first = asyncio.create_task(run("s__hold"))
    await until((root / "calls").exists)
    assert [(await run("s__free")).output, (await first).output] == ["freed", "held"]


async def test_a_call_that_times_out_has_an_unknown_outcome(root):
    slow = mcp("s", command=COMMAND, cwd=root, trusted=True, timeout=0.2)
    async with Agent(ScriptedModel([call("s__hold")]), tools=[slow]) as agent:
        assert [pending.kind for pending in (await agent.run("Go")).pending] == ["unknown_outcome"]


async def test_a_changed_tool_list_is_picked_up_between_steps(server):
    model = ScriptedModel([call("s__grow"), call("s__grown"), "Done"])
    await Agent(model, tools=[server]).run("Go")
    assert ["s__grown" in [spec.name for spec in request.tools] for request in model.requests] == [False, True, True]


async def test_a_call_cut_off_by_a_crash_is_explained_and_never_resent(server, context, root, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with pytest.raises(ToolError, match=r"(?s)may or may not.*out of cheese, with token \*\*\*") as caught:
        await context.call(server, "s__crash")
    assert len(str(caught.value)) < 3000
    assert (await context.call(server, "s__echo", a=1)).text == 'echo {"a": 1}'
    assert (root / "calls").read_text() == "crash\necho\n"


async def test_a_server_that_died_while_idle_is_restarted(server, context, until):
    tools, pid = await server.tools(context), int((await context.call(server, "s__pid")).text)
    os.kill(pid, signal.SIGKILL)
    await until(lambda: not Path(f"/proc/{pid}").exists())
    second = (await context.call(server, "s__pid")).text
    await server.reconnect()
    assert len({str(pid), second, (await context.call(server, "s__pid")).text}) == 3
    assert await server.tools(context) is tools


@pytest.mark.parametrize(
    ("command", "message"),
    [(["sh", "-c", "echo missing config >&2; exit 1"], "missing config"), (["no-such-program"], "not found")],
)
async def test_a_server_that_dies_at_once_fails_the_run_with_its_last_output(command, message, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with pytest.raises(AgentXError, match=message):
        await Agent(ScriptedModel([]), tools=[broken := mcp("s", command=command)]).run("Go")
    assert broken.status.state == "failed" and message in broken.status.error


async def test_a_hung_handshake_has_a_deadline_and_its_group_is_reaped(root, pid_in, dies):
    hung = mcp("s", command=["sh", "-c", "sleep 999 & echo $! > pid; cat > /dev/null"], cwd=root, connect_timeout=1)
    with pytest.raises(McpUnavailable, match="no answer within 1 s"):
        await hung.connect()
    await dies(await pid_in(root / "pid"))


@pytest.mark.parametrize("spawning", [False, True])
async def test_closing_during_a_handshake_reaps_the_group(root, pid_in, dies, monkeypatch, spawning):
    def spawn(*arguments, **options):
        """Hold the event loop until the server has a child, then close before asyncio has finished starting it."""
        process = popen(*arguments, **options)
        if options.get("cwd") == str(root):
            while not ((root / "pid").exists() and (root / "pid").read_text()):
                time.sleep(0.01)
            closing.append(asyncio.create_task(hung.aclose()))
        return process

    popen, closing = subprocess.Popen, []
    if spawning:
        monkeypatch.setattr(subprocess, "Popen", spawn)
    hung = mcp("s", command=["sh", "-c", "sleep 999 & echo $! > pid; cat > /dev/null"], cwd=root)
    connecting = asyncio.create_task(hung.connect())
    pid = await pid_in(root / "pid")
    await (closing[0] if spawning else hung.aclose())
    await dies(pid)
    with pytest.raises(McpUnavailable, match="closed"):
        await connecting


async def test_a_server_gets_only_the_variables_it_is_given(server, context, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-host")
    text = (await context.call(server, "s__env")).text
    assert "hunter2" in text and "sk-host" not in text


@pytest.mark.parametrize("killed", [False, True])
async def test_a_script_that_never_closes_leaves_no_noise_and_no_server(root, killed, dies):
    script = f"""
import asyncio, os
from agentx.components.testing import FakeContext
from agentx.tools import mcp
server = mcp("s", command={COMMAND + ["--linger"] * killed})
async def main():
    print((await FakeContext().call(server, "s__pid")).text, flush=True)
    if {killed}:
        os.kill(os.getpid(), 9)
asyncio.run(main())
asyncio.run(main())
"""
    pipe = asyncio.subprocess.PIPE
    host = await asyncio.create_subprocess_exec(sys.executable, "-c", script, cwd=root, stdout=pipe, stderr=pipe)
    pids, noise = await host.communicate()
    assert (len(pids.split()), noise) == (1 if killed else 2, b"")
    for pid in pids.split():
        await dies(int(pid))


async def test_a_server_on_the_current_protocol_announces_changes(root, context):
    script = """
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("modern")
@server.tool()
async def grow(context: Context) -> dict[str, int]:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()
    return {"tools": 2}
server.run()
"""
    modern = mcp("m", command=[sys.executable, "-c", script])
    try:
        assert (await context.call(modern, "m__grow")).data == {"tools": 2}
        async with asyncio.timeout(30):
            while "m__grown" not in await specs(modern, context):
                await asyncio.sleep(0.01)
    finally:
        await modern.aclose()


async def test_servers_come_and_go_mid_session_and_a_broken_one_is_left_out(server, caplog):
    group = mcp_servers({"mcpServers": {"broken": {"command": "no-such-program"}}})

    async def add(request):
        group.add(server)
        return call("missing")

    async def remove(request):
        await group.remove("s")
        return call("s__echo")

    model = ScriptedModel([add, call("s__echo"), remove, "Done"])
    await Agent(model, tools=[group]).run("Go")
    assert [len(request.tools) for request in model.requests] == [0, 13, 13, 0]
    assert list(group.status) == ["broken"] and group.status["broken"].state == "failed"
    assert caplog.text.count("MCP server broken") == 1 and server.status.state == "idle"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_the_usual_json_file_is_read(root, context, encoding):
    entry = {"command": COMMAND[0], "args": COMMAND[1:], "cwd": str(root), "env": {"A": "${X}-${Y:-y}", "PORT": 80}}
    config = {"mcpServers": {"my server": entry | {"trusted": True}, "off": {"command": "x", "disabled": True}}}
    (root / "mcp.json").write_text(json.dumps(config, indent=2), encoding, newline="\r\n")
    group = mcp_servers(root / "mcp.json", variables={"X": "x"})
    text = (await context.call(group, "my_server__env")).text
    assert "'A': 'x-y'" in text and "'PORT': '80'" in text and list(group.status) == ["my_server"]
    assert {spec.access for spec in (await specs(group, context)).values()} == {"execute"}
    await group.aclose()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mcpServers": {},}', "line 1"),
        ("[]", "mcpServers"),
        ('{"mcpServers": {"a": {}}}', "either command or url"),
        ('{"mcpServers": {"a": {"command": "x", "args": "y"}}}', '"args" must be a list'),
        ('{"mcpServers": {"a": {"command": "${HOME}"}}}', "HOME} has no value"),
        ('{"mcpServers": {"a": {"type": "sse", "url": "http://a.test"}}}', "SSE"),
    ],
)
def test_a_bad_file_is_explained(root, text, message):
    (root / "mcp.json").write_text(text)
    with pytest.raises(InvalidArgument, match=message):
        mcp_servers(root / "mcp.json")
