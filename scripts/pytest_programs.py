"""Fixtures for every package's tests: outside programs, a PostgreSQL server, and other people's sample data."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

HOW_TO_GET = {
    "bwrap": "apt-get install bubblewrap",
    "chromium": "apt-get install chromium",
    "initdb": "apt-get install postgresql",
    "npm": "install Node.js",
    "pdftoppm": "apt-get install poppler-utils",
    "rg": "apt-get install ripgrep",
    "temporal": "install temporalio-cli from conda-forge",
    "tesseract": "apt-get install tesseract-ocr tesseract-ocr-chi-sim",
}


def require(program):
    folders = [os.environ["PATH"], *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))]
    if found := shutil.which(program, path=os.pathsep.join(folders)):
        return found
    report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return report(f"{program} is missing: {HOW_TO_GET.get(program, 'install it')}")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*programs): skip without these programs, or fail in CI")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            require(program)


@pytest.fixture(scope="session")
def program():
    """`program("temporal")` is that program's path."""
    return require


@pytest.fixture(scope="session")
def corpus():
    """A folder with `recordings/` and `documents/`, which are not ours to ship."""
    if not (folder := os.environ.get("AGENTX_CORPUS")):
        pytest.skip("AGENTX_CORPUS is not set to a folder of recordings and documents")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres_server():
    programs = Path(require("initdb")).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [programs / name, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}", "start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture
def postgres_url(postgres_server):
    """The address of an empty database."""
    name, psql = f"test_{uuid.uuid4().hex}", Path(require("initdb")).resolve().with_name("psql")
    subprocess.run([psql, "-q", postgres_server, "-c", f"CREATE DATABASE {name}"], check=True)
    return f"{postgres_server}/{name}"
