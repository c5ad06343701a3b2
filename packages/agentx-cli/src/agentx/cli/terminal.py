"""Writing to the terminal, without letting outside text drive it."""

import json
import re
import sys
from shutil import get_terminal_size

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Show control characters, and those that reorder text, as escapes. Tabs and line breaks stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 4]).split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def json_line(value: object) -> str:
    return printable_json(json.dumps(value, ensure_ascii=False))


def printable_json(text: str) -> str:
    """JSON that reads back unchanged and is safe to show. JSON's own rules leave some control characters bare."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(line: str) -> None:
    """Tell the person, on stderr."""
    print(printable(line), file=sys.stderr, flush=True)


def show_progress(text: str) -> None:
    """On a terminal, show one line in place of the last. "" wipes it."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{one_line(text, get_terminal_size().columns - 1)}", end="", file=sys.stderr, flush=True)
