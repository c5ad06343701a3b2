"""Seeded runs of everything that a host can do to a session, in any order. AGENTX_SEEDS sets how many."""

import asyncio
import itertools
import logging
import os
import random
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest

from agentx.components import ToolContext, tool
from agentx.components.testing import ScriptedModel, call
from agentx.core import AgentXError, Canceled, InvalidArgument
from agentx.providers.testing import PROVIDERS, StrictServer, Turn
from agentx.runtime import (
    Agent,
    Limits,
    MemoryStore,
    OwnershipLost,
    SessionBusy,
    SessionHandle,
    SessionInfo,
    StoreError,
)

SEEDS = int(os.environ.get("AGENTX_SEEDS", "60"))
WINDOW = 2000


async def dawdle(dice, most=3):
    for _ in range(dice.randint(0, most)):
        await asyncio.sleep(0)


class Process:
    """A store as one process sees it: every call takes a while, and after a crash none gets through."""

    defers_cancellation = False

    def __init__(self, store, dice):
        self.store, self.dice, self.watch = store, dice, store.watch
        self.dead = self.troubled = self.full = False

    def __getattr__(self, name):
        async def slowly(*arguments, **options):
            await dawdle(self.dice)
            if self.dead and name != "release":  # a claim ends with its process
                raise StoreError("crashed")
            if self.full and name == "append":
                self.full = self.dice.random() < 0.5
                raise StoreError("the disk is full, for now")
            value = await getattr(self.store, name)(*arguments, **options)
            await dawdle(self.dice)
            if self.dead and name != "acquire":
                raise StoreError("crashed")
            return value

        return slowly


def acting(name, **declared):
    @tool(name=name, description=name, **declared)
    async def act(context: ToolContext, task: str) -> str:
        host, process = context.deps
        await dawdle(host.dice, 10)
        host.effects[name, task, context.idempotency_key] += not process.dead
        await dawdle(host.dice, 10)
        return await context.ask("sure?") if name == "ask" else "a result " * host.dice.randint(1, 150)

    return act


TOOLS = [
    acting("send"),
    acting("look", access="read"),
    acting("ask", idempotent=True),
    acting("pay", approval=True),
    acting("write", access="write"),
    acting("slow", background=True),
]
NAMES = ["look", *(item.spec.name for item in TOOLS)]


def improvise(dice, tools):
    names = dice.choices(tools, k=dice.choice([0, 0, 1, 1, 2, 3]))
    return [call(name, task=f"job {dice.random()}") for name in names] or "an answer " * dice.randint(1, 40)


def picky_model(dice, tools, faults):
    """Checks what every provider checks, without a server's timing, so that a seed always runs the same way."""

    async def reply(request):
        asked = []
        for message in request.messages:
            if [result.call_id for result in message.results] != asked:
                faults.append(f"calls {asked} were followed by {message}")
            asked = [item.id for item in message.calls]
        if asked or request.messages[0].role != "user" or request.messages[-1].role == "assistant":
            faults.append(f"a request began or ended wrongly: {[message.role for message in request.messages]}")
        await dawdle(dice, 10)
        return improvise(dice, tools) if request.tools else "a summary"

    return ScriptedModel(iter(lambda: reply, None), context_window=WINDOW)


