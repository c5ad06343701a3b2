"""Choose a command and report its errors. Only that command's module is imported, so that start-up stays quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = {
    "chat": "open the terminal agent (the default)",
    "run": "run one prompt, for scripts",
    "sessions": "list, show, export or delete sessions",
    "approve": "decide what a session is waiting for",
    "resume": "continue a blocked or interrupted session",
    "trust": "let this folder's .agentx/ settings take effect",
    "doctor": "check what is installed and what is missing",
    "doc": "read a PDF or scan",
    "scene": "list or run scenes",
    "serve": "serve an agent over HTTP",
    "worker": "run scheduled jobs",
    "replay": "run today's agent against a recorded session",
    "inspect": "write a session as one HTML page",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "chat")
    parser = argparse.ArgumentParser(prog="agentx", description="With no command, agentx opens the chat.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == words[0]:
            module = import_module(f"{__package__}.commands.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)

    import asyncio

    from agentx.core import AgentXError

    from .terminal import say

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        outcome = args.run(args)
        return int(asyncio.run(outcome) if asyncio.iscoroutine(outcome) else outcome)
    except AgentXError as error:
        say(f"agentx: {error}")
        return 1
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
