"""An agent works at a failing test until it really passes. Its first claim of success is wrong."""

import subprocess
import sys
import tempfile
from pathlib import Path

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent
from agentx.runtime.objective import Evidence, Objective

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "check.py").write_text("from adder import add\nassert add(2, 3) == 5, f'2 + 3 gave {add(2, 3)}'")

    def write_adder(code: str) -> None:
        """Replace adder.py."""
        Path(folder, "adder.py").write_text(code)

    def tests_pass() -> Evidence:
        done = subprocess.run([sys.executable, "-B", "check.py"], cwd=folder, capture_output=True, text=True)
        return Evidence(done.returncode == 0, done.stderr)

    model = ScriptedModel(
        [
            call("write_adder", code="def add(a, b): return a * b"),
            "The tests pass.",
            call("write_adder", code="def add(a, b): return a + b"),
            "It multiplied; now it adds.",
        ]
    )
    agent = Agent(model, tools=[write_adder])
    result = Objective("Make check.py pass.", criteria={"tests": tests_pass}, strategies=agent).run_sync()

for attempt in result.attempts:
    print(
        repr(attempt.output), "->", "passed" if attempt.satisfied else attempt.evidence["tests"].detail.splitlines()[-1]
    )
print(result.outcome)
