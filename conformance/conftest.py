"""Wheels built from the checkout, and clean environments outside it."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parent.parent
CUTOFF = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["uv"]["exclude-newer"]


def run(*command, folder):
    hidden = ("PYTHON", "VIRTUAL_ENV", "AGENTX_")
    environment = {k: v for k, v in os.environ.items() if not (k.startswith(hidden) or k.endswith("_API_KEY"))}
    done = subprocess.run(
        command, cwd=folder, env=environment | {"AGENTX_HOME": f"{folder}/home"}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done


@dataclass
class Environment:
    folder: Path

    @property
    def python(self):
        return self.folder / "venv" / "bin" / "python"

    def run(self, *arguments):
        return run(self.python, *arguments, folder=self.folder)

    def uv(self, verb, *arguments):
        cutoff = ["--exclude-newer", CUTOFF] if verb == "install" else []
        return run("uv", "pip", verb, "--quiet", "--python", self.python, *cutoff, *arguments, folder=self.folder)

    def consume(self, name, *arguments):
        """Run a consumer from a copy, so that nothing of the checkout is on its path."""
        script = shutil.copy(ROOT / "conformance" / "consumers" / f"{name}.py", self.folder)
        done = self.run("-I", "-W", "error::ResourceWarning", script, *arguments)
        assert done.stderr == ""
        return done.stdout

    def origins(self):
        """Where each of our installed packages came from. One from an index has no such record."""
        found = {}
        for info in self.folder.glob("venv/lib/*/site-packages/agentx_*.dist-info"):
            record = info / "direct_url.json"
            found[info.name.split("-")[0].removeprefix("agentx_")] = (
                json.loads(record.read_text())["url"] if record.exists() else None
            )
        return found


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """By short name. They are built once, whichever of pytest's workers asks first."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "dist"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            run("uv", "build", "--quiet", "--all-packages", "--out-dir", folder, folder=ROOT)
    return {wheel.name.split("-")[0].removeprefix("agentx_"): wheel for wheel in folder.glob("agentx_*.whl")}


@pytest.fixture
def environment(tmp_path):
    def make(python=sys.executable):
        run("uv", "venv", "--quiet", "--python", python, "venv", folder=tmp_path)
        return Environment(tmp_path)

    yield make
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)


@pytest.fixture
def checkout(tmp_path):
    """A git repository with the working tree's packages and scripts."""
    copy = tmp_path / "checkout"
    for folder in ("packages", "scripts"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("tests", "__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All"],
    ):
        run("git", *command, folder=copy)
    return copy
