"""agentx run: one prompt, for scripts."""

import argparse
import os
import select
import sys
from dataclasses import replace

from ..choices import Choices, add_agent_options
from ..home import open_store
from ..terminal import say

MAX_STDIN_BYTES = 16 * 2**20
_STDIN_WAIT = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="*", help="what to do; piped input is added, and - waits for it")
    parser.add_argument("--session", metavar="ID", help="continue this session, or start it under this name")
    parser.add_argument("--json", action="store_true", help="print every event as a line of JSON")
    add_agent_options(parser)
    parser.epilog = "Exit codes: 0 completed, 1 failed, 2 wrong usage, 3 blocked, 130 canceled."


async def run(args: argparse.Namespace) -> int:
    from agentx.core import InvalidArgument

    from ..lookup import choices_of
    from ..script import report, unattended
    from ..shortlist import short_files_named

    typed = " ".join(word for word in args.prompt if word != "-")
    prompt = "\n\n".join(filter(str.strip, [typed, _piped(wait="-" in args.prompt or not args.prompt)]))
    if not prompt:
        raise InvalidArgument('The prompt is blank. Say what to do: agentx run "Summarise README.md"')
    async with open_store(args.store, create=True) as store:
        info = await store.info(args.session) if args.session else None
        earlier = choices_of(info) if info else Choices()
        # What one command allowed does not carry over to the next.
        choices = replace(earlier, mode=None, allow=[]).with_flags(args)
        choices = replace(choices, short_files=short_files_named(typed, choices.folder))
        async with unattended(store, args.session, choices, dev=args.dev) as session:
            return await report(await session.send(prompt), args)


def _piped(*, wait: bool) -> str:
    from agentx.core import InvalidArgument

    if sys.stdin is None or sys.stdin.isatty():
        return ""
    # Job runners and ssh leave a pipe open that nobody will ever write to.
    if not wait and os.name == "posix" and not select.select([sys.stdin], [], [], _STDIN_WAIT)[0]:
        say(f"agentx: nothing came on stdin in {_STDIN_WAIT} s, so it is left out. Add - to wait for it.")
        return ""
    data = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1)
    if len(data) > MAX_STDIN_BYTES:
        raise InvalidArgument(f"The piped input is over {MAX_STDIN_BYTES >> 20} MiB. Save it, and name the file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidArgument(
            "The piped input is not UTF-8 text. Convert it, or name the file in the prompt."
        ) from None
