"""Every test here runs on both engines."""

import asyncio
import itertools
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel

from agentx.components import AuthenticationFailed, ModelUnavailable, ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, DeadlineExceeded, InvalidArgument
from agentx.runtime import Agent, Limits, Permissions
from agentx.runtime.objective import Objective
from agentx.runtime.scheduler import JobNotFound
from agentx.runtime.workflow import Approval, Call, Wait, Workflow


def scripted(*script, **fields):
    return Agent(ScriptedModel(script), **fields)


def echo():
    return Agent(ScriptedModel(itertools.repeat(lambda request: request.messages[-1].text)))


def calling(*tools):
    def reply(request):
        return "done" if request.messages[-1].role == "tool" else call(request.messages[-1].text)

    return Agent(ScriptedModel(itertools.repeat(reply)), tools=tools)


@tool(approval=True)
def refund():
    return "paid"


async def test_a_job_runs_once_under_its_id_and_only_for_its_owner(scheduler):
    class Answer(BaseModel):
        total: int

    agent = scripted('{"total": 3}', output=Answer)
    client, worker = scheduler(agent=agent), scheduler(agent=agent)
    jobs = await asyncio.gather(*(each.submit("agent", "add", id="job", owner="ann") for each in (client, worker)))
    assert {job.status for job in jobs} == {"queued"}
    with pytest.raises(DeadlineExceeded):
        await client.result("job", owner="ann", timeout=0.01)
    async with worker.worker():
        assert (await client.result("job", owner="ann")).output == Answer(total=3)
        assert (await client.submit("agent", "add", id="job", owner="ann")).status == "completed"
    for prompt, owner in (("other", "ann"), ("add", "bob")):
        with pytest.raises(InvalidArgument, match="Choose another"):
            await client.submit("agent", prompt, id="job", owner=owner)
    for method in (client.status, client.result, client.cancel, client.resume):
        with pytest.raises(JobNotFound):
            await method("job", owner="bob")
    assert (await client.cancel("job", owner="ann")).status == "completed"
    assert [len(await client.jobs(**who)) for who in ({"owner": "ann"}, {}, {"all_owners": True})] == [1, 0, 1]
    assert len(agent.model.requests) == 1


async def test_waiting_jobs_hold_no_worker_and_deps_are_rebuilt_each_time(scheduler):
    built = []

    @tool(approval=True, direct=True)
    def pay(context: ToolContext):
        return context.deps

    async def deps(info):
        built.append(info.id)
        return f"{info.metadata.get('account')} {built.count(info.id)}"

    jobs = scheduler(options={"deps": deps}, payer=scripted(call("pay"), tools=[pay]), echo=echo())
    async with jobs.worker(concurrency=1):
        await jobs.submit("echo", "tomorrow", id="delayed", delay=timedelta(days=1))
        await jobs.submit("payer", "pay", id="asks", metadata={"account": "A7"})
        (pending,) = (await jobs.result("asks")).pending
        assert (await jobs.result((await jobs.submit("echo", "meanwhile")).id)).output == "meanwhile"
        assert [(await jobs.status(each)).status for each in ("delayed", "asks")] == ["scheduled", "blocked"]
        await jobs.approve("asks", pending.id, by="ann")
        assert (await jobs.result("asks")).output == "A7 2"
    assert "delayed" not in await jobs.store.prune(older_than=0)


async def test_a_decision_that_cannot_be_acted_on_yet_leaves_the_job_blocked(scheduler):
    write = tool(lambda: "ok", name="write", access="write")
    jobs = scheduler(agent=scripted([call("write"), call("write")], "done", tools=[write]))
    async with jobs.worker():
        await jobs.submit("agent", "go", id="job")
        first, second = (await jobs.result("job")).pending
        await jobs.approve("job", second.id)
        assert (await jobs.result("job", timeout=30)).pending == (first,)
        await jobs.deny("job", first.id, "no")
        assert [each.is_error for each in (await jobs.result("job")).tool_results] == [True, False]


