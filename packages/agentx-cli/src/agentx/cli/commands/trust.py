"""agentx trust: let this folder's .agentx/ take full effect."""

import argparse
from pathlib import Path

from ..terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revoke", action="store_true", help="take the trust back")


def run(args: argparse.Namespace) -> int:
    from ..settings import Project

    project = Project(Path.cwd())
    project.trust(not args.revoke)
    files = ", ".join(project.guarded_files())
    if args.revoke:
        print(printable(f"{project.folder} is no longer trusted."))
    else:
        print(f"Trusted until they change: {files}." if files else "Nothing in .agentx/ needs trust.")
    return 0
