"""`agentx inspect`: a session as one HTML page."""

import argparse
import re
from pathlib import Path

from agentx.core import InvalidArgument
from agentx.runtime import Export, read_export, read_session
from agentx.runtime.testing import render_page

from ..home import add_store_option, open_store
from ..terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", help="a session's id, or a file from `agentx sessions export`")
    parser.add_argument("-o", "--output", type=Path, help="where to write the page (default: SESSION.html)")
    add_store_option(parser, owner=True)


async def run(args: argparse.Namespace) -> int:
    export = await _read(args)
    path = args.output or Path(re.sub(r"[^\w-]", "_", export.info.id)[:100] + ".html")
    try:
        path.touch(mode=0o600)  # it holds the whole conversation
        path.write_bytes(render_page(export).encode())
    except OSError as error:
        raise InvalidArgument(f"Could not write {path}: {error.strerror}.") from error
    print(printable(str(path)))
    return 0


async def _read(args: argparse.Namespace) -> Export:
    if args.session.endswith(".jsonl") or Path(args.session).is_file():
        return read_export(args.session)
    async with open_store(args.store) as store:
        return await read_session(store, args.session, owner=args.owner)
