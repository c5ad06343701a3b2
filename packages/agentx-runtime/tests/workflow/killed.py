"""Kills a workflow or an objective just before and just after each write to its journal, and finishes it elsewhere.

Prints one line of JSON for each kill: the output, and the effects in the order in which they happened.
"""

import asyncio
import gc
import itertools
import json
import os
import signal
import sys
import traceback
from pathlib import Path

from agentx.components import ToolError, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, SessionHandle, SQLiteStore
from agentx.runtime import workflow as w
from agentx.runtime.journal.codec import encode
from agentx.runtime.objective import Evidence, Objective


def effects():
    return Path("effects").read_text().split()


async def act(name: str):
    with open("effects", "a") as file:
        print(name, file=file)
    return name


@tool(idempotent=True)
async def decline():
    raise ToolError("Declined.")


def clerk(name):
    def reply(request):
        last = request.messages[-1]
        return "Done." if last.results else call("act", name=name + ("-again" if "did not pass" in last.text else ""))

    return Agent(ScriptedModel(itertools.repeat(reply)), tools=[tool(act, approval=True)])


def do(name, **options):
    return w.Call(act, {"name": name}, **options)


def workflow():
    nodes = {
        "first": do("${input}", save="began"),
        "write": w.Generate("Write", model=ScriptedModel(itertools.repeat("draft"))),
        "agent": w.Delegate(clerk("agent"), "Send ${write}"),
        "both": w.Parallel({"left": do("left"), "right": w.Flow({"ok": w.Approval("Go?"), "go": do("right")})}),
        "all": w.Map(["x", "y", "z"], do("${item}"), concurrency=2),
        "nap": w.Wait(0.001),
        "check": w.Evaluate("${all}", {"three": lambda value: len(value) == 3}),
        "who": w.Ask("Who?"),
        "sub": w.Subflow(w.Workflow({"inner": do("${input}")}), "${who}"),
        "pay": w.Call(decline, retries=1, backoff=0),
        "undo": do("undo"),
        "end": w.Collect(["${state.began}", "${agent}", "${both.right}", "${check}", "${sub}", "${pay}", "${undo}"]),
    }
    edges = [w.Edge(a, b, on="failure" if a == "pay" else "success") for a, b in itertools.pairwise(nodes)]
    return w.Workflow(nodes, edges)


def objective():
    return Objective("Fix", criteria={"fixed": lambda: Evidence("fix-again" in effects())}, strategies=clerk("fix"))


class Doomed(SQLiteStore):
    countdown = 0

    async def append(self, session_id, entries, **options):
        self.tick(entries)
        foreign = await super().append(session_id, entries, **options)
        self.tick(entries)
        return foreign

    def tick(self, entries):
        self.countdown -= bool(entries)
        if entries and self.countdown == 0:
            os.kill(os.getpid(), signal.SIGKILL)


async def finish(task, countdown):
    store = Doomed("runs.db")
    store.countdown = countdown
    while (result := await task.replace(store=store, max_wait=1).run("first", session_id="s")).status == "blocked":
        async with SessionHandle(store, "s") as session:
            for pending in result.pending:
                if pending.kind == "approval":
                    await session.approve(pending.id)
                elif pending.kind == "question":
                    await session.answer(pending.id, "ann")
                elif pending.arguments["name"] in effects():
                    await session.settle(pending.id, pending.arguments["name"])
                else:
                    await session.retry(pending.id)
    print(json.dumps([result.output, effects()]), flush=True)


def in_child(task, countdown):
    if (pid := os.fork()) == 0:
        try:
            asyncio.run(finish(task, countdown))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


if __name__ == "__main__":
    task, root = {"workflow": workflow, "objective": objective}[sys.argv[1]](), Path.cwd()
    # So that no child has to build the journal's schemas again.
    encode(task.opening(None)[0])
    gc.freeze()
    for countdown in itertools.count(1):
        (root / str(countdown)).mkdir()
        os.chdir(root / str(countdown))
        Path("effects").touch()
        if (code := in_child(task, countdown)) != -signal.SIGKILL:
            sys.exit(code)
        if code := in_child(task, -1):
            sys.exit(code)
