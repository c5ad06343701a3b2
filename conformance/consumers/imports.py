"""Importing a package loads nothing heavy, and has no side effects."""

import importlib
import os
import sys
import threading

HEAVY = {
    "openai",
    "anthropic",
    "google",
    "mistralrs",
    "mcp",
    "httpx",
    "aiohttp",
    "playwright",
    "textual",
    "PIL",
    "pypdf",
}
HEAVY |= {"pytesseract", "psycopg", "temporalio", "starlette", "opentelemetry", "genai_prices", "yaml", "numpy"}
effects = []


def audit(event, arguments):
    writes = event == "open" and isinstance(arguments[0], str) and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in (
        "socket.connect",
        "socket.getaddrinfo",
        "subprocess.Popen",
        "os.fork",
        "os.mkdir",
        "os.putenv",
    ):
        effects.append((event, arguments))


class Watched(dict):
    def __getitem__(self, name):
        if "KEY" in name or "TOKEN" in name:
            effects.append(("read", name))
        return super().__getitem__(name)

    def get(self, name, default=None):
        try:
            return self[name]
        except KeyError:
            return default


sys.dont_write_bytecode = True
sys.addaudithook(audit)
os.environ = Watched(os.environ)  # noqa: B003
package = importlib.import_module(f"agentx.{sys.argv[1]}")

assert effects == [], effects
assert threading.active_count() == 1
assert not HEAVY & sys.modules.keys(), HEAVY & sys.modules.keys()
assert sys.modules["agentx"].__file__ is None
assert all(hasattr(package, name) for name in package.__all__)
