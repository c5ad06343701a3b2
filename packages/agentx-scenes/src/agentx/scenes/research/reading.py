"""The default `read` port: web pages, feeds and PDFs from allowed hosts and folders, as plain text with a date."""

import datetime
import io
import re
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime

import feedparser  # type: ignore[import-untyped]
import httpx

from agentx.components import AddressPolicy, PathPolicy, ToolError, in_thread
from agentx.core import AgentXError
from agentx.document import read
from agentx.tools.downloads import Fetched, as_text, fetch

from .markup import Html, date_in
from .model import Page

MAX_FILE_BYTES = 50 * 2**20
MAX_ENTRIES = 100
TIMEOUT = 30  # seconds


class Reader:
    def __init__(self, hosts: AddressPolicy, files: PathPolicy | None) -> None:
        self._hosts, self._files = hosts, files

    async def __call__(self, address: str) -> list[Page]:
        """A source that cannot be read gives a page with its problem."""
        try:
            if re.match(r"\w\w+://", address):
                fetched = await fetch("GET", address, self._hosts, None, TIMEOUT)
            else:
                fetched = await in_thread(self._open, address)
            if fetched.status != 200:
                raise ToolError(f"the server answered HTTP {fetched.status}")
            pages = await in_thread(_pages, fetched)
        except (ToolError, AgentXError, OSError) as error:
            return [Page(address, (), problem=f"not read: {getattr(error, 'strerror', None) or error}")]
        return [replace(page, problem="only its beginning was read") for page in pages] if fetched.cut else pages

    def _open(self, address: str) -> Fetched:
        if self._files is None:
            raise ToolError("the host allows no files")
        path = self._files.resolve(address)
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"it is not a file of up to {MAX_FILE_BYTES >> 20} MiB")
        kind = "text/html" if path.suffix.lower() in (".html", ".htm", ".xhtml") else "text/plain"
        return Fetched(address, 200, httpx.Headers({"content-type": kind}), path.read_bytes(), False)


def _pages(fetched: Fetched) -> list[Page]:
    if re.search(rb"(?m)^\W*%PDF-\d", fetched.body[:1024]):
        return [_pdf(fetched)]
    if re.search(rb"<(rss|feed|rdf:RDF)[\s>]", fetched.body[:2048]):
        return _entries(fetched)
    text, date, title = as_text(fetched), None, ""
    if "html" in fetched.headers.get("content-type", "").lower():
        parsed = Html(text)
        text, date, title = parsed.text, parsed.date, parsed.title
    with suppress(ValueError):
        date = date or parsedate_to_datetime(fetched.headers.get("last-modified", "")).date()
    return [Page(fetched.url, (text,), title, date, problem=None if text.strip() else "not read: it has no text")]


def _pdf(fetched: Fetched) -> Page:
    document = read(fetched.body)
    about = document.metadata
    problem = f"pages {', '.join(map(str, document.problems))} were not read well" if document.problems else None
    date = date_in(about.get("modified") or about.get("created") or "")
    return Page(fetched.url, tuple(page.text for page in document.pages), about.get("title", ""), date, True, problem)


def _entries(fetched: Fetched) -> list[Page]:
    pages = []
    for entry in feedparser.parse(io.BytesIO(fetched.body)).entries[:MAX_ENTRIES]:  # bytes alone could name a file
        body = " ".join(part.value for part in entry.get("content", ())) or entry.get("summary", "")
        stamp = dict.get(entry, "updated_parsed") or entry.get("published_parsed")
        title = Html(entry.get("title", "")).text
        date = datetime.date(*stamp[:3]) if stamp and stamp[0] >= datetime.MINYEAR else None
        pages.append(Page(entry.get("link") or fetched.url, (f"{title}\n\n{Html(body).text}",), title, date))
    return pages or [Page(fetched.url, (), problem="the feed has no entries")]
