"""Kill and freeze real processes at random moments, and check the crash promise against what they were seen to do.

    python scripts/kill_test.py [PATH_OR_URL] [--kills 1000] [--freezes 50] [--seed 0]

Without an address it uses a temporary SQLite file. Workers are forked, so this needs POSIX. Each notes its effects,
model calls and acknowledged writes in a witness file, which the journal is compared with once the session completes.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
import uuid
import zlib
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

from agentx.components import Model, ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import InvalidArgument
from agentx.runtime import Agent, OwnershipLost, PostgresStore, SessionBusy, SessionHandle, SessionInfo, SQLiteStore
from agentx.runtime.journal.codec import decode

STEPS = 6


def open_store(address):
    return PostgresStore(address) if "://" in address else SQLiteStore(address)


def digest(entry):
    return zlib.crc32(f"{entry.type} {entry.at!r} {getattr(entry, 'result', '')}".encode())


class Witness:
    """A file that outlives the workers. Each note is one system call, so none is ever half written."""

    def __init__(self, path):
        self.path = path
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def note(self, kind, **facts):
        os.write(self.file, json.dumps({"kind": kind, "pid": os.getpid(), "at": time.time(), **facts}).encode() + b"\n")

    def notes(self, kind):
        return [note for note in map(json.loads, self.path.read_bytes().splitlines()) if note["kind"] == kind]

    def watching(self, store):
        append, acquire = store.append, store.acquire

        async def noted_append(session, entries, *, after, epoch=None, owner=None):
            foreign = await append(session, entries, after=after, epoch=epoch, owner=owner)
            self.note("ack", session=session, epoch=epoch, start=after + len(foreign), saved=list(map(digest, entries)))
            return foreign

        async def noted_acquire(session, **options):
            epoch, head = await acquire(session, **options)
            self.note("claim", session=session, epoch=epoch, head=head, takeover=options.get("takeover"))
            return epoch, head

        store.append, store.acquire = noted_append, noted_acquire
        return store


class Planner(Model):
    """Replies from the request alone, so that every process makes the same plan."""

    def __init__(self, witness, tools, steps):
        self.witness, self.tools, self.steps = witness, tools, steps

    async def respond(self, request, emit):
        task, step = request.messages[0].text, sum(message.role == "assistant" for message in request.messages)
        self.witness.note("asked", task=task, step=step)
        dice = random.Random(f"{task} {step}")
        names = dice.choices(self.tools, k=dice.randint(1, 3)) if step < self.steps else []
        line = [call(name, task=f"{task}/{step}.{index}") for index, name in enumerate(names)] or "done"
        await asyncio.sleep(dice.random() / 1000)
        return await ScriptedModel([line]).respond(request, emit)


def make_agent(store, witness):
    def acting(name, **declared):
        @tool(name=name, description=name, **declared)
        async def act(context: ToolContext, task: str) -> str:
            await asyncio.sleep(random.random() / 1000)
            witness.note("effect", task=task, key=context.idempotency_key)
            await asyncio.sleep(random.random() / 1000)
            return "ok"

        return act

    tools = [
        acting("send"),
        acting("put", idempotent=True),
        acting("look", access="read"),
        acting("pay", approval=True),
    ]
    names = ["send", "send", "put", "look", "pay"]
    clerk = Agent(Planner(witness, names, 2), name="clerk", tools=tools)
    return Agent(Planner(witness, [*names, "clerk"], STEPS), tools=[*tools, clerk], store=store)


async def work(address, witness, name, *, takeover=False, rivals=False):
    """Be the host: take the session to its end from wherever it is. Among `rivals`, no call is retried."""
    store = witness.watching(open_store(address))
    agent, dice = make_agent(store, witness), random.Random(name)

    async def steer():
        await asyncio.sleep(random.random() / 20)
        async with SessionHandle(store, name) as handle:
            await handle.post("also this", priority=dice.choice(["now", "next", "later"]), key="steer")

    await store.create(SessionInfo(id=name))
    async with SessionHandle(store, name) as handle:
        await handle.post(name, key="task")
        steering = asyncio.create_task(steer())
        while True:
            result = await agent.resume(name, takeover=takeover)
            for pending in result.pending:
                with suppress(InvalidArgument):  # voided by the steering, or decided by a rival
                    if pending.kind == "approval":
                        await handle.approve(pending.id)
                    elif pending.arguments["task"] in [note["task"] for note in witness.notes("effect")]:
                        await handle.settle(pending.id, "ok")
                    else:
                        await (handle.deny if rivals else handle.retry)(pending.id)
            assert result.status == "completed" or set(result.blockers) <= {"approval", "unknown_outcome"}, result
            if result.status == "completed":
                await steering
                await handle.refresh()
                if handle.status == "completed" and not handle.queue:
                    break
    await store.aclose()


def spawn(witness, job):
    if pid := os.fork():
        return pid
    try:
        random.seed()
        witness.note("born")
        asyncio.run(job())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def was_killed(pid):
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL), "a worker failed"
    return status != 0


async def journals(address, name):
    store, found, names = open_store(address), {}, [name]
    for session in names:
        found[session] = await store.read(session)
        names += [child.id for child in await store.sessions(parent=session, limit=None)]
    await store.aclose()
    return found


def check(address, witness, name, totals):
    found = asyncio.run(journals(address, name))
    born = {note["pid"]: note["at"] for note in witness.notes("born")}
    # What may cut a call off: a kill, which a birth follows, or a takeover, which may also hit a thawed owner.
    cuts = [*born.values(), *(n["at"] for n in witness.notes("claim") if n["takeover"] and n["session"] == name)]
    acks, asked, effects = witness.notes("ack"), witness.notes("asked"), defaultdict(list)
    for note in witness.notes("effect"):
        effects[note["task"]].append(note)

    for ack in acks:
        stored = found[ack["session"]][ack["start"] : ack["start"] + len(ack["saved"])]
        assert list(map(digest, stored)) == ack["saved"], f"an acknowledged entry was lost: {ack}"
    for claim in witness.notes("claim"):
        fenced = [ack for ack in acks if ack["session"] == claim["session"] and ack["epoch"] is not None]
        earlier = {ack["epoch"] for ack in fenced if ack["start"] < claim["head"] and ack["saved"]}
        later = {ack["epoch"] for ack in fenced if ack["start"] >= claim["head"] and ack["saved"]}
        assert not earlier & later, f"a former owner wrote after {claim}"

    for entries in found.values():
        inputs = [entry for entry in entries if entry.type == "input"]
        applied = Counter(entry.input_id for entry in entries if entry.type == "applied")
        assert set(applied.values()) <= {1}, "an input was applied twice"
        assert entries is found[name] or len(applied) <= 1, "a subagent was given its task twice"
        started, replies = {}, [entry for entry in entries if entry.type == "replied"]
        for entry in entries:
            if entry.type == "tool_started":
                started[entry.call.id] = entry
                done = effects[entry.call.arguments["task"]]
                assert entry.repeatable or len(done) <= 1, f"an effect was repeated: {done}"
                assert {note["key"] for note in done} <= {entry.key}, f"an idempotency key changed: {done}"
            elif entry.type == "tool_finished" and (start := started.pop(entry.result.call_id, None)):
                done = effects.pop(start.call.arguments["task"])
                assert done or entry.result.is_error or start.call.name == "clerk", f"it never ran: {start}"
                assert all(born[note["pid"]] < entry.at for note in done), f"a finished call ran again: {done}"
                totals["calls"] += 1
                totals["reruns"] += len(done) > 1
            elif entry.type == "pending" and entry.kind == "unknown_outcome" and not entry.via:
                start = started.get(entry.call.id)
                assert start and not start.repeatable, f"a block without a call in flight: {entry}"
                assert any(start.at < moment < entry.at for moment in cuts), f"a needless block: {entry}"
                totals["unknown outcomes"] += 1
        for note in asked:
            if inputs and note["task"] == inputs[0].text and note["step"] < len(replies):
                assert born[note["pid"]] < replies[note["step"]].at, f"a finished model call was repeated: {note}"
    root = found[name]
    assert {entry.input_id for entry in root if entry.type == "applied"} == {"task", "steer"}, "input was lost"
    assert [entry.status for entry in root if entry.type == "stopped"][-1] == "completed"
    begun = {e.call.arguments["task"] for entries in found.values() for e in entries if e.type == "tool_started"}
    assert not (unrecorded := {task for task, done in effects.items() if done} - begun), f"unrecorded: {unrecorded}"
    totals["sessions"] += 1
    totals["acknowledged entries"] += sum(len(ack["saved"]) for ack in acks)


def with_kills(address, witness, name, pause, totals):
    for attempt in range(1000):
        pid = spawn(witness, lambda: work(address, witness, name))
        time.sleep(pause() * (1 + attempt / 20))
        os.kill(pid, signal.SIGKILL)
        if not was_killed(pid):
            return
        totals["kills"] += 1
    raise AssertionError("the run never completed")


def with_a_freeze(address, witness, name, pause, totals):
    async def victim():
        with suppress(OwnershipLost, SessionBusy):
            await work(address, witness, name, rivals=True)

    frozen = spawn(witness, victim)
    try:
        while True:
            time.sleep(pause())
            os.kill(frozen, signal.SIGSTOP)
            if os.waitid(os.P_PID, frozen, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code != os.CLD_STOPPED:
                return
            if "://" in address or is_writable(address):
                break
            os.kill(frozen, signal.SIGCONT)
        heir = spawn(witness, lambda: work(address, witness, name, takeover=True, rivals=True))
        while not any(note["pid"] == heir for note in witness.notes("claim")):
            ended = os.waitid(os.P_PID, heir, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            assert not (ended and ended.si_status), "the takeover failed"
            time.sleep(0.002)
        time.sleep(pause() * pause() * 10)
        os.kill(frozen, signal.SIGCONT)
        was_killed(heir)
        totals["freezes"] += 1
    finally:
        os.kill(frozen, signal.SIGCONT)
        was_killed(frozen)
    ousted = min(note["at"] for note in witness.notes("claim") if note["pid"] == heir)
    claims = [note for note in witness.notes("claim") if note["pid"] == frozen and note["session"] == name]
    if all(note["epoch"] in {ack["epoch"] for ack in witness.notes("ack") if ack["at"] < ousted} for note in claims):
        late = [ack for ack in witness.notes("ack") if ack["pid"] == frozen and ack["epoch"] and ack["at"] > ousted]
        # A write that committed before the freeze is acknowledged after it.
        assert len(late) == len({ack["session"] for ack in late}), f"the former owner's subagent went on: {late}"


def is_writable(path):
    """Nobody can write to a SQLite file while a process is frozen in the middle of a commit."""
    with closing(sqlite3.connect(path, timeout=0)) as db, suppress(sqlite3.OperationalError):
        db.execute("BEGIN IMMEDIATE")
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("address", nargs="?", help="a SQLite path or a PostgreSQL URL; its test sessions stay in it")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--freezes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    dice, totals = random.Random(options.seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        address = options.address or f"{folder}/runs.db"
        asyncio.run(open_store(address).aclose())  # imports and set-up are paid once, before any fork
        decode([], where="")

        def session(disturb):
            name = f"{options.seed}-{totals['sessions']}-{uuid.uuid4().hex[:6]}"
            witness, began = Witness(Path(folder, name)), time.monotonic()
            try:
                disturb(witness, name)
                seconds = time.monotonic() - began
                check(address, witness, name, totals)
            except AssertionError as error:
                sys.exit(f"Session {name}: {error}")
            os.close(witness.file)
            return seconds

        def undisturbed(witness, name):
            was_killed(spawn(witness, lambda: work(address, witness, name)))

        length = min(session(undisturbed) for _ in range(3))

        def pause():
            return dice.uniform(0, length * 0.8)

        while totals["kills"] < options.kills:
            session(lambda witness, name: with_kills(address, witness, name, pause, totals))
        while totals["freezes"] < options.freezes:
            session(lambda witness, name: with_a_freeze(address, witness, name, pause, totals))
    print(", ".join(f"{count} {what}" for what, count in totals.items()) + ". No rule was broken.")


if __name__ == "__main__":
    main()
