"""Jobs a second on each engine, workers that are killed and frozen, and 500 event streams that reconnect.

    python scripts/bench/workers.py [speed] [faults] [streams]

It starts PostgreSQL and Temporal's development server on loopback, and exits non-zero on a miss. POSIX only.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp

from agentx.components import ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, PostgresStore, SQLiteStore
from agentx.runtime.scheduler import Scheduler, TemporalEngine

HERE = Path(__file__).resolve().parent
EFFECTS, CONCURRENCY, TOKEN = 2, 16, "bench-token-0123456789"


def __getattr__(name):
    """What `agentx worker workers:app` and `agentx serve workers:agent` load."""
    if name not in ("app", "agent"):
        raise AttributeError(name)
    return (scheduler if name == "app" else talker)(**json.loads(os.environ["BENCH"]))


def scheduler(folder, postgres=None, temporal=None, pause=0, lease=30):
    @tool
    async def effect(context: ToolContext, number: int):
        """Not idempotent: every call adds a line to the ledger."""
        with open(f"{folder}/ledger", "a") as ledger:
            ledger.write(f"{context.session_id} {number} {os.getpid()}\n")
        await asyncio.sleep(pause)

    def reply(request):
        done = len(request.messages) // 2
        return call("effect", number=done) if done < EFFECTS else "done"

    tasks = {"agent": Agent(ScriptedModel(itertools.repeat(reply)), tools=[effect])}
    if not temporal:
        return Scheduler(f"{folder}/runs.db", tasks)
    engine = TemporalEngine(temporal, queue=Path(folder).name, lease=lease)
    return Scheduler(PostgresStore(postgres), tasks, engine=engine)


def talker(folder):
    def reply(request):
        return ["word " * 10, call("look")] if len(request.messages) < 5 else "word " * 10

    look = tool(lambda: "seen", name="look")
    return Agent(
        ScriptedModel(itertools.repeat(reply), delay=0.05), tools=[look], store=SQLiteStore(f"{folder}/runs.db")
    )


def program(name):
    folders = [os.environ["PATH"], HERE.parents[1] / ".tools/bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or sys.exit(f"{name} is missing.")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def process(*command, **options):
    with subprocess.Popen(command, text=True, **options) as started:
        try:
            yield started
        finally:
            started.kill()


@contextmanager
def servers():
    programs, user = Path(program("initdb")).resolve().parent, "postgres" if os.geteuid() == 0 else None
    with ExitStack() as stack:
        folder, database, engine = stack.enter_context(tempfile.TemporaryDirectory()), free_port(), free_port()
        if user:
            shutil.chown(folder, user)

        def postgres(name, *words):
            command = [programs / name, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        start = f"server start-dev --headless --ip 127.0.0.1 --port {engine}".split()
        temporal = stack.enter_context(
            process(program("temporal"), *start, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        )
        postgres("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        postgres("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-p {database} -h 127.0.0.1 -k {folder}", "start")
        stack.callback(postgres, "pg_ctl", "-w", "-m", "immediate", "stop")
        temporal.stdout.readline()
        yield {"postgres": f"postgresql://postgres@127.0.0.1:{database}/postgres", "temporal": f"127.0.0.1:{engine}"}


@contextmanager
def agentx(config, *words):
    """Yields the process, once it has printed that it is up, and that line."""
    env, log = os.environ | {"BENCH": json.dumps(config), "AGENTX_HTTP_TOKEN": TOKEN}, tempfile.NamedTemporaryFile()  # noqa: SIM115
    with log, process(sys.executable, "-m", "agentx.cli", *words, cwd=HERE, env=env, stdout=log, stderr=log) as started:
        while not (said := re.search(r"^(Running|Serving).*(?=\n)", Path(log.name).read_text(), re.MULTILINE)):
            if started.poll() is not None:
                sys.exit(Path(log.name).read_text())
            time.sleep(0.05)
        yield started, said[0]


def ledger(folder):
    file = Path(folder, "ledger")
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


async def each(work, items, width=16):
    slots = asyncio.Semaphore(width)

    async def one(item):
        async with slots:
            return await work(item)

    return await asyncio.gather(*map(one, items))


async def speed(name, count, backend):
    with tempfile.TemporaryDirectory() as folder:
        config = {"folder": folder, **backend}
        async with scheduler(**config) as jobs:
            with agentx(config, "worker", "workers:app"):
                await jobs.result((await jobs.submit("agent", "warm up")).id)
                began = time.perf_counter()
                submitted = await each(lambda _: jobs.submit("agent", "go"), range(count))
                results = await each(lambda job: jobs.result(job.id), submitted)
                seconds = time.perf_counter() - began
            await jobs.store.aclose()
    print(f"{name}: {count / seconds:.0f} jobs/s ({count} jobs of {EFFECTS + 1} steps, submit to result, one worker)")
    return all(result.output == "done" for result in results)


async def faults(backend, count=200):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        config = {"folder": folder, "pause": 0.3, "lease": 5, **backend}
        command = ("worker", "workers:app", "--concurrency", str(CONCURRENCY))
        killed, frozen, _ = (stack.enter_context(agentx(config, *command))[0] for _ in range(3))

        async def strike():
            for victim, number in ((killed, signal.SIGKILL), (frozen, signal.SIGSTOP)):
                seen = max(len(ledger(folder)), count // 4)
                while str(victim.pid) not in [pid for *_, pid in ledger(folder)[seen:]]:  # so it is inside a call
                    await asyncio.sleep(0.005)
                victim.send_signal(number)

        async with scheduler(**config) as jobs:
            began, striking = time.perf_counter(), asyncio.create_task(strike())
            ids = [job.id for job in await each(lambda _: jobs.submit("agent", "go"), range(count))]
            await striking
            blocked = [result for result in await each(jobs.result, ids) if result.status == "blocked"]
            heads = [(await jobs.store.info(name)).head for name in ids]
            frozen.send_signal(signal.SIGCONT)
            await asyncio.sleep(2)  # its chance to do harm
            frozen.terminate()
            await asyncio.to_thread(frozen.wait)
            late = sum([(await jobs.store.info(name)).head for name in ids]) - sum(heads)
            done_by = {(name, int(number)): int(pid) for name, number, pid in ledger(folder)}
            in_flight = Counter()
            for result in blocked:  # as a person would: look whether it happened
                (pending,) = result.pending
                pid = done_by.get((result.session_id, pending.arguments["number"]))
                in_flight[{killed.pid: "killed", frozen.pid: "frozen", None: "not begun"}.get(pid, "healthy")] += 1
                await (
                    jobs.settle(result.session_id, pending.id, None)
                    if pid
                    else jobs.retry(result.session_id, pending.id)
                )
            completed = sum(result.status == "completed" for result in await each(jobs.result, ids))
            await jobs.store.aclose()
        effects = Counter((name, number) for name, number, _ in ledger(folder))
    repeated = effects.total() - len(effects)
    print(
        f"faults: {completed}/{count} jobs completed in {time.perf_counter() - began:.0f} s, "
        f"{len(effects)}/{count * EFFECTS} effects, {repeated} repeated, {late} entries written after the thaw; "
        f"calls settled: {dict(in_flight)}"
    )
    cut_mid_job = in_flight["killed"] and in_flight["frozen"] and in_flight.total() <= 2 * CONCURRENCY
    return cut_mid_job and (completed, len(effects), repeated, late, in_flight["healthy"]) == (
        count,
        count * EFFECTS,
        0,
        0,
        0,
    )


async def read(response, ids, done):
    """Collect event ids until `done(event)`, and check that deltas add up to their reply."""
    number, text = None, ""
    async for line in response.content:
        if line.startswith(b"id: "):
            number = int(line[4:])
        elif line.startswith(b"data: "):
            event = json.loads(line[6:])
            ids += [number] if number else []
            number = None
            if event["type"] == "replied" and text not in ("", event["message"]["parts"][0]["text"]):
                ids.append("garbled")
            text = text + event["text"] if event["type"] == "text_delta" else "" if event["type"] == "replied" else text
            if done(event):
                return


async def streams(count=500):
    all_open = asyncio.Barrier(count)

    async def converse(http, index):
        async def fetch(method, path, **options):
            async with http.request(method, path, **options) as response:
                return await response.json()

        path, ids, seen = "/sessions/" + (await fetch("POST", "/sessions"))["id"], [], itertools.count()
        async with http.get(path + "/events") as response:
            await all_open.wait()
            await fetch("POST", path + "/messages", json={"content": "go"})
            await read(response, ids, lambda _: next(seen) > index % 9 + 1 and len(ids) > index % 7)
            response.close()
        async with http.get(path + "/events", headers={"Last-Event-ID": str(ids[-1])}) as response:
            await read(response, ids, lambda event: event["type"] == "stopped")
        state = await fetch("GET", path)
        return len(ids), state["status"] == "completed" and ids == list(range(1, state["head"] + 1))

    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with (
        tempfile.TemporaryDirectory() as folder,
        agentx({"folder": folder}, "serve", "workers:agent", "--port", "0") as (_, said),
    ):
        options = {"headers": {"Authorization": f"Bearer {TOKEN}"}, "connector": aiohttp.TCPConnector(limit=0)}
        async with aiohttp.ClientSession(said.split()[-1], raise_for_status=True, **options) as http:
            began = time.perf_counter()
            entries, exact = map(
                sum, zip(*await asyncio.gather(*(converse(http, n) for n in range(count))), strict=True)
            )
    print(f"streams: {exact}/{count} exact across a reconnect, {entries} entries, {time.perf_counter() - began:.1f} s")
    return exact == count


async def main(parts, scale):
    passed = [await streams()] if "streams" in parts else []
    if "speed" in parts:
        passed.append(await speed("SQLite", 1000 * scale, {}))
    if parts & {"speed", "faults"}:
        with servers() as backend:
            passed += [await speed("Temporal", 200 * scale, backend)] if "speed" in parts else []
            passed += [await faults(backend)] if "faults" in parts else []
    return all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "faults", "streams"])
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of jobs that are timed")
    args = parser.parse_args()
    if unknown := set(args.parts) - {"speed", "faults", "streams"}:
        parser.error(f"there is no part {min(unknown)}")
    sys.exit(0 if asyncio.run(asyncio.wait_for(main(set(args.parts), args.scale), 240 * args.scale)) else "MISSED")
