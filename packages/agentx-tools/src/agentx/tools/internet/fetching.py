"""HTTP to checked addresses only, with a bound on time and on size."""

import asyncio
import socket
import ssl
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache

import httpx

from agentx.components import AddressPolicy, ToolError, in_thread

MAX_BYTES = 5 * 2**20
MAX_REDIRECTS = 10
CONNECT_TIMEOUT = 10
Resolver = Callable[[str], Awaitable[Sequence[str]]]
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; AgentX)", "Accept": "*/*"}
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


@dataclass(frozen=True, slots=True)
class Fetched:
    url: str
    status: int
    headers: httpx.Headers
    body: bytes
    cut: bool


def parse(url: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        parsed = base.join(url) if base else httpx.URL(url.strip())
        usable = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable or parsed.userinfo:
        raise ToolError(f"{url[:200]!r} is not a usable URL. Give a full http:// or https:// one, with no user name.")
    return parsed.copy_with(fragment=None, raw_path=parsed.raw_path)


async def resolve(host: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


async def fetch(
    method: str,
    address: str,
    policy: AddressPolicy,
    resolver: Resolver | None,
    timeout: float,
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
) -> Fetched:
    """Redirects are followed for GET and HEAD only, since a person approved anything else for one address."""
    url, safe = parse(address), method in ("GET", "HEAD")
    try:
        async with asyncio.timeout(timeout):
            for _ in range(MAX_REDIRECTS + 1):
                request = httpx.Request(method, url, headers=_HEADERS, content=body)
                request.headers.update(headers or {})
                request.headers.update({"Host": url.netloc.decode(), "Accept-Encoding": "gzip"})
                # A transport for each request: no cookies, no proxy, and no connection shared between two names.
                async with (
                    httpx.AsyncHTTPTransport(verify=await in_thread(_tls)) as transport,
                    aclosing(await _send(transport, request, policy, resolver or resolve)) as response,
                ):
                    if not (safe and response.has_redirect_location):
                        return Fetched(str(url), response.status_code, response.headers, *await _read(response))
                before, url = url, parse(response.headers["location"], url)
                if (url.scheme, url.netloc) != (before.scheme, before.netloc):
                    headers, body = None, b""  # they may hold credentials
    except (TimeoutError, httpx.HTTPError, ssl.SSLError, zlib.error, UnicodeError) as error:
        why = f"no full answer in {timeout:g} s" if isinstance(error, TimeoutError) else str(error) or "it broke off"
        unknown = "" if safe else " It may or may not have taken effect. Check before repeating it."
        raise ToolError(f"The request to {url.host} failed: {why[:300].rstrip('.')}.{unknown}") from error
    raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


async def _send(
    transport: httpx.AsyncHTTPTransport, request: httpx.Request, policy: AddressPolicy, resolver: Resolver
) -> httpx.Response:
    """Look the name up once, and connect to the very address that was checked."""
    url, host = request.url, request.url.raw_host.decode()
    policy.check_host(host)
    try:
        addresses = await resolver(host)
    except OSError:
        addresses = ()
    for address in addresses:
        policy.check_address(host, address)
    request.extensions = {"sni_hostname": host, "timeout": {"connect": CONNECT_TIMEOUT}}
    why = "there is no such host"
    for address in addresses:
        request.url = url.copy_with(host=address)
        try:
            return await transport.handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            why = str(error) or "no answer"
    if "CERTIFICATE_VERIFY_FAILED" in why:
        advice = "For a private issuer, the host must set SSL_CERT_FILE."
        raise ToolError(f"The certificate of {host} is not trusted, so nothing was sent: {why}. {advice}")
    raise ToolError(f"Could not connect to {host}: {why}.")


async def _read(response: httpx.Response) -> tuple[bytes, bool]:
    # httpx would inflate a whole chunk at once, however large that makes it.
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise ToolError(f"The answer (HTTP {response.status_code}) is compressed in a way that was not asked for.")
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if encoding not in ("", "identity") else None
    body = bytearray()
    async for chunk in response.aiter_raw():
        if not inflater:
            body += chunk
        while inflater and chunk and len(body) <= MAX_BYTES:
            if inflater.eof:
                if chunk[0] != 0x1F:  # padding, not another gzip member
                    return bytes(body), False
                inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
            body += inflater.decompress(chunk, MAX_BYTES + 1 - len(body))
            chunk = inflater.unused_data
        if len(body) > MAX_BYTES:
            return bytes(body[:MAX_BYTES]), True
    if inflater and response.num_bytes_downloaded and not inflater.eof:
        raise zlib.error("it broke off")
    return bytes(body), False
