import asyncio
import io
import json
import socket
import sys
from argparse import ArgumentParser
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

from agentx.cli import main


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("user") / "agentx-home"
    monkeypatch.setenv("AGENTX_HOME", str(folder))
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(variable, raising=False)
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("The door code is 4711.\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def put():
    def put(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2), encoding="utf-8")

    return put


@pytest.fixture
def llm():
    """A server with no replies yet. Add them to `.replies`."""
    from agentx.providers.testing import StrictServer

    with StrictServer([]) as server:
        yield server
        assert not server.refusals


@pytest.fixture
def configured(home, project, llm, put):
    """A user whose default model is `llm`."""
    entry = {"model": "openai-chat:test", "base_url": llm.url, "context_window": 100_000}
    put(home / "models.json", {"test": entry, "small": entry | {"model": "openai-chat:small", "context_window": 8000}})
    put(home / "settings.json", {"model": "test"})


@pytest.fixture
def closed_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}/v1"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path_factory):
    def cli(*words, stdin=b""):
        (piped := tmp_path_factory.mktemp("stdin") / "piped").write_bytes(stdin)
        with io.TextIOWrapper(piped.open("rb")) as file:
            monkeypatch.setattr(sys, "stdin", file)
            return Outcome(main(words), *capsys.readouterr())

    return cli


class User:
    """Someone at the chat, who knows only what is on the screen."""

    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        try:
            async with asyncio.timeout(60):
                while not condition():
                    await asyncio.sleep(0.02)
        except TimeoutError:
            pytest.fail(f"Still waiting, with this on the screen:\n{self.screen}")

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def types(self, text):
        from textual.events import Paste

        self.app.post_message(Paste(text))
        await self.pilot.pause(0)

    async def says(self, text):
        await self.types(text)
        await self.press("enter")


@pytest.fixture
def chat():
    @asynccontextmanager
    async def chat(*words, size=(80, 24), ready=True):
        from agentx.cli.chat.app import ChatApp
        from agentx.cli.commands.chat import configure

        configure(parser := ArgumentParser())
        async with ChatApp(parser.parse_args(words)).run_test(size=size) as pilot:
            user = User(pilot)
            if ready:
                await user.until(user.app.ready.is_set)
            yield user

    return chat
