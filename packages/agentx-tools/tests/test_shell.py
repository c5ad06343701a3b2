import asyncio
import os
import socket
import sys
import tempfile
from dataclasses import replace

import pytest

from agentx.components import ToolError
from agentx.core import InvalidArgument
from agentx.tools import shell


@pytest.fixture
async def tools(root):
    yield (toolset := shell(root))
    await toolset.aclose()


async def test_a_failing_command_is_a_normal_result_with_both_streams(tools, context, root):
    result = await context.call(tools, "shell", command="pwd; echo 失败 >&2; exit 3")
    assert (result.text, result.is_error, result.data) == (f"{root}\n失败\n[Exit code 3.]", False, {"exit_code": 3})


async def test_a_child_that_holds_the_pipe_neither_blocks_nor_survives(tools, context, root, pid_in, dies):
    result = await context.call(tools, "shell", command="sleep 999 & echo $! > pid; echo done")
    assert result.text.startswith("done\n") and "background=true" in result.text
    await dies(await pid_in(root / "pid"))


async def test_endless_output_is_stopped_and_cut(tools, context):
    result = await context.call(tools, "shell", command="yes")
    assert len(result.text) < 31_000 and "left out" in result.text and "256 MB" in result.text


async def test_long_output_keeps_its_start_and_end(tools, context):
    text = (await context.call(tools, "shell", command="seq 100000")).text
    assert text.startswith("1\n2\n") and text.endswith("100000\n[Exit code 0.]") and "redirect the output" in text


async def test_a_prompt_gets_no_input_and_no_terminal(tools, context):
    result = await context.call(tools, "shell", command="read -p 'Sure? ' x || echo no input; read x < /dev/tty")
    assert "no input" in result.text and result.data["exit_code"] == 1


async def test_a_timeout_kills_the_group_even_if_it_resists(tools, context, root, pid_in, dies):
    command = "trap '' TERM; sleep 999 & echo $! > a; timeout 999 sleep 999 & echo $! > b; echo begun; wait"
    result = await context.call(tools, "shell", command=command, timeout=2)
    assert "begun" in result.text and "Timed out after 2 s" in result.text and result.data == {"exit_code": None}
    for name in "ab":
        await dies(await pid_in(root / name))


async def test_the_hosts_timeout_is_the_default(root, context):
    assert "after 0.1 s" in (await context.call(shell(root, timeout=0.1), "shell", command="sleep 999")).text


async def test_cancelling_a_call_kills_its_command(tools, context, root, pid_in, dies):
    task = asyncio.create_task(context.call(tools, "shell", command="sleep 999 & echo $! > pid; wait"))
    pid = await pid_in(root / "pid")
    task.cancel()
    await dies(pid)


async def test_commands_get_none_of_the_hosts_secrets(root, context, monkeypatch):
    for name in ("OPENAI_API_KEY", "DATABASE_URL", "ANYTHING"):
        monkeypatch.setenv(name, "hunter2")
    monkeypatch.setenv("https_proxy", "http://me:hunter2@proxy.invalid")
    text = (await context.call(shell(root, env={"GIVEN": "yes"}), "shell", command="env")).text
    assert "hunter2" not in text and "GIVEN=yes" in text and "PATH=" in text


async def test_a_background_job_gives_new_output_and_can_be_killed(tools, context, root, pid_in, dies):
    command = "echo one; echo $$ > pid; sleep 999"
    job = (await context.call(tools, "shell", command=command, background=True)).data["job"]
    pid = await pid_in(root / "pid")
    while "one" not in (text := (await context.call(tools, "shell_output", job=job, wait=0.01)).text):
        pass
    assert text == "one\n[Still running.]"
    with pytest.raises(ToolError, match="no job"):
        await replace(context, session_id="other").call(tools, "shell_kill", job=job)
    assert (await context.call(tools, "shell_kill", job=job)).text == "[Killed.]"
    await dies(pid)


