"""The user's own folder, and the session store in it."""

import argparse
import os
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentx.runtime import SQLiteStore


def home() -> Path:
    """`~/.agentx`, or AGENTX_HOME. It need not exist."""
    return Path(os.environ.get("AGENTX_HOME") or "~/.agentx").expanduser().resolve()


def add_store_option(parser: argparse.ArgumentParser, *, owner: bool = False) -> None:
    parser.add_argument("--store", metavar="PATH", help="a SQLite file of sessions (default: ~/.agentx/sessions.db)")
    if owner:
        parser.add_argument("--owner", help="the owner, for sessions that have one")


def open_store(path: str | None, *, create: bool = False) -> "aclosing[SQLiteStore]":
    """The store at `path`, or the user's own. Without `create`, a mistyped path is not taken for an empty store."""
    from agentx.core import InvalidArgument
    from agentx.runtime import SQLiteStore

    if path and not create and not Path(path).expanduser().exists():
        raise InvalidArgument(f"There is no store at {path}. Check the path.")
    return aclosing(SQLiteStore(path or home() / "sessions.db"))


def append_private(path: Path, line: str) -> None:
    """Add a line to a file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line + "\n")
