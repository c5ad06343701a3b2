"""The user's own folder, and the session store in it."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentx.runtime import SQLiteStore


def home() -> Path:
    """`~/.agentx`, or AGENTX_HOME. It need not exist."""
    return Path(os.environ.get("AGENTX_HOME") or "~/.agentx").expanduser().resolve()


def add_store_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--store", metavar="PATH", help="a SQLite file of sessions (default: ~/.agentx/sessions.db)")


def open_store(path: str | None = None) -> "SQLiteStore":
    """The store at `path`, or the user's own. It is created if it is missing; close it with `aclose()`."""
    from agentx.runtime import SQLiteStore

    return SQLiteStore(path or home() / "sessions.db")


def append_private(path: Path, line: str) -> None:
    """Add a line to a file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(line + "\n")
