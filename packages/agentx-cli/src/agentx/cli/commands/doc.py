"""`agentx doc FILE`: print a PDF or scan as Markdown or JSON."""

import argparse
import logging
import os
import sys

from agentx.core import InvalidArgument

from ..extras import require
from ..terminal import json_line, printable, say, show_progress

PARTLY_READ = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Exits with {PARTLY_READ} if a page could not be read."
    parser.add_argument("file", metavar="FILE", help="a PDF, PNG, JPEG or TIFF, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    parser.add_argument("--words", action="store_true", help="with --json, add each word and its box")
    parser.add_argument("--pages", help="such as 1-3,7")
    parser.add_argument("--password", help="or set AGENTX_DOC_PASSWORD, which other users cannot see")
    parser.add_argument("--ocr", choices=("auto", "always", "never"), default="auto")
    parser.add_argument("--languages", help="for OCR, such as eng+chi_sim")
    parser.add_argument("--strip-margins", action="store_true", help="leave out running headers and footers")


def run(args: argparse.Namespace) -> int:
    require("document")
    if args.words and not args.json:
        raise InvalidArgument("--words goes with --json.")
    from agentx.document import read, strip_margins

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports every flaw that it has mended
    document = read(
        sys.stdin.buffer.read() if args.file == "-" else args.file,
        pages=args.pages,
        password=args.password or os.environ.get("AGENTX_DOC_PASSWORD"),
        ocr=args.ocr,
        languages=args.languages,
        progress=lambda done, total: show_progress(f"Page {done} of {total}" if done < total else ""),
    )
    if args.strip_margins:
        document = strip_margins(document)
    if args.json:
        print(json_line(document.to_dict(words=args.words)))
    else:
        print(printable(document.to_markdown()), end="")
    for number, problem in document.problems.items():
        say(f"agentx: page {number}: {problem}")
    return PARTLY_READ if any(page.method == "unread" for page in document.pages) else 0
