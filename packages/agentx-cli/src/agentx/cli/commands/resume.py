"""agentx resume: go on after a block, a failure or a crash."""

import argparse

from ..choices import add_agent_options
from ..home import open_store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="the session's id; its model, folder and permissions are used again")
    parser.add_argument("--json", action="store_true", help="print every event as a line of JSON")
    parser.add_argument("--takeover", action="store_true", help="take the session from a process that is stuck")
    add_agent_options(parser)


async def run(args: argparse.Namespace) -> int:
    from ..lookup import choices_of, find_session
    from ..script import report, unattended

    async with open_store(args.store) as store:
        info = await find_session(store, args.session)
        async with unattended(store, info.id, choices_of(info).with_flags(args), dev=args.dev) as session:
            return await report(await session.resume(takeover=args.takeover), args)
