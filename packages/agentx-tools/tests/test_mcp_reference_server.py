"""Against the protocol's reference server from npm, on both transports."""

import asyncio
import os
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from agentx.components import Image, ToolError
from agentx.tools import McpUnavailable, mcp

PACKAGE = "@modelcontextprotocol/server-everything"
VERSION = "2026.8.31"
# It has no option for where to listen.
LOOPBACK_ONLY = """import {Server} from "net"; const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready) }"""


@pytest.fixture(scope="session")
def everything(program, request):
    kept = request.config.cache.mkdir("npm") / VERSION
    if not kept.exists():
        draft = kept.with_name(f"draft-{os.getpid()}")
        install = ["install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", draft, f"{PACKAGE}@{VERSION}"]
        subprocess.run([program("npm"), *install], check=True)
        with suppress(OSError):  # another worker was first
            draft.rename(kept)
    return [
        program("node"),
        f"--import=data:text/javascript,{LOOPBACK_ONLY}",
        str(kept / "node_modules" / PACKAGE / "dist/index.js"),
    ]


@pytest.fixture
async def http_server(everything):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    running = []

    async def stop():
        while running:
            running[-1].kill()
            await running.pop().wait()

    async def start():
        options = {"env": {"PORT": str(port)}, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        running.append(process := await asyncio.create_subprocess_exec(*everything, "streamableHttp", **options))
        await process.stderr.readuntil(b"listening")
        return f"http://127.0.0.1:{port}/mcp"

    yield start, stop
    await stop()


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_tools_resources_and_progress(transport, everything, http_server, context):
    server = mcp("e", command=everything) if transport == "stdio" else mcp("e", url=await http_server[0]())
    try:
        assert (await context.call(server, "e__echo", message="你好")).text == "Echo: 你好"
        assert "5" in (await context.call(server, "e__get-sum", a=2, b=3)).text
        assert (await context.call(server, "e__get-sum", a="two")).is_error
        picture = await context.call(server, "e__get-tiny-image")
        assert sum(isinstance(part, Image) for part in picture.content) == 1 and len(picture.text) < 200
        assert "temperature" in (await context.call(server, "e__get-structured-content", location="Chicago")).data
        assert "demo://" in (await context.call(server, "e__get-resource-links", count=2)).text
        await context.call(server, "e__trigger-long-running-operation", duration=0.2, steps=2)
        assert context.reports
        listed = (await context.call(server, "e__list_resources")).text
        assert "{resourceId}" in listed
        for uri in (listed.split()[0], "demo://resource/dynamic/blob/1"):
            assert len((await context.call(server, "e__read_resource", uri=uri)).text) > 50
        with pytest.raises(ToolError, match="not found"):
            await context.call(server, "e__read_resource", uri="demo://nothing")
    finally:
        await server.aclose()


async def test_an_http_server_that_restarts_is_reconnected(http_server, context):
    start, stop = http_server
    server = mcp("e", url=await start())
    await server.connect()
    await stop()
    await start()
    assert (await context.call(server, "e__echo", message="again")).text == "Echo: again"
    await stop()
    with pytest.raises(ToolError, match="did not run"):
        await context.call(server, "e__echo", message="down")
    await start()
    assert (await context.call(server, "e__echo", message="back")).text == "Echo: back"
    await server.aclose()


@pytest.mark.parametrize(("auth", "sent"), [("token", "Bearer token"), (httpx2.BasicAuth("a", "b"), "Basic YTpi")])
async def test_headers_and_auth_are_sent_and_a_refusal_is_named(auth, sent):
    seen = []

    class Refuse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.headers["Authorization"], self.headers["X-Team"]))
            self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuse) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(McpUnavailable, match="HTTP 401"):
            await mcp("e", url=f"http://127.0.0.1:{http.server_port}", headers={"X-Team": "a"}, auth=auth).connect()
        http.shutdown()
    assert set(seen) == {(sent, "a")}
