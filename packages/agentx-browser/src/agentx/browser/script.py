"""The script that runs in every document before the page's own, and calls into it."""

from functools import cache
from importlib.resources import files

PARTS = ("elements", "settle", "refs", "snapshot", "actions")
EXPORTS = "snapshot, settle, resolve, aim, disarm, typeSecret, scroll, labelsOf"
API = "window[Symbol.for('agentx')]"


@cache
def source() -> str:
    body = "\n".join((files(__package__) / "page" / f"{part}.js").read_text(encoding="utf-8") for part in PARTS)
    publish = f"Object.defineProperty(window, Symbol.for('agentx'), {{value: Object.freeze({{{EXPORTS}}})}});"
    return f"(() => {{\nif ({API}) return;\n{body}\n{publish}\n}})()"