class Host:
    def __init__(self, seed, store, make_model, tick):
        self.dice, self.store, self.make_model, self.tick = random.Random(seed), store, make_model, tick
        self.id, self.forks = f"s{seed}", []
        self.accepted, self.withdrawing, self.withdrawn, self.sent = set(), set(), set(), 0
        self.responses = []
        self.effects, self.retries, self.approved = Counter(), Counter(), set()

    def session(self, session_id, process=None):
        process = process or Process(self.store, self.dice)
        limits = Limits(steps=None, failures=None, repeats=None)
        clerk = Agent(self.make_model(self.dice, NAMES), name="clerk", tools=TOOLS, limits=limits)
        model = self.make_model(self.dice, [*NAMES, "clerk"])
        return Agent(model, tools=[*TOOLS, clerk], store=process, limits=limits).session(
            session_id, deps=(self, process)
        )

    async def send(self, session):
        self.sent += 1
        key, priority = f"input {self.sent}", self.dice.choice(["now", "next", "later"])
        response = await getattr(session, "send", session.post)(key, priority=priority, key=key)
        self.accepted.add(key)
        if not isinstance(response, str):
            self.responses.append(response)

    async def withdraw(self, session):
        if session.queue:
            key = self.dice.choice(session.queue).id
            self.withdrawing.add(key)
            if await session.withdraw(key):
                self.withdrawn.add(key)
            elif key not in self.withdrawn:
                self.withdrawing.discard(key)

    async def decide(self, session):
        await session.refresh()
        for pending in self.dice.sample(session.pending, min(2, len(session.pending))):
            task = pending.arguments["task"]
            with suppress(InvalidArgument):  # something else got there first
                if self.dice.random() < 0.25:
                    await session.deny(pending.id)
                elif pending.kind == "approval":
                    self.approved.add(task)
                    await session.approve(pending.id)
                elif pending.kind == "question":
                    await session.answer(pending.id, "yes")
                elif self.dice.random() < 0.5:
                    await session.settle(pending.id, "it happened")
                else:
                    self.retries[task] += 1
                    await session.retry(pending.id)

    async def abort(self, session):
        await session.abort()

    async def fork(self, session):
        steps = sum(entry.type == "replied" for entry in session.entries)
        self.forks.append(await session.fork(self.dice.choice([None, self.dice.randint(0, steps)])))

    async def compact(self, session):
        await session.compact()

    async def resume(self, session):
        self.responses.append(await session.resume())

    async def take_over(self, session):
        self.responses.append(await session.resume(takeover=True))

    async def attempt(self, action, session, process):
        try:
            await action(session)
        except (StoreError, SessionBusy, OwnershipLost):
            if not process.troubled:
                raise

    async def live(self):
        """Do things to the session from inside and outside, perhaps in trouble, and then leave, cancel or crash."""
        process, self.responses, tasks = Process(self.store, self.dice), [], []
        ending, trouble = (
            self.dice.choice(["leave", "cancel", "crash"]),
            self.dice.choice([None, None, "rival", "disk"]),
        )
        process.troubled = bool(trouble)
        anywhere = [self.send, self.send, self.withdraw, self.decide, self.decide, self.decide, self.abort, self.fork]
        with suppress(InterruptedError, StoreError):
            async with (
                SessionHandle(process, self.id) as outside,
                self.session(self.id, process) as session,
                self.session(self.id, process) as rival,
            ):
                for _ in range(self.dice.randint(1, 12)):
                    action = self.dice.choice([*anywhere, self.compact, self.resume, self.resume])
                    where = self.dice.choice([session, outside]) if action in anywhere else session
                    if trouble == "rival" and self.dice.random() < 0.5:
                        action, where = self.dice.choice([action, self.take_over]), rival
                    process.full |= trouble == "disk" and self.dice.random() < 0.3
                    tasks.append(asyncio.create_task(self.attempt(action, where, process)))
                    await self.tick(self.dice)
                if ending == "crash":
                    process.dead = process.troubled = True
                await asyncio.gather(*tasks)
                if ending != "leave":
                    raise InterruptedError
        for response in self.responses:
            with suppress(AgentXError if process.troubled else Canceled):
                await response.result()
        if not process.dead:
            await session.refresh()
            async with SessionHandle(self.store, self.id) as reread:
                for view in ("entries", "messages", "pending", "queue", "status", "usage", "context_tokens"):
                    assert getattr(session, view) == getattr(reread, view), view

    async def finish(self, session_id):
        async with self.session(session_id) as session:
            while session.status != "completed" or session.queue:
                await (await session.resume()).result()
                await self.decide(session)
        return Counter(message.text for message in session.messages if message.role == "user")

    async def check(self):
        await self.store.create(SessionInfo(id=self.id))
        async with self.session(self.id) as session:
            await session.send("begin")
        for _ in range(4):
            await self.live()
        said = await self.finish(self.id)
        for key in (f"input {number + 1}" for number in range(self.sent)):
            certain = key in self.accepted and key not in self.withdrawing
            assert said[key] in ([0] if key in self.withdrawn else [1] if certain else [0, 1]), key
        for fork in self.forks[:2]:
            await self.finish(fork)
        for (name, task, _), count in self.effects.items():
            assert name in ("look", "ask") or count <= 1 + self.retries[task], f"{name} was repeated"
            assert name not in ("pay", "write") or not count or task in self.approved, f"{name} was not approved"


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert [record.getMessage() for record in errors] == []


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_any_interleaving_keeps_the_promises(seed):
    faults = []
    await Host(seed, MemoryStore(), partial(picky_model, faults=faults), partial(dawdle, most=40)).check()
    assert faults == []


@pytest.mark.parametrize("seed", range(SEEDS // 30))
async def test_the_strict_servers_accept_every_request_as_the_provider_changes(seed, store):
    dice = random.Random(seed)

    def reply(body):
        line = improvise(dice, [*NAMES, "clerk"]) if body.get("tools") else "a summary"
        said = {"text": line} if isinstance(line, str) else {"calls": line}
        return Turn(**said, reasoning=dice.choice([None, "hmm"]))

    with StrictServer(reply) as server:
        models = [server.model(name, context_window=WINDOW) for name in PROVIDERS]
        turns = itertools.cycle([*models, *dice.sample(models, 3)])
        host = Host(seed, store, lambda *_: next(turns), lambda dice: asyncio.sleep(dice.random() / 200))
        await host.check()
        for model in models:  # chance may have left one out so far
            turns = itertools.repeat(model)
            async with host.session(host.id) as session:
                await session.send("once more")
            await host.finish(host.id)
        for model in models:
            await model.aclose()
    assert server.refusals == []
    assert {request["model"] for request in server.requests} == {name.partition(":")[2] for name in PROVIDERS}