async def test_a_delayed_job_does_not_start_early_even_if_it_is_steered(scheduler):
    jobs = scheduler(agent=scripted(lambda request: f"{time.time()} {len(request.messages)}"))
    at = datetime.now(UTC) + timedelta(seconds=1)
    await jobs.submit("agent", "go", id="job", at=at)
    await jobs.steer("job", "and this")
    async with jobs.worker():
        began, messages = (await jobs.result("job")).output.split()
    assert (float(began) >= at.timestamp(), messages) == (True, "2")


async def test_a_running_or_blocked_job_is_steered(scheduler, gate):
    agent = scripted(call("gate"), call("refund"), "done", tools=[gate, refund])
    client = scheduler(agent=agent)
    async with scheduler(agent=agent).worker():
        await client.submit("agent", "go", id="job")
        await gate.reached.wait()
        assert (await client.steer("job", "gently", key="k")).status == "running"
        gate.opened.set()
        assert (await client.result("job")).status == "blocked"
        await client.steer("job", "never mind")
        assert (await client.result("job")).output == "done"
        await client.steer("job", "gently", key="k")
        with pytest.raises(InvalidArgument, match="is completed"):
            await client.steer("job", "more")
    assert [request.messages[-1].text for request in agent.model.requests] == ["go", "gently", "never mind"]


async def test_a_job_is_canceled_in_any_state(scheduler, gate):
    agent = calling(gate, refund)
    client = scheduler(agent=agent)
    await client.submit("agent", "gate", id="queued")
    await client.cancel("queued")
    async with scheduler(agent=agent).worker():
        await client.submit("agent", "gate", id="delayed", delay=3600)
        await client.submit("agent", "gate", id="running")
        await client.submit("agent", "refund", id="blocked")
        await asyncio.gather(gate.reached.wait(), client.result("blocked"))
        for name in ("queued", "delayed", "running", "blocked"):
            assert (await client.cancel(name)).status == (await client.result(name)).status == "canceled"
    assert (gate.calls, len(await client.jobs(status="canceled"))) == (1, 4)
    assert (await client.status("running")).pending[0].kind == "unknown_outcome"
    with pytest.raises(InvalidArgument, match="was canceled"):
        await client.resume("running")


async def test_a_lane_is_limited_across_workers_and_holds_up_no_other(scheduler, gate, until):
    workers = [scheduler(options={"lanes": {"mail": 2}}, agent=calling(gate), echo=echo()) for _ in range(2)]
    jobs = workers[0]
    async with workers[0].worker(), workers[1].worker():
        mail = [await jobs.submit("agent", "gate", lane="mail") for _ in range(5)]
        await until(lambda: gate.calls >= 2)
        for _ in range(2):
            assert (await jobs.result((await jobs.submit("echo", "free")).id)).output == "free"
        assert (gate.calls, len(await jobs.jobs(status="queued"))) == (2, 3)
        gate.opened.set()
        assert [(await jobs.result(job.id)).output for job in mail] == ["done"] * 5


async def test_failures_are_retried_from_where_they_were_and_end_as_dead_letters(scheduler, gate):
    gate.opened.set()
    flaky = scripted(call("gate"), *[ModelUnavailable("Down.")] * 4, "done", tools=[gate])
    locked_out = scripted(AuthenticationFailed("Bad key."))
    jobs = scheduler(options={"retries": 2, "backoff": 0.01}, flaky=flaky, locked_out=locked_out)
    async with jobs.worker():
        for name, error in (("flaky", "Down."), ("locked_out", "Bad key.")):
            await jobs.submit(name, "go", id=name)
            with pytest.raises(AgentXError, match=f"dead: {error}"):
                await jobs.result(name)
        assert [(job.id, job.failures) for job in await jobs.dead_letters()] == [("locked_out", 1), ("flaky", 3)]
        await jobs.resume("flaky")
        assert (await jobs.result("flaky")).output == "done"
    assert (gate.calls, [job.id for job in await jobs.dead_letters()]) == (1, ["locked_out"])


