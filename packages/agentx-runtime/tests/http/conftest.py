import asyncio
import json
import socket
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

import aiohttp
import pytest
import uvicorn

from agentx.components import tool
from agentx.components.testing import ScriptedModel
from agentx.runtime import Agent
from agentx.runtime.http import AgentHost, Caller, Settings

CALLERS = {
    "ann": Caller("ann", metadata={"plan": "gold"}),
    "bob": Caller("bob"),
    "boss": Caller("ann", ["read", "chat", "approve"], name="boss"),
    "viewer": Caller("ann", ["read"]),
}


class Client:
    def __init__(self, http, url, app):
        self.http, self.url, self.app = http, url, app

    def open(self, method, path, who="ann", headers=None, **options):
        headers = ({"Authorization": f"Bearer {who}"} if who else {}) | (headers or {})
        return self.http.request(method, self.url + path, headers=headers, **options)

    async def ask(self, method, path, who="ann", headers=None, **options):
        async with self.open(method, path, who, headers, **options) as response:
            return response.status, await response.json()

    async def get(self, path, who="ann"):
        return await self.ask("GET", path, who)

    async def post(self, path, who="ann", key=None, **body):
        return await self.ask("POST", path, who, key and {"Idempotency-Key": key}, json=body)

    async def session(self, who="ann"):
        return "/sessions/" + (await self.post("/sessions", who))[1]["id"]

    async def run(self, session, content="go", who="ann"):
        status, body = await self.post(session + "/messages", who, content=content, wait=True)
        assert status == 200, body
        return body["run"]

    @asynccontextmanager
    async def stream(self, session, last=None):
        """Yields `until(type)`, which reads up to an event of that type, or to the end."""
        headers = {} if last is None else {"Last-Event-ID": str(last)}
        async with self.open("GET", session + "/events", headers=headers) as response:
            assert response.status == 200

            async def until(kind=None):
                events, number = [], None
                while line := await response.content.readline():
                    if line.startswith(b"id: "):
                        number = int(line[4:])
                    elif line.startswith(b"data: "):
                        events.append(json.loads(line[6:]) | {"number": number})
                        number = None
                        if events[-1]["type"] == kind:
                            break
                return events

            yield until

    async def until(self, session, kind, last=None):
        async with self.stream(session, last) as until:
            return await until(kind)


class Server(uvicorn.Server):
    capture_signals = staticmethod(nullcontext)


@pytest.fixture
async def serve():
    """Runs an ASGI app on a real server, and gives a client for it."""
    async with AsyncExitStack() as stack:

        async def start(app, prefix=""):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server = Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
            task = asyncio.create_task(server.serve([listener]))

            @stack.push_async_callback
            async def stop():
                server.should_exit = True
                await task

            http = await stack.enter_async_context(aiohttp.ClientSession())
            return Client(http, f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}", app)

        yield start


@pytest.fixture
def host(serve):
    async def start(script, settings=None, deps=None, **fields):
        agent = Agent(ScriptedModel(script) if isinstance(script, list) else script, **fields)

        def authenticate(request):
            return CALLERS.get(request.headers.get("authorization", "").removeprefix("Bearer "))

        return await serve(AgentHost(agent, Settings(**settings or {}), authenticate=authenticate, deps=deps))

    return start


@pytest.fixture
def refund():
    @tool(approval=True)
    async def refund(cents: int):
        """Refund."""
        refund.paid.append(cents)
        return "receipt 77"

    refund.paid = []
    return refund
