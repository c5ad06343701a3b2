import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest

APP = """
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent
from agentx.runtime.http import AgentHost, Settings

agent = Agent(ScriptedModel(["hello"]))
host = AgentHost(agent, Settings(token="from-the-module-0"))
number = 3
"""


@pytest.fixture
def serve(tmp_path):
    (tmp_path / "app.py").write_text(APP)

    @contextmanager
    def serve(*words):
        command = [sys.executable, "-m", "agentx.cli", "serve", *words]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    return serve


def ask(address, token, method, path, body=None):
    connection = HTTPConnection(address)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Connection": "close"}
    connection.request(method, path, body and json.dumps(body), headers)
    return connection.getresponse()


def test_an_agent_is_served_on_loopback_with_a_new_token_and_stops_with_a_stream_open(serve):
    with serve("app:agent", "--port", "0") as process:
        address, token = (
            process.stderr.readline().split("//")[1].strip(),
            process.stderr.readline().split("=")[1].strip(),
        )
        assert address.startswith("127.0.0.1:")
        assert ask(address, "guess", "POST", "/sessions").status == 401
        session = "/sessions/" + json.load(ask(address, token, "POST", "/sessions"))["id"]
        stream = ask(address, token, "GET", session + "/events")
        answer = ask(address, token, "POST", session + "/messages", {"content": "hi", "wait": True})
        assert json.load(answer)["run"]["text"] == "hello"
        process.terminate()
        assert b'"stopped"' in stream.read()
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(("target", "token"), [("agent", "from-the-environment"), ("host", "from-the-module-0")])
def test_a_given_token_is_used_and_never_printed(serve, monkeypatch, target, token):
    monkeypatch.setenv("AGENTX_HTTP_TOKEN", "from-the-environment")
    with serve(f"app:{target}", "--port", "0") as process:
        assert ask(process.stderr.readline().split("//")[1].strip(), token, "GET", "/sessions").status == 200
        process.terminate()
        assert token not in process.stderr.read()


def test_the_address_can_be_chosen(serve):
    with serve("app:host", "--host", "127.0.0.2", "--port", "0") as process:
        address = process.stderr.readline().split("//")[1].strip()
        assert address.startswith("127.0.0.2:")
        assert ask(address, "from-the-module-0", "GET", "/sessions").status == 200


@pytest.mark.parametrize(("target", "message"), [("number", "Name an Agent"), ("agent", "Cannot listen")])
def test_a_mistake_is_one_line(serve, target, message):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        serve(f"app:{target}", "--port", str(taken.getsockname()[1])) as process,
    ):
        (line,) = process.stderr.readlines()
        assert (message in line, process.wait()) == (True, 1)
