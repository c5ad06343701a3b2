"""A real model, so small that only plumbing can be asked of it. Tool calls come from holding it to a grammar."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import huggingface_hub
import pytest

from agentx.components import ContextOverflow, Message, ModelRequest, RequestRejected, ToolSpec
from agentx.providers import Settings, model
from agentx.runtime import Agent, Limits

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def folder():
    return Path(huggingface_hub.snapshot_download(TINY, allow_patterns=["*.json", "*.safetensors"]))


async def test_it_streams_is_cancelled_overflows_and_stays_quiet(folder, ask, capfd):
    local, events = model(f"local:{TINY}", settings=Settings(max_tokens=12)), []
    began = asyncio.Event()
    story = ModelRequest(messages=[Message.user("Tell a long story.")])
    task = asyncio.create_task(local.respond(story, lambda event: (events.append(event), began.set())))
    await began.wait()
    task.cancel()
    assert events[0].type == "progress" and "Loading" in events[0].text
    events.clear()
    reply = await ask(local, Message.user("What is the capital of France?"), events=events)
    deltas = [event.text for event in events if event.type == "text_delta"]
    assert "Paris" in reply.message.text and "".join(deltas) == reply.message.text and len(deltas) > 1
    assert reply.usage.input_tokens and reply.usage.cost == 0 and local.context_window == 8192
    assert (await ask(local, *story.messages)).finish == "length"
    with pytest.raises(ContextOverflow):
        await ask(local, Message.user("word " * 9000))
    await local.aclose()
    assert task.cancelled() and capfd.readouterr() == ("", "")


def saying(text):
    return Settings(extra={"grammar_type": "regex", "grammar": re.escape(text).replace("\\ ", " ")})


async def test_calls_written_as_text_run_and_are_not_shown(folder):
    seen = []

    def add(a: int):
        seen.append(a)

    text = 'a < b <tool_call>[{"name":"add","arguments":{"a":1}}]</tool_call><tool_call>{"name":"add","argu'
    async with Agent(model(f"local:{folder}", settings=saying(text)), tools=[add], limits=Limits(steps=2)) as agent:
        result = await agent.run("Go")
    said, results = result.messages[1:3]
    assert said.text == "a < b " and seen == [1, 1]
    assert [item.is_error for item in results.results] == [False, True]


async def test_a_template_that_takes_tools_gets_them_and_the_calls(folder, tmp_path, ask):
    for file in folder.iterdir():
        if file.is_file() and file.name != "tokenizer_config.json":
            (tmp_path / file.name).symlink_to(file)
    template = (
        "{% if tools[0].function.name != 'add' %}{{ raise_exception('no tools') }}{% endif %}"
        "{% if messages|length > 1 and (messages[1].tool_calls[0].function.name != 'add' or messages[2].role != 'tool') %}"
        "{{ raise_exception('no calls') }}{% endif %}{{ messages[-1].content }}"
    )
    config = json.loads((folder / "tokenizer_config.json").read_text()) | {"chat_template": template}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    local = model(f"local:{tmp_path}", settings=saying('<tool_call>{"name":"add","arguments":{"a":1}}</tool_call>'))
    seen = []

    def add(a: int):
        seen.append(a)

    async with Agent(local, tools=[add], limits=Limits(steps=2)) as agent:
        await agent.run("Go")
        assert seen == [1, 1]
        with pytest.raises(RequestRejected):
            await ask(local, tools=[ToolSpec(name="other", description="", parameters={"type": "object"})])


async def test_a_folder_without_a_model_is_a_clear_error(tmp_path, ask):
    with pytest.raises(RequestRejected, match="could not be loaded"):
        await ask(model(f"local:{tmp_path}"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_worker_does_not_outlive_a_killed_parent(folder):
    script = f"""
import asyncio
from agentx.components import Message, ModelRequest
from agentx.providers import model
asyncio.run(model("local:{folder}").respond(ModelRequest(messages=[Message.user("Hi")]), print))
"""
    with subprocess.Popen([sys.executable, "-uc", script], stdout=subprocess.PIPE) as parent:
        assert b"Loading" in parent.stdout.readline()
        [worker] = [
            pid
            for task in Path(f"/proc/{parent.pid}/task").iterdir()
            for pid in (task / "children").read_text().split()
        ]
        os.kill(parent.pid, signal.SIGKILL)

    def running():
        try:
            return "zombie" not in Path(f"/proc/{worker}/status").read_text()
        except OSError:
            return False

    while running():
        time.sleep(0.02)
