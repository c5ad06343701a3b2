"""The `replay` fixture, which pytest finds by itself."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pytest

from agentx.components import Prompt

from ..agent import Agent
from ..blocking import block_on
from ..result import Result
from .differences import Divergence
from .recording import record
from .replaying import Ignorable
from .replaying import replay as replay_recording


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--agentx-record", action="store_true", help="record replayed sessions afresh, with the real model"
    )


class Replayer:
    """Call it from a sync or async test. A relative path starts at the test's folder."""

    def __init__(self, folder: Path, afresh: bool) -> None:
        self._folder, self._afresh = folder, afresh

    def __call__(
        self,
        agent: Agent[Any, Any],
        path: str | Path,
        prompt: Prompt | None = None,
        *,
        run_tools: Collection[str] = (),
        ignore: Collection[Ignorable] = (),
        deps: Any = None,
    ) -> Result[Any]:
        """Replay a recording and return its last result. `prompt` is what `--agentx-record` sends."""
        __tracebackhide__ = True
        file = self._folder / path
        if self._afresh:
            return block_on(record(agent, file, prompt, run_tools=run_tools, deps=deps))[-1]
        if not file.exists():
            pytest.fail(f"There is no recording at {file}. Export a session there, or run with --agentx-record.", False)
        try:
            return block_on(replay_recording(agent, file, run_tools=run_tools, ignore=ignore, deps=deps))[-1]
        except Divergence as divergence:
            message = f"{divergence}\nIf that is intended, run with --agentx-record."
        pytest.fail(message, pytrace=False)


@pytest.fixture
def replay(request: pytest.FixtureRequest) -> Replayer:
    """`replay(agent, "case.jsonl")` fails the test at the first difference from the recording."""
    return Replayer(request.path.parent, request.config.getoption("--agentx-record"))
