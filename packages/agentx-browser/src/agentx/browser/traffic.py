"""A session's requests and console messages: the logs, and what is still on its way."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, Error, Page, Request, Response

from .proxy import Proxy

LOG_LINES = 500
MAX_MESSAGE = 20_000
ENDLESS_SECONDS = 1
# An image or a font changes nothing that a snapshot shows.
AWAITED = frozenset(("document", "xhr", "fetch", "script", "stylesheet"))


class Traffic:
    def __init__(self, context: BrowserContext, proxy: Proxy, changed: Callable[[], None]) -> None:
        self.console: deque[str] = deque(maxlen=LOG_LINES)
        self.network: deque[str] = deque(maxlen=LOG_LINES)
        self.problems: dict[str, None] = {}
        """What went wrong since the last report, in order and once each."""
        self.last_activity = self.last_attachment = 0.0
        self._open: dict[Request, float] = {}
        self._navigations: dict[Request, Page] = {}
        self._attachments: set[Request] = set()
        self._endless: deque[str] = deque(maxlen=50)
        self._proxy, self._changed = proxy, changed
        context.on("request", self._began)
        context.on("response", self._answered)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._failed)
        context.on("console", lambda message: self.console.append(f"{message.type}: {message.text[:MAX_MESSAGE]}"))
        context.on("weberror", lambda error: self.console.append(f"uncaught: {error.error.message[:MAX_MESSAGE]}"))

    def pending(self, since: float) -> list[Request]:
        recent = time.monotonic() - ENDLESS_SECONDS
        return [
            request
            for request, began in self._open.items()
            if began >= since and (began > recent or _endpoint(request) not in self._endless)
        ]

    def navigating(self, page: Page) -> bool:
        """Whether the tab is waiting for a server to answer with its next page."""
        return page in self._navigations.values()

    def give_up(self, since: float) -> None:
        """What is still open is a stream or a long poll, so later actions wait only briefly for its like."""
        self._endless.extend(_endpoint(r) for r in self.pending(since) if not r.is_navigation_request())

    def explain(self, url: str) -> str | None:
        return self._proxy.failures.get(urlsplit(url).hostname or "")

    def _began(self, request: Request) -> None:
        with suppress(Error):  # a popup's first request has no frame yet
            if request.is_navigation_request() and not request.frame.parent_frame:
                self._navigations[request] = request.frame.page
        if request.resource_type in AWAITED:
            self._open[request] = self.last_activity = time.monotonic()
            if len(self._open) > LOG_LINES:
                del self._open[next(iter(self._open))]

    def _answered(self, response: Response) -> None:
        request, headers = response.request, response.headers
        self.network.append(f"{request.method} {request.url} {response.status}")
        if self._navigations.pop(request, None):
            self._changed()
        kind = headers.get("content-type", "")
        is_file = "html" not in kind or "attachment" in headers.get("content-disposition", "")
        if response.status >= 400 and request.resource_type in ("document", "xhr", "fetch"):
            self._note(f"HTTP {response.status} from {_endpoint(request)}")
        # A fetch whose body is never read never finishes. The page's script knows which are being read.
        if "event-stream" in kind or request.resource_type == "fetch":
            self._ended(request)
        elif request.is_navigation_request() and response.status == 200 and is_file:
            self._attachments.add(request)

    def _failed(self, request: Request) -> None:
        failure = request.failure or ""
        if request in self._attachments:  # the navigation is dropped, and a download takes its place
            self.last_attachment = time.monotonic()
        elif "SOCKS" in failure:
            self._note(failure := self.explain(request.url) or failure)
        elif request.is_navigation_request() and "ABORTED" not in failure:
            why = f"its certificate is not trusted ({failure})" if "ERR_CERT_" in failure else failure
            self._note(f"{_endpoint(request)} did not load: {why}")
        self.network.append(f"{request.method} {request.url} {failure}")
        self._ended(request)

    def _ended(self, request: Request) -> None:
        self._attachments.discard(request)
        self._navigations.pop(request, None)
        if self._open.pop(request, None):
            self.last_activity = time.monotonic()
            self._changed()

    def _note(self, problem: str) -> None:
        if len(self.problems) < 100:
            self.problems[problem] = None


def _endpoint(request: Request) -> str:
    return request.url.partition("?")[0]
