"""A page on loopback in real Chromium, with no runtime."""

import asyncio
import re

from agentx.browser import browser
from agentx.components import ToolError
from agentx.components.testing import FakeContext

PAGE = b"<button onclick=\"this.textContent='Pressed'\">Press</button>"


async def serve(reader, writer):
    if await reader.read(65536):
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + PAGE)
    writer.close()


async def main():
    async with await asyncio.start_server(serve, "127.0.0.1") as server, browser(allow_hosts=["127.0.0.1"]) as tools:
        context, port = FakeContext(), server.sockets[0].getsockname()[1]
        opened = await context.call(tools, "browser_open", url=f"http://127.0.0.1:{port}/")
        ref = re.search(r'"Press".*?\[ref=(\w+)\]', opened.text)[1]
        assert "Pressed" in (await context.call(tools, "browser_click", ref=ref)).text
        [refused] = await asyncio.gather(
            context.call(tools, "browser_open", url=f"http://localhost:{port}/"), return_exceptions=True
        )
        assert isinstance(refused, ToolError)


asyncio.run(main())