async def test_a_failing_factory_backs_off_without_showing_its_text(scheduler, until):
    values = iter([KeyError("password"), None])

    def deps(info):
        if error := next(values):
            raise error

    jobs = scheduler(options={"deps": deps, "backoff": 1000}, echo=echo())
    async with jobs.worker():
        await jobs.submit("echo", "hi", id="job")
        (job,) = await until(lambda: jobs.jobs(status="retrying"))
        assert (job.error, job.due > time.time() + 800) == ("The deps factory failed with KeyError.", True)
        await jobs.resume("job")
        assert (await jobs.result("job")).output == "hi"


async def test_a_job_at_its_limit_goes_on_under_a_higher_one(scheduler, gate):
    gate.opened.set()
    jobs = scheduler(agent=calling(gate).replace(limits=Limits(steps=1)))
    async with jobs.worker():
        await jobs.submit("agent", "gate", id="job")
        assert (await jobs.result("job")).blockers == ("step_limit",)
        await jobs.resume("job", limits=Limits(steps=5))
        assert (await jobs.result("job")).output == "done"


async def test_a_schedule_fires_once_for_each_time_and_can_be_replaced_and_ended(scheduler, until):
    one, other = scheduler(echo=echo()), scheduler(echo=echo())
    yearly = await one.schedule("echo", "old", id="tick", cron="0 9 1 1 *", timezone="Asia/Kolkata")
    assert f"{datetime.fromtimestamp(yearly.due, UTC):%m-%d %H:%M}" == "01-01 03:30"

    async def fired():
        done = await one.jobs(status="completed")
        return done if len(done) >= 2 else None

    async with one.worker(), other.worker():
        for each in (one, other):
            await each.schedule("echo", "new", id="tick", cron="* * * * * *")
        for job in await until(fired):
            result = await one.result(job.id)
            assert (job.id[:5], result.output, result.steps) == ("tick@", "new", 1)
        assert (await one.cancel("tick")).status == "canceled"
    assert (await one.schedule("echo", "new", id="tick", cron="* * * * * *")).status == "scheduled"


async def test_workflows_and_objectives_are_jobs_too(scheduler):
    def double(n: int):
        return 2 * n

    nodes = {"nap": Wait(0.3), "ok": Approval("Go on?"), "sum": Call(double, {"n": "${input.n}"})}
    goal = Objective("Say it", criteria={"said": lambda output: True}, strategies=echo())
    jobs = scheduler(flow=Workflow(nodes, output="${sum}"), sleeper=Workflow({"nap": Wait(3600)}), goal=goal)
    async with jobs.worker(concurrency=1):
        await jobs.submit("sleeper", id="sleeper")
        await jobs.submit("flow", {"n": 21}, id="flow")
        await jobs.submit("goal", id="goal")
        await jobs.approve("flow", (await jobs.result("flow")).pending[0].id)
        assert (await jobs.result("flow")).output == 42
        assert len((await jobs.result("goal")).attempts) == 1
        assert (await jobs.status("sleeper")).status == "scheduled"
        assert (await jobs.cancel("sleeper")).status == "canceled"


@pytest.mark.parametrize("task", ["agent", "flow", "parent"])
async def test_a_drain_lets_a_call_finish_and_another_worker_carries_on(scheduler, gate, until, task):
    after = []
    flow = Workflow({"gate": Call(gate), "next": Call(tool(lambda: after.append(1), name="note"))})
    agent = scripted(call("gate"), lambda _: str(after.append(1)), tools=[gate])
    jobs = scheduler(agent=agent, flow=flow, parent=scripted(call("agent", task="go"), "done", tools=[agent]))
    async with jobs.worker():
        await jobs.submit(task, "go", id="job")
        await gate.reached.wait()
        asyncio.get_running_loop().call_later(0.1, gate.opened.set)
    assert ((await jobs.status("job")).status, after) == ("queued", [])
    async with jobs.worker():
        assert (await jobs.result("job")).status == "completed"
    assert (gate.calls, after) == (1, [1])


