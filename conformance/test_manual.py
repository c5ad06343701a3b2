"""Every example runs, and so does every Python block in the docs. Their agentx commands run or at least parse."""

import ast
import glob
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from agentx.cli import main

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("packages/*/README.md")])
BLOCK = re.compile(r"^```python( title=\"needs [^\n]*\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUNNER = """
import ast, asyncio, inspect, sys
code = compile(open(sys.argv[1], encoding="utf-8").read(), sys.argv[1], "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if inspect.iscoroutine(outcome := eval(code, globals())):
    asyncio.run(outcome)
"""
NEEDS = {"browser": "chromium", "documents": "tesseract"}


def case(path):
    marks = [pytest.mark.needs(NEEDS[path.stem])] if path.stem in NEEDS else []
    return pytest.param(path, id=str(path.relative_to(ROOT)), marks=marks)


def run(*arguments, folder):
    keyless = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    environment = keyless | {"AGENTX_HOME": str(folder / "home")}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("example", [case(path) for path in sorted(ROOT.glob("examples/*.py"))])
def test_an_example_runs_without_a_key(example, tmp_path):
    done = run(example, folder=tmp_path)
    assert done.stdout and "Traceback" not in done.stderr


@pytest.mark.parametrize("page", [case(page) for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))])
def test_the_code_on_a_page_runs(page, tmp_path):
    """A page's blocks share one namespace. Of a block that needs a key or a server, only the imports are run."""
    source = []
    for needs, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        imports = [node for node in ast.parse(block).body if isinstance(node, ast.Import | ast.ImportFrom)]
        source += map(ast.unparse, imports) if needs else [block]
    script, folder = tmp_path / "page.py", tmp_path / "work"
    script.write_text("\n".join(source), encoding="utf-8")
    folder.mkdir()
    run("-c", RUNNER, script, folder=folder)


def blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands():
    """The words after `agentx` on each line of the docs' shell blocks."""
    shell = "".join(block for page in PAGES for block in blocks("sh", page)).replace("\\\n", " ")
    lines = re.findall(r"(?:^|[ /])agentx ([^>\n]*)", shell, re.MULTILINE)
    return sorted({tuple(shlex.split(line, comments=True)) for line in lines} - {()})


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_a_command_in_the_docs_parses(words, monkeypatch):
    monkeypatch.setattr(f"agentx.cli.commands.{words[0]}.run", lambda args: 0)
    assert main(words) == 0


@pytest.mark.needs("tesseract")
@pytest.mark.parametrize(
    "words",
    [words for words in commands() if words[:2] == ("scene", "run") and "--allow-host" not in words],
    ids=" ".join,
)
def test_an_offline_scene_command_in_the_docs_runs(words, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    expanded = [each for word in words for each in glob.glob(word, root_dir=tmp_path) or [word]]
    assert run("-m", "agentx.cli", *expanded, folder=tmp_path).stdout


def test_the_sample_settings_are_valid(tmp_path, monkeypatch, capsys):
    for name, text in zip(("models", "settings"), blocks("json", ROOT / "docs/cli-settings.md"), strict=True):
        (tmp_path / f"{name}.json").write_text(text)
    monkeypatch.setenv("AGENTX_HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    assert main(["doctor"]) == 0 and "model anthropic:" in capsys.readouterr().out
