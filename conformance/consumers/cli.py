"""The main job: `agentx run` reads a file through a tool call, and answers."""

import subprocess
import sys
from pathlib import Path

from agentx.components.testing import call
from agentx.providers.testing import StrictServer


def agentx(*arguments):
    command = [Path(sys.executable).with_name("agentx"), *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def reply(body):
    last = body["messages"][-1]
    return f"It says {last['content']}" if last["role"] == "tool" else call("read_file", path="note.txt")


Path("note.txt").write_text("oolong")
with StrictServer(reply) as server:
    done = agentx("run", "--model", "openai-chat:test", "--base-url", server.url, "What does note.txt say?")
assert done.returncode == 0 and "oolong" in done.stdout and "read_file" in done.stderr, done

refused = agentx("run", "--model", "nobody:x", "hi")
assert refused.returncode and len(refused.stderr.splitlines()) == 1, refused
