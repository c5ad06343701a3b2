"""One aiohttp pool beneath all three SDKs.

httpx's own pool is quadratic in concurrent requests. Two of the SDKs bundle a bridge to aiohttp, but it loads that pool
and the certificate store even for a plain HTTP server, and google-genai cannot use it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from ..failures import Unreachable

_TIMEOUTS = aiohttp.ClientTimeout(sock_connect=5)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def aclose(self) -> None:
        self._response.release()


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = [(name, value) for name, value in request.headers.multi_items() if name != "accept-encoding"]
        try:
            # Redirects are not followed, since they would take the key along.
            response = await self._session.request(
                request.method, str(request.url), headers=headers, data=request.content, allow_redirects=False
            )
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"{type(error).__name__}: {error}") from None
        body = _Body(response)
        decoded = [pair for pair in response.raw_headers if pair[0].lower() != b"content-encoding"]
        return httpx2.Response(response.status, headers=decoded, stream=body, extensions={"decoded_body": body})


@asynccontextmanager
async def open_pool(url: str) -> AsyncIterator[httpx2.AsyncClient]:
    """A client for one address, which honours the proxy and certificate variables."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if proxy and proxy_bypass(parts.netloc.rpartition("@")[2]):
        proxy = None
    elif proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    try:
        tls = await asyncio.to_thread(httpx2.create_ssl_context) if parts.scheme == "https" else True
    except OSError as error:
        raise Unreachable(f"The certificate store cannot be read: {error}") from None
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls),  # the throttle limits connections
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_TIMEOUTS,
        proxy=proxy,
    ) as session:
        yield httpx2.AsyncClient(transport=_Transport(session), timeout=None)
