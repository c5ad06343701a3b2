"""`agentx replay`: check today's agent against a recording, record it afresh, or rerun it from a step."""

import argparse

from agentx.core import InvalidArgument
from agentx.runtime import Agent, MemoryStore, import_session
from agentx.runtime.testing import Divergence, compare, record, replay

from ..loading import load_object
from ..models import open_model
from ..terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="MODULE:AGENT", help="the agent, such as app:agent")
    parser.add_argument("file", help="a session from `agentx sessions export`")
    parser.add_argument("--run-tool", action="append", default=[], metavar="NAME", help="really run this tool")
    parser.add_argument(
        "--ignore", action="append", default=[], choices=["instructions", "tools"], help="do not compare"
    )
    parser.add_argument("--deps", metavar="MODULE:NAME", help="the agent's dependencies")
    live = parser.add_mutually_exclusive_group()
    live.add_argument("--record", action="store_true", help="run the real model, and rewrite the file")
    live.add_argument("--from", type=int, dest="step", help="run the real model after this step, and compare")
    parser.add_argument("--model", help="use this model with --record or --from")
    parser.add_argument("--instructions", help="use these instructions")


async def run(args: argparse.Namespace) -> int:
    agent = load_object(args.agent)
    if not isinstance(agent, Agent):
        raise InvalidArgument(f"{args.agent} is not an Agent.")
    offline = not args.record and args.step is None
    if args.model and offline:
        raise InvalidArgument("A replay calls no model. Use --model with --record or --from.")
    if args.ignore and not offline:
        raise InvalidArgument("--ignore is for replays, so it cannot go with --record or --from.")
    if args.model:
        agent = agent.replace(model=open_model(args.model))
    if args.instructions is not None:
        agent = agent.replace(instructions=args.instructions)
    options = {"run_tools": args.run_tool, "deps": load_object(args.deps) if args.deps else None}
    async with agent:
        if args.step is not None:
            export = await import_session(store := MemoryStore(), args.file)
            print(printable(str(await compare(agent.replace(store=store), export.info.id, at=args.step, **options))))
            return 0
        try:
            work = (
                replay(agent, args.file, ignore=args.ignore, **options)
                if offline
                else record(agent, args.file, **options)
            )
            results = await work
        except Divergence as divergence:
            print(printable(str(divergence)))
            return 1
    verb, steps = "Matches the record" if offline else "Recorded", sum(result.steps for result in results)
    print(printable(f"{verb}: {steps} steps, {results[-1].status}.\n{results[-1].text}".strip()))
    return 0
