"""agentx chat: the terminal agent."""

import argparse
import sys

from ..choices import add_agent_options


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group().add_argument
    which("-c", "--continue", dest="latest", action="store_true", help="pick up this folder's latest session")
    which("--session", metavar="ID", help="open this session")
    add_agent_options(parser)


def run(args: argparse.Namespace) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        print('agentx: the chat needs a terminal. In a script, use: agentx run "PROMPT"', file=sys.stderr)
        return 1
    from ..chat.app import ChatApp

    app = ChatApp(args)
    if problem := app.run():
        raise problem
    return app.return_code or 0
