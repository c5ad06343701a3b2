"""agentx doctor: what is missing, and how to get it. It changes nothing, and connects to nothing."""

import argparse
import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path

from ..home import home
from ..terminal import printable

Finding = tuple[str, str]
"""A mark (ok, missing or PROBLEM) and a line."""
_EXTRAS = {
    "anthropic": ("anthropic", "Claude models"),
    "google": ("google.genai", "Gemini models"),
    "local": ("mistralrs", "the embedded model"),
    "mcp": ("mcp", "MCP servers"),
    "browser": ("agentx.browser", "browser tools"),
    "document": ("agentx.document", "PDF and scan tools"),
    "scenes": ("agentx.scenes", "agentx scene"),
    "http": ("uvicorn", "agentx serve"),
}
_PROGRAMS = {
    "bash": ("the shell tool", "install bash; on Windows, use WSL"),
    "rg": ("the search tools", "apt-get install ripgrep, or brew install ripgrep"),
    "tesseract": ("reading scans", "apt-get install tesseract-ocr, or brew install tesseract"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit code is 1 if something keeps the agent from running. A missing optional part does not."


def run(args: argparse.Namespace) -> int:
    findings = [*_setup(), *_parts()]
    for mark, line in findings:
        print(printable(f"{mark:8} {line}"))
    return int(any(mark == "PROBLEM" for mark, _ in findings))


def _setup() -> Iterator[Finding]:
    from agentx.core import AgentXError

    from ..models import find_model
    from ..settings import Project
    from ..toolkit import Toolkit
    from ..wording import LogLines
    from ..workbench import instruction_texts, subagent_model

    project = Project(Path.cwd())

    def settings() -> str:
        project.settings()
        return f"settings in {home()}, and {len(instruction_texts(project))} instruction files"

    def toolkit() -> str:
        found = Toolkit(project, lambda name: subagent_model(project, name))
        counts = len(found.skills.skills), len(found.subagents.members), len(found.mcp.status)
        return "{} skills, {} subagents, {} MCP servers".format(*counts)

    def trust() -> str:
        if project.wants_trust:
            warnings.append(("missing", "trust for this folder's .agentx/: read it, then run `agentx trust`"))
        return ""

    checks: list[Callable[[], str]] = [
        settings,
        trust,
        lambda: f"model {find_model(project, None).open().name}",
        toolkit,
    ]
    warnings: list[Finding] = []
    for check in checks:
        try:
            with LogLines(lambda line: warnings.append(("PROBLEM", line))):
                if line := check():
                    yield "ok", line
        except AgentXError as error:
            warnings.append(("PROBLEM", str(error)))
    yield from dict.fromkeys(warnings)
    if not os.access(next(folder for folder in (home(), *home().parents) if folder.exists()), os.W_OK):
        yield "PROBLEM", f"{home()} cannot be written. Fix its permissions, or set AGENTX_HOME."


def _parts() -> Iterator[Finding]:
    from ..toolkit import installed

    for extra, (module, purpose) in _EXTRAS.items():
        how = f"in an AgentX checkout, run: uv pip install './packages/agentx-cli[{extra}]'"
        yield ("ok", f"{extra}, for {purpose}") if installed(module) else ("missing", f"{extra}, for {purpose}: {how}")
    path = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    for program, (purpose, how) in _PROGRAMS.items():
        found = shutil.which(program, path=path)
        yield ("ok", f"{program}, for {purpose}") if found else ("missing", f"{program}, for {purpose}: {how}")
    if installed("agentx.browser"):
        from agentx.browser import find_chromium

        how = "run `playwright install chromium`, or set AGENTX_CHROMIUM"
        yield (
            ("ok", "Chromium, for the browser") if find_chromium() else ("missing", f"Chromium, for the browser: {how}")
        )
