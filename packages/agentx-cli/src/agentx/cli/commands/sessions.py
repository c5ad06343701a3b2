"""agentx sessions: list, show, export or delete stored sessions."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..home import add_store_option, open_store
from ..terminal import json_line, one_line, printable, printable_json

if TYPE_CHECKING:
    from agentx.runtime import SessionHandle, Store


def configure(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    listing = verbs.add_parser("list", help="newest first")
    listing.add_argument("--status", choices=("new", "running", "blocked", "completed", "canceled", "failed"))
    show = verbs.add_parser("show", help="print the conversation, and what it waits for")
    export = verbs.add_parser("export", help="write the whole journal, with subagents and media, as JSON Lines")
    delete = verbs.add_parser("delete", help="remove it, with its subagents' sessions")
    for verb in (show, export, delete):
        verb.add_argument("session", help="the session's id")
    export.add_argument("file", nargs="?", help="where to write it (default: stdout)")
    for verb in (listing, show):
        verb.add_argument("--json", action="store_true", help="print JSON Lines")
    for verb in (listing, show, export, delete):
        add_store_option(verb, owner=True)


async def run(args: argparse.Namespace) -> int:
    from agentx.components import jsonable
    from agentx.runtime import SessionHandle

    from ..lookup import find_session, session_line

    async with open_store(args.store) as store:
        if args.verb == "list":
            for info in await store.sessions(owner=args.owner, status=args.status, limit=None):
                print(json_line(jsonable(info)) if args.json else printable(f"{info.id:22}  {session_line(info)}"))
            return 0
        info = await find_session(store, args.session, args.owner)
        if args.verb == "delete":
            await store.delete(info.id, owner=args.owner)
        elif args.verb == "export":
            await _export(store, info.id, args)
        else:
            async with SessionHandle(store, info.id, owner=args.owner) as session:
                for line in map(json_line, jsonable(session.entries)) if args.json else _conversation(session):
                    print(printable(line))
    return 0


async def _export(store: "Store", session_id: str, args: argparse.Namespace) -> None:
    from agentx.runtime import export_session

    with TemporaryDirectory() as folder:
        path = Path(args.file or f"{folder}/session.jsonl")
        await export_session(store, session_id, path, owner=args.owner)
        if args.file:
            return
        if sys.stdout.isatty():
            print(printable_json(path.read_text("utf-8")), end="")
        else:  # the lines have checksums, so a copy that is kept must be exact
            sys.stdout.buffer.write(path.read_bytes())


def _conversation(session: "SessionHandle") -> Iterator[str]:
    from ..wording import call_line, cost, heading, request_in_full

    for message in session.messages:
        if message.text:
            yield f"{message.role}: {message.text}"
        yield from (f"→ {call_line(call)}" for call in message.calls)
        yield from (f"{'✗' if each.is_error else '✓'} {one_line(each.text)}" for each in message.results)
    yield from (f"{heading(pending)} [{pending.id}]\n{request_in_full(pending)}" for pending in session.pending)
    yield f"({session.status}; {session.usage.total_tokens:,} tokens, {cost(session.usage)})"
