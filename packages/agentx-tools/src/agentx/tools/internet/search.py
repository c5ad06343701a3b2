"""Search services for `web(search=)`."""

import html
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from pydantic_core import from_json

from agentx.components import AddressPolicy, ToolError
from agentx.core import InvalidArgument


@dataclass(frozen=True, slots=True)
class SearchResult:
    """One page that a search found."""

    title: str
    url: str
    snippet: str


Search = Callable[[str], Awaitable[Sequence[SearchResult]]]


def brave(api_key: str, *, url: str = "https://api.search.brave.com/res/v1/web/search") -> Search:
    """The Brave Search API."""
    if not api_key or not re.fullmatch(r"[!-~]+", api_key.strip()):
        raise InvalidArgument("brave() needs a Brave Search API key.")

    async def search(query: str) -> Sequence[SearchResult]:
        headers = {"X-Subscription-Token": api_key.strip()}
        answer = await _ask(url, {"q": query, "count": 10}, headers, "The host must check its Brave key.")
        return _results((answer.get("web") or {}).get("results"), "description")

    return search


def searxng(url: str) -> Search:
    """A SearXNG instance, which must have `json` among its `search.formats`."""

    async def search(query: str) -> Sequence[SearchResult]:
        endpoint = f"{url.rstrip('/').removesuffix('/search')}/search"
        answer = await _ask(
            endpoint, {"q": query, "format": "json"}, {}, "The host must turn on SearXNG's json format."
        )
        if not answer.get("results") and answer.get("unresponsive_engines"):
            raise ToolError("The search found nothing, but some of its engines did not answer. Try again later.")
        return _results(answer.get("results"), "content")

    return search


async def _ask(url: str, query: Mapping[str, object], headers: Mapping[str, str], if_refused: str) -> dict[str, Any]:
    from .fetching import fetch

    # The host chose this address, and an instance of its own is usually a private one.
    anywhere = AddressPolicy(allow_private=True)
    page = await fetch(
        "GET", f"{url}?{urlencode(query)}", anywhere, None, 30, {"Accept": "application/json", **headers}
    )
    if page.status != 200:
        advice = if_refused if page.status in (401, 403, 422) else "Try again later."
        raise ToolError(f"The search service answered HTTP {page.status}. {advice}")
    try:
        return dict(from_json(page.body))
    except (ValueError, TypeError):
        raise ToolError("The search service did not answer in JSON. The host must check its address.") from None


def _results(items: Sequence[Mapping[str, Any]] | None, snippet: str) -> list[SearchResult]:
    def plain(text: str | None) -> str:
        return html.unescape(re.sub(r"</?(?:strong|b|em)>", "", text or ""))

    return [SearchResult(plain(i.get("title")), i["url"], plain(i.get(snippet))) for i in items or () if i.get("url")]
