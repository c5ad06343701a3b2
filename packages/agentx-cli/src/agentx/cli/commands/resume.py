"""agentx resume: go on after a block, a failure or a crash."""

import argparse
from contextlib import aclosing

from ..choices import Choices, add_agent_options
from ..home import open_store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the session's id; its model, folder and permissions are used again")
    parser.add_argument("--json", action="store_true", help="print every event as a line of JSON")
    parser.add_argument("--steps", type=int, metavar="N", help="raise the run's limit on model calls to N")
    parser.add_argument("--takeover", action="store_true", help="take the session from a process that is stuck")
    add_agent_options(parser)


async def run(args: argparse.Namespace) -> int:
    from agentx.core import InvalidArgument
    from agentx.runtime import Limits

    from ..lookup import find_session
    from ..script import report, unattended

    async with aclosing(open_store(args.store)) as store:
        info = await find_session(store, args.session)
        if (earlier := Choices.stored_in(info.metadata)) is None:
            raise InvalidArgument(f"Session {info.id!r} belongs to another program. Resume it there.")
        limits = None if args.steps is None else Limits(steps=args.steps)
        async with unattended(store, info.id, earlier.with_flags(args), dev=args.dev) as session:
            return await report(await session.resume(limits=limits, takeover=args.takeover), args)
