"""A loopback site that each test fills with pages, and one browser that most tests share."""

import http.server
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
import pytest_asyncio

from agentx.browser import browser
from agentx.components.testing import FakeContext


class Site(http.server.ThreadingHTTPServer):
    """`pages[path]` is HTML, or a function of the request that gives HTML or (status, headers, body)."""

    def __init__(self, host):
        super().__init__((host, 0), Handler)
        self.pages, self.requests, self.connections = {}, [], 0
        self.url = f"http://{host}:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def handle_error(self, request, address):
        pass  # the browser hangs up on pages that it has left

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.requests.append(self)
        page = self.server.pages.get(urlsplit(self.path).path, (404, {}, "Not here"))
        page = page(self) if callable(page) else page
        status, headers, body = (200, {}, f"<!doctype html>{page}") if isinstance(page, str) else page
        self.send_response(status)
        for name, value in {"content-type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class User:
    """Calls the tools as a model would, and knows only what they have said."""

    def __init__(self, toolset, site):
        self.toolset, self.site, self.seen = toolset, site, ""
        self.context = FakeContext(session_id=uuid4().hex)

    async def __call__(self, name, /, **arguments):
        self.last = await self.context.call(self.toolset, f"browser_{name}", **arguments)
        self.seen += f"\n{self.last.text}"
        return self.last.text

    async def visit(self, html):
        self.site.pages["/"] = html
        return await self("open", url=self.site.url)

    def ref(self, text):
        """The first ref after the latest mention of this text."""
        return re.findall(re.escape(text) + r".*?\[ref=(\w+)\]", self.seen)[-1]

    async def click(self, text):
        return await self("click", ref=self.ref(text))


@pytest.fixture
def site():
    with Site("127.0.0.1") as server:
        yield server


@pytest.fixture
def other_site():
    """Also on loopback, but to the browser another host."""
    with Site("localhost") as server:
        yield server


@pytest.fixture(scope="session")
def cdp_url(program, tmp_path_factory):
    profile = tmp_path_factory.mktemp("chromium")
    flags = (  # noqa: SIM905
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
        "--disable-component-update --disable-popup-blocking --remote-debugging-port=0"
    ).split()
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={profile}"]
    flags += ["--autofill-server-url=about:blank"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [program("chromium"), *flags, "about:blank"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            port = profile / "DevToolsActivePort"
            while not (port.exists() and port.read_text()):
                assert process.poll() is None
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port.read_text().split()[0]}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
async def make_user(site, program, tmp_path):
    """A user of a browser of its own, with these options."""
    program("chromium")
    made = []

    def make(**options):
        made.append(browser(**{"allow_hosts": ["127.0.0.1"], "downloads": tmp_path / "downloads", **options}))
        return User(made[-1], site)

    yield make
    for toolset in made:
        await toolset.aclose()


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared(program, downloads):
    program("chromium")
    async with browser(allow_hosts=["127.0.0.1", "localhost"], downloads=downloads) as toolset:
        yield toolset


@pytest_asyncio.fixture(loop_scope="session")
async def user(shared, site):
    """A new session in the shared browser. Its test must run on the session's loop."""
    made = User(shared, site)
    yield made
    await shared.release(made.context.session_id)
