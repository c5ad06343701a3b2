"""`agentx serve module:agent`."""

import argparse
import secrets
import sys
from dataclasses import replace

from agentx.core import InvalidArgument
from agentx.runtime import Agent, MemoryStore

from ..loading import load_object


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="MODULE:NAME", help="an Agent, or an AgentHost with its own settings")
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: 8000; 0 picks a free one")
    parser.epilog = "For an Agent, settings come from AGENTX_HTTP_TOKEN, AGENTX_HTTP_APPROVER_TOKEN and so on."


async def run(args: argparse.Namespace) -> int:
    from agentx.runtime.http import AgentHost, Settings  # here, so that a missing extra is reported in one line

    host, notes = load_object(args.target), []
    if isinstance(host, Agent):
        settings = Settings.from_env()
        if not (settings.token or settings.approver_token):
            settings = replace(settings, token=secrets.token_urlsafe(24), approver_token=secrets.token_urlsafe(24))
            notes += [f"AGENTX_HTTP_TOKEN={settings.token}", f"AGENTX_HTTP_APPROVER_TOKEN={settings.approver_token}"]
        host = AgentHost(host, settings)
    if not isinstance(host, AgentHost):
        raise InvalidArgument(f"{args.target} is of type {type(host).__name__}. Name an Agent or an AgentHost.")
    given = {name: getattr(args, name) for name in ("host", "port") if getattr(args, name) is not None}
    host.settings = replace(host.settings, **given)
    if isinstance(host.agent.store, MemoryStore):
        notes.append("Sessions end with this process. To keep them, give the agent store=SQLiteStore(...).")
    await host.serve(lambda url: print(f"Serving {host.agent.name} at {url}", *notes, sep="\n", file=sys.stderr))
    return 0
