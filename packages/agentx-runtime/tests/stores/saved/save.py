"""Save today's format as fixtures that every later version must resume: `python save.py [EMPTY_POSTGRES_URL]`.

Run it once for each new format version, and never again for one that has been released.
"""

import asyncio
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from agentx.components import File, Image, Message, Reasoning, ToolContext, Usage, tool
from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Compaction, Limits, PostgresStore, SQLiteStore, export_session
from agentx.runtime.journal.codec import FORMAT
from agentx.runtime.workflow import Approval, Call, Workflow

PICTURE = Image(b"\x89PNG not really")


@tool(access="read")
async def look(context: ToolContext):
    context.state["looked"] = True
    return [(await context.generate("Describe it")).message.text, PICTURE]


@tool(approval=True)
async def refund(cents: int) -> str:
    """Refund an order."""
    return f"refunded {cents}"


@tool(background=True)
async def notify() -> str:
    return "notified"


def agent(store, script):
    model = ScriptedModel(script, usage=Usage(input_tokens=10, output_tokens=2, cost=0.001))
    clerk = Agent(ScriptedModel(["in stock"]), name="clerk")
    tools, summaries = [look, refund, notify, clerk], Compaction(model=ScriptedModel(["They said hello."]))
    return Agent(model, tools=tools, store=store, compaction=summaries, live=lambda context: "It is noon.")


def workflow(store):
    return Workflow({"told": Call(notify), "ok": Approval("Go on?")}, output="${told}", store=store)


async def fill(store):
    """Session "case" is a fork of "source" that waits for an approval, and "flow" is a workflow that does."""
    script = [[Reasoning("hm", {"signature": "abc"}), call("look")], "a box", call("refund", cents=1)]
    script += [call("refund", cents=2), "no refund", [call("clerk", task="check"), call("notify")]]
    history = [Message.user("Hello"), Message.assistant("Hello, 世界")]
    writer = agent(store, [*script, call("refund", cents=500)])
    async with writer.session("source", history=history, metadata={"shop": 7}) as session:
        await (await session.send(["Look", PICTURE, File(b"%PDF")])).result()
        await session.withdraw((await session.send("never mind", priority="later")).id)
        await session.abort()
        await (await session.send("Try again")).result()
        await session.deny(session.pending[0].id, "too much", by="ann")
        await (await session.resume(limits=Limits(steps=50))).result()
        await session.compact()
        await session.fork(session_id="case")
    assert (await writer.run("Refund 5 euros", session_id="case")).blockers == ("approval",)
    assert (await workflow(store).run(session_id="flow")).blockers == ("approval",)


async def main(postgres_url=None):
    stem = Path(__file__).with_name(f"format-{FORMAT}")
    with tempfile.TemporaryDirectory() as folder:
        store = SQLiteStore(f"{folder}/runs.db")
        await fill(store)
        for name in ("case", "flow"):
            await export_session(store, name, f"{stem}-{name}.jsonl")
        await store.aclose()
        with closing(sqlite3.connect(store.path)) as db:
            names = ("application_id", "user_version")
            pragmas = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
            Path(f"{stem}-sqlite.sql").write_text("\n".join([*pragmas, *db.iterdump(), ""]), encoding="utf-8")
    if postgres_url:
        await fill(PostgresStore(postgres_url))
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--schema=agentx", postgres_url])
        Path(f"{stem}-postgres.sql").write_bytes(
            re.sub(rb"(?m)^(--.*|\\.*|SET (?!check_function_bodies).*|)\n", b"", dump)
        )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