async def test_waiting_on_a_job_gives_its_exit_code(tools, context):
    job = (await context.call(tools, "shell", command="echo bye; exit 2", background=True)).data["job"]
    assert (await context.call(tools, "shell_output", job=job, wait=60)).text == "bye\n[Exit code 2.]"


async def test_jobs_are_limited_and_end_with_their_session(tools, context, root, pid_in, dies):
    for number in range(16):
        await context.call(tools, "shell", command=f"echo $$ > {number}; exec sleep 999", background=True)
    with pytest.raises(ToolError, match="16 jobs are running"):
        await context.call(tools, "shell", command="true", background=True)
    pid = await pid_in(root / "15")
    await tools.release(context.session_id)
    await dies(pid)


@pytest.mark.parametrize("background", [False, True])
async def test_commands_do_not_outlive_a_killed_host(root, background, pid_in, dies):
    script = f"""
import asyncio, time
from agentx.components.testing import FakeContext
from agentx.tools import shell
command = "sleep 0.2; sleep 999 & echo $! > pid; wait"
asyncio.run(FakeContext().call(shell("."), "shell", command=command, background={background}))
time.sleep(999)
"""
    host = await asyncio.create_subprocess_exec(sys.executable, "-c", script, cwd=root)
    try:
        pid = await pid_in(root / "pid")
    finally:
        host.kill()
        await host.wait()
    await dies(pid)


@pytest.mark.parametrize("arguments", [{"command": " "}, {"command": "a\0"}, {"command": "true", "timeout": -1}])
async def test_bad_arguments_are_refused(tools, context, arguments):
    with pytest.raises(ToolError):
        await context.call(tools, "shell", **arguments)


@pytest.mark.needs("bwrap")
async def test_the_sandbox_confines_writes_to_the_roots(root, context):
    (second := root.parent / "second").mkdir()
    # Not under /tmp, which the sandbox replaces.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as outside:
        command = f"touch in {second}/in; touch ../beside; touch {outside}/out"
        result = await context.call(shell([root, second], sandbox=True), "shell", command=command)
        assert "Read-only file system" in result.text and not os.listdir(outside)
    assert (root / "in").exists() and (second / "in").exists() and not (root.parent / "beside").exists()


@pytest.mark.needs("bwrap")
async def test_the_sandbox_has_no_network(root, context):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert (await context.call(shell(root), "shell", command=command)).data["exit_code"] == 0
        assert "refused" in (await context.call(shell(root, sandbox=True), "shell", command=command)).text


@pytest.mark.needs("bwrap")
async def test_the_sandbox_hides_credentials_in_the_home_folder(root, context, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    (root / ".ssh").mkdir()
    for name in (".ssh/id", ".netrc", "plain"):
        (root / name).write_text(f"in {name}\n")
    text = (await context.call(shell(root, sandbox=True), "shell", command="cat ~/.ssh/id ~/.netrc ~/plain")).text
    assert "in plain" in text and "in ." not in text


@pytest.mark.needs("bwrap")
async def test_a_sandboxed_job_ends_with_all_that_it_started(root, context, until):
    tools = shell(root, sandbox=True)
    command = "setsid flock held sh -c 'touch ready; sleep 999' & wait"
    job = (await context.call(tools, "shell", command=command, background=True)).data["job"]
    await until((root / "ready").exists)
    await context.call(tools, "shell_kill", job=job)
    assert (await context.call(tools, "shell", command="flock -w 30 held true")).data["exit_code"] == 0


async def test_an_unavailable_sandbox_is_an_error(root, context, tmp_path, monkeypatch, program):
    (tmp_path / "bash").symlink_to(program("bash"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidArgument, match="bubblewrap"):
        shell(root, sandbox=True)
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(ToolError, match=r"sandbox cannot start.*no namespaces"):
        await context.call(shell(root, sandbox=True), "shell", command="> ran")
    assert not (root / "ran").exists()
