"""The main job: `agentx run` reads a file through a tool call, and answers. Then a failure, and a cancellation."""

import signal
import subprocess
import sys
from pathlib import Path

from agentx.components.testing import call
from agentx.providers.testing import StrictServer, Turn

AGENTX = Path(sys.executable).with_name("agentx")


def agentx(*arguments):
    return subprocess.run([AGENTX, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)


def reply(body):
    last = body["messages"][-1]
    return f"It says {last['content']}" if last["role"] == "tool" else call("read_file", path="note.txt")


Path("note.txt").write_text("oolong")
with StrictServer(reply) as server:
    done = agentx("run", "--model", "openai-chat:test", "--base-url", server.url, "What does note.txt say?")
assert done.returncode == 0 and "oolong" in done.stdout and "read_file" in done.stderr, done

refused = agentx("run", "--model", "nobody:x", "hi")
assert refused.returncode and len(refused.stderr.splitlines()) == 1, refused

signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit a job runner's "ignore"
with StrictServer([Turn(text="slow " * 2000, delay=0.05), "again"]) as server:
    words = ["run", "--session", "cut", "--model", "openai-chat:test", "--base-url", server.url, "Talk"]
    with subprocess.Popen([AGENTX, *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as talking:
        talking.stdout.read(1)
        talking.send_signal(signal.SIGINT)
        talking.communicate()
    assert (talking.returncode, agentx(*words).stdout) == (130, "again\n")
