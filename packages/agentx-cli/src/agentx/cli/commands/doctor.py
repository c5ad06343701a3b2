"""agentx doctor: what is missing, and how to get it. It changes nothing, and connects to nothing."""

import argparse
import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..extras import installed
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

    from ..loglines import LogLines
    from ..models import find_model
    from ..settings import Project
    from ..toolkit import Toolkit
    from ..workbench import instruction_texts, subagent_model

    project = Project(Path.cwd())

    def settings() -> str:
        project.settings()
        return f"settings in {home()}, and {len(instruction_texts(project))} instruction files"

    def toolkit() -> str:
        found = Toolkit(project, lambda name: subagent_model(project, name))
        counts = len(found.skills.skills), len(found.subagents.members), len(found.mcp.status)
        return "{} skills, {} subagents, {} MCP servers".format(*counts)

    def model() -> str:
        return f"model {find_model(project, None).open().name}"

    problems: list[str] = []
    for check in (settings, model, toolkit):
        try:
            with LogLines(problems.append):
                yield "ok", check()
        except AgentXError as error:
            problems.append(str(error))
    with suppress(AgentXError):  # a file that cannot be read is among the problems already
        if project.wants_trust:
            yield "missing", "trust for this folder's .agentx/: read it, then run `agentx trust`"
    yield from (("PROBLEM", line) for line in dict.fromkeys(problems))
    if not os.access(next(folder for folder in (home(), *home().parents) if folder.exists()), os.W_OK):
        yield "PROBLEM", f"{home()} cannot be written. Fix its permissions, or set AGENTX_HOME."


def _parts() -> Iterator[Finding]:
    for extra, (module, purpose) in _EXTRAS.items():
        how = f"in an AgentX checkout, run: uv pip install './packages/agentx-cli[{extra}]'"
        yield _part(installed(module), extra, purpose, how)
    path = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    for program, (purpose, how) in _PROGRAMS.items():
        yield _part(shutil.which(program, path=path), program, purpose, how)
    if installed("agentx.browser"):
        from agentx.browser import find_chromium

        how = "run `playwright install chromium`, or set AGENTX_CHROMIUM"
        yield _part(find_chromium(), "Chromium", "the browser", how)


def _part(found: object, name: str, purpose: str, how: str) -> Finding:
    return ("ok", f"{name}, for {purpose}") if found else ("missing", f"{name}, for {purpose}: {how}")