async def test_a_call_that_outlasts_the_grace_is_not_repeated_unasked(scheduler, gate):
    jobs = scheduler(agent=calling(gate))
    async with jobs.worker(grace=0):
        await jobs.submit("agent", "gate", id="job")
        await gate.reached.wait()
    gate.opened.set()
    async with jobs.worker():
        (pending,) = (await jobs.result("job")).pending
        assert (pending.kind, gate.calls) == ("unknown_outcome", 1)
        await jobs.retry("job", pending.id)
        assert ((await jobs.result("job")).output, gate.calls) == ("done", 2)


def freeze(process, backend):
    """A process frozen inside a SQLite write would keep the file locked for everyone, so pick another moment."""
    while True:
        process.send_signal(signal.SIGSTOP)
        try:
            for path in backend[1:3] if backend[0] == "sqlite" else ():
                with closing(sqlite3.connect(path, timeout=0)) as db:
                    db.execute("BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError:
            process.send_signal(signal.SIGCONT)
            time.sleep(0.05)


@pytest.mark.parametrize("fate", ["killed", "frozen"])
async def test_a_lost_workers_job_moves_on_and_that_worker_cannot_write(scheduler, backend, gate, fate):
    jobs = scheduler(lease=2, agent=calling(gate))
    await jobs.submit("agent", "gate", id="job")
    command = [sys.executable, Path(__file__).with_name("lost_worker.py"), *backend]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lost:
        try:
            assert await asyncio.to_thread(lost.stdout.readline) == b"calling\n"
            lost.kill() if fate == "killed" else freeze(lost, backend)
            async with jobs.worker():
                (pending,) = (await jobs.result("job")).pending
                if fate == "frozen":
                    lost.stdin.close()
                    lost.send_signal(signal.SIGCONT)
                    assert await asyncio.to_thread(lost.wait) == 0
                await jobs.settle("job", pending.id, "checked")
                assert (await jobs.result("job")).output == "done"
        finally:
            lost.kill()
    assert gate.calls == 0
    assert "lost worker" not in repr(await jobs.store.read("job"))


async def test_a_job_longer_than_its_lease_stays_with_its_worker(scheduler):
    @tool
    async def slow():
        await asyncio.sleep(3)

    jobs = scheduler(lease=2, agent=calling(slow))
    async with jobs.worker():
        await jobs.submit("agent", "slow", id="job")
        assert (await jobs.result("job")).status == "completed"


async def test_an_agent_schedules_lists_and_cancels_only_its_own_jobs(scheduler):
    jobs = scheduler(echo=echo())
    await jobs.submit("echo", "the host's", id="hosts", owner="ann", delay=3600)
    script = [
        call("schedule_job", input="weekly", cron="0 9 * * MON", timezone="Europe/Paris"),
        call("schedule_job", input="spin", cron="* * * * * *"),
        call("schedule_job", input="later", at="2099-07-01T09:00", timezone="Europe/Paris"),
        call("schedule_job", input="one too many"),
        call("cancel_job", id="hosts"),
        call("list_jobs"),
        lambda request: call("cancel_job", id=request.messages[2].results[0].text.split('"')[3]),
        call("schedule_job", input="now"),
        "done",
    ]
    agent = scripted(*script, tools=[jobs.tools("echo", max_jobs=2)], permissions=Permissions(mode="accept-edits"))
    results = (await agent.run("plan", owner="ann", metadata={"account": "A7"})).tool_results
    assert [each.is_error for each in results] == [False, True, False, True, True, False, False, False]
    assert "2099-07-01T07:00:00+00:00" in results[2].text
    assert "weekly" in results[5].text and "hosts" not in results[5].text
    (queued,) = await jobs.jobs(status="queued", owner="ann")
    assert (await jobs.store.info(queued.id, owner="ann")).metadata["account"] == "A7"
    async with jobs.worker():
        assert (await jobs.result(queued.id, owner="ann")).output == "now"
