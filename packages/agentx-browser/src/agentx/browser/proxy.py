"""A SOCKS5 proxy that all of a session's connections pass through.

Intercepting requests misses redirects, sockets and workers, and lets the browser resolve a name again after it
was checked. Here the name is resolved once, and the connection goes to the address that passed.
"""

import asyncio
import socket
from contextlib import suppress

from agentx.components import AddressPolicy, ToolError

_NO_AUTHENTICATION = b"\x05\x00"
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"
_CONNECTED, _FAILED = (bytes([5, code, 0, 1, 0, 0, 0, 0, 0, 0]) for code in (0, 2))
_REMEMBERED = 200


class Proxy:
    def __init__(self, policy: AddressPolicy) -> None:
        self._policy = policy
        self._tasks: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None
        self.failures: dict[str, str] = {}
        """Why the latest connection to each host was not made. The browser only learns that it was not."""

    async def start(self) -> str:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def aclose(self) -> None:
        if self._server:
            self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, UnicodeError):
            await reader.readexactly((await reader.readexactly(2))[1])
            writer.write(_NO_AUTHENTICATION)
            if await reader.readexactly(4) != _CONNECT_BY_NAME:  # Chromium sends even an address as a name
                return
            host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
            port = int.from_bytes(await reader.readexactly(2))
            try:
                far_reader, far_writer = await self._connect(host, port)
            except (ToolError, OSError) as error:
                if len(self.failures) >= _REMEMBERED:
                    del self.failures[next(iter(self.failures))]
                unreachable = f"{host}:{port} could not be reached ({type(error).__name__})."
                self.failures[host] = f"Blocked: {error}" if isinstance(error, ToolError) else unreachable
                writer.write(_FAILED)
                return
            self.failures.pop(host, None)
            writer.write(_CONNECTED)
            try:
                await asyncio.gather(_pump(reader, far_writer), _pump(far_reader, writer))
            finally:
                far_writer.close()

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        self._policy.check_host(host)
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        # IPv4 first, since a network with broken IPv6 only shows it by timing out.
        *others, last = [str(entry[4][0]) for entry in sorted(found, key=lambda entry: entry[0] != socket.AF_INET)]
        for address in (*others, last):
            self._policy.check_address(host, address)
        for address in others:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
        return await asyncio.open_connection(last, port)


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()
