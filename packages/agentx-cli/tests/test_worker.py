import asyncio
import subprocess
import sys

from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent
from agentx.runtime.scheduler import Scheduler

APP = """
import sys
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent
from agentx.runtime.scheduler import Scheduler

def send():
    print("sending", flush=True)
    return sys.stdin.readline()

agent = Agent(ScriptedModel([call("send")]), tools=[send])
app = Scheduler("runs.db", {"mailer": agent})
"""
WORKER = [sys.executable, "-m", "agentx.cli", "worker"]


async def test_a_worker_runs_jobs_and_drains_when_told_to_stop(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    async with Scheduler(tmp_path / "runs.db", {"mailer": Agent(ScriptedModel(["done"]))}) as scheduler:
        await scheduler.submit("mailer", "go", id="job")
        with subprocess.Popen([*WORKER, "app:app"], cwd=tmp_path, text=True, **pipes) as worker:
            assert await asyncio.to_thread(worker.stdout.readline) == "sending\n"
            worker.terminate()
            assert [worker.stderr.readline().split()[0] for _ in range(2)] == ["Running", "Draining."]
            assert (worker.communicate("sent")[1], worker.returncode) == ("", 0)
        async with scheduler.worker():
            result = await scheduler.result("job")
    assert (result.output, result.tool_results[0].text) == ("done", "sent")


async def test_a_worker_keeps_to_its_concurrency_and_its_grace(tmp_path):
    (tmp_path / "app.py").write_text(APP.replace("sys.stdin.readline()", "__import__('time').sleep(600)"))
    async with Scheduler(tmp_path / "runs.db", {"mailer": Agent(ScriptedModel(["done"]))}) as scheduler:
        for name in "ab":
            await scheduler.submit("mailer", "go", id=name)
        command = [*WORKER, "app:app", "--concurrency", "1", "--grace", "0"]
        with subprocess.Popen(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE) as worker:
            try:
                assert await asyncio.to_thread(worker.stdout.readline) == "sending\n"
                worker.terminate()
                assert (worker.communicate(timeout=20)[0], worker.returncode) == ("", 0)  # the default grace is 30
            finally:
                worker.kill()
        async with scheduler.worker():
            assert (await scheduler.result("b")).output == "done"
            assert (await scheduler.result("a")).blockers == ("unknown_outcome",)


def test_anything_but_a_scheduler_is_refused(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    done = subprocess.run([*WORKER, "app:agent"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "agentx: app:agent is of type Agent. Name a Scheduler.\n")
