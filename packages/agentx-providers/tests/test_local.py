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


def tools(name):
    return [ToolSpec(name=name, description="", parameters={"type": "object"})]


async def test_calls_written_as_text_are_read_and_not_shown(folder, ask):
    local, events = model(f"local:{folder}", settings=saying('a < b<tool_call>[{"name":"f"},1]')), []
    reply = await ask(local, tools=tools("f"), events=events)
    await local.aclose()
    assert "".join(event.text for event in events if event.type == "text_delta") == reply.message.text == "a < b"
    assert [(call.name, call.malformed is None) for call in reply.message.calls] == [("f", True), ("f", False)]


async def test_a_template_that_takes_tools_is_given_them(folder, tmp_path, ask):
    for file in folder.iterdir():
        if file.is_file() and file.name != "tokenizer_config.json":
            (tmp_path / file.name).symlink_to(file)
    template = "{% if tools[0].function.name != 'f' %}{{ raise_exception('no') }}{% endif %}{{ messages[-1].content }}"
    config = json.loads((folder / "tokenizer_config.json").read_text()) | {"chat_template": template}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    local = model(f"local:{tmp_path}", settings=saying('<tool_call>{"name":"f","arguments":{"a":1}}</tool_call>'))
    assert [(call.name, call.arguments) for call in (await ask(local, tools=tools("f"))).message.calls] == [
        ("f", {"a": 1})
    ]
    with pytest.raises(RequestRejected):
        await ask(local, tools=tools("other"))
    await local.aclose()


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
