"""`web()`: the web tools."""

import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from agentx.components import (
    AddressPolicy,
    Image,
    Target,
    ToolContext,
    ToolError,
    ToolGroup,
    ToolOutput,
    Toolset,
    in_thread,
    output,
    tool,
    untrusted,
)
from agentx.core import InvalidArgument

from ..formats import image_type
from ..output import MAX_CHARS, noted
from .search import Search

if TYPE_CHECKING:
    from .fetching import Fetched, Resolver

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
KEPT_PAGES = 16
MAX_FOUND = 20
_HEADER = re.compile(r"[\w-]+:[ -~\t]*", re.ASCII)
_FRAMING = ("host", "content-length", "transfer-encoding")


class Web(ToolGroup):
    def __init__(
        self, policy: AddressPolicy, search: Search | None, timeout: float, resolver: "Resolver | None"
    ) -> None:
        self._policy, self._search, self._timeout, self._resolver = policy, search, timeout, resolver
        # So that reading on, or finding text, sees the same page without fetching it again.
        self._pages: OrderedDict[tuple[str, str], tuple[str, str]] = OrderedDict()
        reads = (self.web_fetch, self.web_find)
        super().__init__(
            [
                *(
                    tool(read, access="read", source="web", touches=self._touches, timeout=timeout + 60)
                    for read in reads
                ),
                tool(self.http_request, access="execute", source="web", touches=self._touches),
                *([tool(self.web_search, access="read", source="web", timeout=timeout + 60)] if search else []),
            ]
        )

    async def web_fetch(self, context: ToolContext, url: str, start: int = 0) -> ToolOutput:
        """Read a web page as Markdown, from character `start`."""
        page = await self._page(context.session_id, url, fresh=start <= 0)
        if isinstance(page, Image):
            return output(["[An untrusted image from the web.]", page])
        (source, text), start = page, max(start, 0)
        if start and start >= len(text):
            raise ToolError(f"The page has only {len(text)} characters.")
        end = start + MAX_CHARS
        more = f"Characters {start}-{end} of {len(text)}. For more, use start={end}." * (end < len(text))
        return output(noted(untrusted(text[start:end], source), more), data={"url": source})

    async def web_find(self, context: ToolContext, url: str, text: str) -> str:
        """Show the passages of a web page that contain some text."""
        if not text.strip() or len(text) > 1000:
            raise ToolError("Give 1 to 1000 characters to find.")
        page = await self._page(context.session_id, url, fresh=False)
        if isinstance(page, Image):
            raise ToolError("That is an image. Look at it with web_fetch.")
        source, content = page
        found = list(islice(re.finditer(r"\s+".join(map(re.escape, text.split())), content, re.I), MAX_FOUND + 1))
        starts = [max(match.start() - 150, 0) for match in found[:MAX_FOUND]]
        passages = "\n\n".join(f"(start={at}) {content[at : at + 400 + len(text)]}" for at in starts)
        more = f"Only the first {MAX_FOUND} are shown. Find a longer text." * (len(found) > MAX_FOUND)
        return noted(untrusted(passages, source), more) if found else "The page does not contain that text."

    async def http_request(
        self, url: str, method: Method = "GET", headers: dict[str, str] | None = None, body: str = ""
    ) -> ToolOutput:
        """Make an HTTP request, and get the status, headers and body as they are."""
        from .pages import as_text

        sent = {name: value.strip() for name, value in (headers or {}).items()}
        for name, value in sent.items():
            if not _HEADER.fullmatch(f"{name}:{value}") or name.lower() in _FRAMING:
                raise ToolError(f"The header {name[:100]!r} cannot be set, or is not one line of ASCII.")
        page = await self._fetch(method, url, sent, body.encode())
        try:
            text = as_text(page)
        except ToolError as error:  # the request itself went through
            text = noted("", str(error))
        received = "".join(f"{name}: {value}\n" for name, value in page.headers.items() if name != "set-cookie")
        shown = f"{received[:4000]}\n{text[:MAX_CHARS]}"
        more = f"Cut at {MAX_CHARS} of {len(text)} characters. web_fetch can page a GET." * (len(text) > MAX_CHARS)
        answer = noted(f"HTTP {page.status}\n{untrusted(shown, page.url)}", more)
        return output(answer, data={"url": page.url, "status": page.status})

    async def web_search(self, query: str) -> ToolOutput:
        """Search the web."""
        assert self._search
        if not query.strip() or len(query) > 400:
            raise ToolError("Give a query of 1 to 400 characters.")
        results = (await self._search(query))[:10]
        listed = "\n\n".join(f"{each.title[:200]}\n{each.url[:2000]}\n{each.snippet[:500]}" for each in results)
        return output(untrusted(listed, "search") if results else "No results.", data={"results": results})

    async def release(self, session_id: str) -> None:
        for key in [key for key in self._pages if key[0] == session_id]:
            self._pages.pop(key, None)

    async def aclose(self) -> None:
        self._pages.clear()

    async def _page(self, session_id: str, url: str, *, fresh: bool) -> tuple[str, str] | Image:
        """Where the page finally came from, and its text."""
        from .pages import as_markdown

        if not fresh and (kept := self._pages.get((session_id, url))):
            return kept
        page = await self._fetch("GET", url)
        if page.status == 200 and not page.cut and (kind := image_type(page.body)):
            return Image(page.body, kind)
        text = await in_thread(as_markdown, page)
        if page.status >= 300:
            raise ToolError(f"The server answered HTTP {page.status}.\n{untrusted(text[:1000], page.url)}")
        self._pages[session_id, url] = page.url, text
        self._pages.move_to_end((session_id, url))
        if len(self._pages) > KEPT_PAGES:
            self._pages.popitem(last=False)
        return page.url, text

    async def _fetch(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, body: bytes = b""
    ) -> "Fetched":
        from .fetching import fetch

        return await fetch(method, url, self._policy, self._resolver, self._timeout, headers, body)

    def _touches(self, values: dict[str, Any]) -> list[Target]:
        from .fetching import parse

        url = parse(values["url"])
        self._policy.check_host(url.raw_host.decode())
        text = f"{values['method']} {url}" if "method" in values else str(url)
        return [Target(text, aliases=(str(url), url.host.rstrip(".")))]


def web(
    *,
    allow_hosts: Iterable[str] | None = None,
    allow_private: bool = False,
    search: Search | None = None,
    timeout: float = 30,
    resolver: Callable[[str], Awaitable[Sequence[str]]] | None = None,
) -> Toolset:
    """Tools to read pages, make HTTP requests and, given `search`, search the web.

    With `allow_hosts`, only those are reached. Private, loopback and link-local addresses are refused, unless
    `allow_private` is set or `allow_hosts` names them exactly. `resolver` turns a host into addresses, in place of DNS.
    """
    if not timeout > 0:
        raise InvalidArgument("timeout is a number of seconds above 0.")
    return Web(AddressPolicy(allow_hosts, allow_private=allow_private), search, timeout, resolver)
