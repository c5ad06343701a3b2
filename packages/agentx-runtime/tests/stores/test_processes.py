"""Sessions shared with, and inherited from, real processes."""

import asyncio
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent, SessionBusy, SessionHandle

WORKER = Path(__file__).with_name("worker.py")
make_tools = runpy.run_path(str(WORKER))["make_tools"]


class Scene:
    """A worker process and this one, with one store and the same tools."""

    def __init__(self, address, store, folder):
        self.address, self.store, self.folder, self.worker = address, store, folder, None
        (folder / "effects").touch()

    async def start(self, *replies, until):
        """Start the worker, and wait for the effect of the tool named `until`."""
        command = [sys.executable, WORKER, self.address, self.folder, *replies]
        self.worker = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        while until not in self.effects():
            assert self.worker.poll() is None or until in self.effects(), self.worker.stdout.read()
            await asyncio.sleep(0.01)

    def effects(self, column=0):
        return [line.split()[column] for line in (self.folder / "effects").read_text().splitlines()]

    def agent(self, *script):
        return Agent(ScriptedModel(script), tools=make_tools(self.folder), store=self.store)

    def kill(self):
        self.worker.kill()
        self.worker.communicate()

    def go(self):
        (self.folder / "go").touch()

    async def ending(self):
        return (await asyncio.to_thread(self.worker.communicate))[0].strip()


@pytest.fixture
def scene(address, open_store, tmp_path):
    scene = Scene(address, open_store(address), tmp_path)
    yield scene
    if scene.worker and scene.worker.returncode is None:
        scene.kill()


async def test_an_email_sent_just_before_a_kill_is_not_sent_again(scene):
    await scene.start("note", "email", until="email")
    scene.kill()
    agent = scene.agent("done")
    for _ in range(2):
        result = await agent.resume("s")
        assert (result.blockers, [item.tool for item in result.pending]) == (("unknown_outcome",), ["email"])
    async with agent.session("s") as session:
        await session.settle(result.pending[0].id, "it arrived")
    result = await agent.resume("s")
    assert (result.output, result.tool_results[-1].text, scene.effects()) == ("done", "it arrived", ["note", "email"])


async def test_an_idempotent_call_reruns_after_a_kill_with_the_same_key(scene):
    await scene.start("fetch", until="fetch")
    scene.kill()
    scene.go()
    assert (await scene.agent("done").resume("s")).output == "done"
    first, second = scene.effects(column=1)
    assert first == second


async def test_a_message_after_a_kill_tells_the_model_what_is_unknown(scene):
    await scene.start("email+pay", until="email")
    scene.kill()
    agent = scene.agent("done")
    await agent.run("what happened?", session_id="s")
    *_, results, message = agent.model.requests[0].messages
    assert [result.text.split(":")[0] for result in results.results] == ["Outcome unknown", "Not run"]
    assert (message.text, scene.effects()) == ("what happened?", ["email"])


async def test_approving_one_of_two_calls_in_a_later_process_does_not_rerun_the_other(scene):
    await scene.start("note+pay", until="note")
    assert await scene.ending() == "blocked"
    [waiting] = await scene.store.sessions(status="blocked")
    async with SessionHandle(scene.store, waiting.id) as handle:
        await handle.approve(handle.pending[0].id)
    assert (await scene.agent("done").resume("s")).output == "done"
    assert scene.effects() == ["note", "pay"]


async def test_a_second_process_is_refused_but_can_send_input_and_follow_the_answer(scene):
    await scene.start("email", until="email")
    agent = scene.agent()
    for refused in (agent.resume("s"), agent.run("mine", session_id="s"), scene.store.delete("s")):
        with pytest.raises(SessionBusy, match="executed elsewhere"):
            await refused
    async with agent.session("s") as session:
        response = await session.send("one more thing")
        scene.go()
        assert await response.text() == "last heard: one more thing"
    assert await scene.ending() == "completed last heard: one more thing"


async def test_a_process_that_sent_input_carries_on_when_the_owner_dies(scene):
    await scene.start("email", until="email")
    async with scene.agent("inherited").session("s") as session:
        response = await session.send("one more thing")
        scene.kill()
        assert await response.text() == "inherited"
    assert scene.effects() == ["email"]


async def test_a_decision_reaches_a_run_in_another_process(scene):
    await scene.start("email+pay", until="email")
    async with SessionHandle(scene.store, "s") as handle:
        await handle.approve(handle.pending[0].id)
    scene.go()
    assert (await scene.ending()).startswith("completed")
    assert scene.effects() == ["email", "pay"]


async def test_an_abort_reaches_a_run_in_another_process(scene):
    await scene.start("email", until="email")
    async with SessionHandle(scene.store, "s") as handle:
        await handle.abort()
    assert await scene.ending() == "canceled"
    assert (await scene.agent("still here").run("hello", session_id="s")).output == "still here"


async def test_a_frozen_owner_that_was_taken_over_cannot_write(scene):
    await scene.start("fetch", "note", until="fetch")
    scene.worker.send_signal(signal.SIGSTOP)
    agent = scene.agent("mine now")
    with pytest.raises(SessionBusy):
        await agent.resume("s")
    scene.go()
    assert (await agent.resume("s", takeover=True)).output == "mine now"
    entries = await scene.store.read("s")
    scene.worker.send_signal(signal.SIGCONT)
    assert await scene.ending() in ("OwnershipLost", "completed mine now")  # whichever it learns first
    assert (await scene.store.read("s"), scene.effects()) == (entries, ["fetch", "fetch"])


def test_random_kills_and_freezes_break_no_rule(address):
    script = Path(__file__).parents[4] / "scripts" / "kill_test.py"
    run = subprocess.run([sys.executable, script, address, "--kills=25", "--freezes=3"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert "3 freezes" in run.stdout
