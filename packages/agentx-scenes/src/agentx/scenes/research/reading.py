"""The default `read` port: web pages, feeds and PDFs from allowed hosts and folders, as plain text with a date."""

import datetime
import html
import io
import re
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from html.parser import HTMLParser

import feedparser  # type: ignore[import-untyped]
import httpx

from agentx.components import AddressPolicy, PathPolicy, ToolError, in_thread
from agentx.core import AgentXError
from agentx.document import find_dates, read
from agentx.tools.downloads import Fetched, as_text, fetch

from .model import Page

MAX_FILE_BYTES = 50 * 2**20
MAX_ENTRIES = 100
_MAX_UNCLOSED = 20
_DATE_NAMES = (
    *("article:modified_time", "datemodified", "article:published_time", "datepublished"),
    *("date", "dc.date", "citation_publication_date", "citation_date"),
)
_UNREAD = {"script", "style", "nav", "noscript", "template", "svg", "select", "title"}
_INLINE = {
    *("a", "abbr", "b", "bdi", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins", "kbd", "mark"),
    *("q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr"),
}


class Reader:
    def __init__(self, hosts: AddressPolicy, files: PathPolicy | None, timeout: float) -> None:
        self._hosts, self._files, self._timeout = hosts, files, timeout

    async def __call__(self, address: str) -> list[Page]:
        """A source that cannot be read gives a page with its problem."""
        try:
            if re.match(r"\w\w+://", address):
                fetched = await fetch("GET", address, self._hosts, None, self._timeout)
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
        parsed = _Html(text)
        text, date, title = parsed.text, parsed.date, parsed.title
    with suppress(ValueError):
        date = date or parsedate_to_datetime(fetched.headers.get("last-modified", "")).date()
    return [Page(fetched.url, (text,), title, date, problem=None if text.strip() else "it has no text")]


def _pdf(fetched: Fetched) -> Page:
    document = read(fetched.body)
    about = {key.lower(): str(value) for key, value in document.metadata.items()}
    problem = f"pages {', '.join(map(str, document.problems))} were not read well" if document.problems else None
    date = _date(about.get("modified") or about.get("created") or "")
    return Page(fetched.url, tuple(page.text for page in document.pages), about.get("title", ""), date, True, problem)


def _entries(fetched: Fetched) -> list[Page]:
    pages = []
    for entry in feedparser.parse(io.BytesIO(fetched.body)).entries[:MAX_ENTRIES]:  # bytes alone could name a file
        body = " ".join(part.value for part in entry.get("content", ())) or entry.get("summary", "")
        stamp = dict.get(entry, "updated_parsed") or entry.get("published_parsed")
        title = _Html(entry.get("title", "")).text
        date = datetime.date(*stamp[:3]) if stamp and stamp[0] >= datetime.MINYEAR else None
        pages.append(Page(entry.get("link") or fetched.url, (f"{title}\n\n{_Html(body).text}",), title, date))
    return pages or [Page(fetched.url, (), problem="the feed has no entries")]


def _date(text: str) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date.fromisoformat(text.strip()[:10])
    return next((min(readings) for readings in find_dates(text[:100]) if len(readings) == 1), None)


class _Html(HTMLParser):
    """A page's words as a reader would copy them, with no markup to come between a quote and its source."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._pieces: list[str] = []
        self._skipping: list[str] = []
        self._after_digit = False
        self._dates = {
            name.lower(): value for name, value in re.findall(r'"(date(?:Modified|Published))"\s*:\s*"([^"]+)', source)
        }
        self.feed(re.sub(r"<!\[(?!CDATA\[)", "<! [", source))  # the parser fails on sections that it does not know
        self.close()
        title = re.search(r"<title[^<>]*>([^<]{1,300})<", source, re.IGNORECASE)
        self.title = " ".join(html.unescape(title[1]).split()) if title else ""
        self.text = "".join(self._pieces).strip()
        self.date = next(filter(None, (_date(self._dates.get(name, "")) for name in (*_DATE_NAMES, "time"))), None)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag in ("meta", "time"):
            name = given.get("property") or given.get("name") or given.get("itemprop") or tag
            self._dates.setdefault(name.lower(), given.get("content") or given.get("datetime") or "")
        if tag == "sup" and self._after_digit:  # a power or a footnote is not one more digit
            self._pieces.append("" if self._skipping else "^")
        if tag in _UNREAD:
            self._skipping.append(tag)
        self._pieces.append("" if tag in _INLINE else " " if tag in ("br", "td", "th") else "\n\n")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._skipping[-_MAX_UNCLOSED:]:
            while self._skipping.pop() != tag:  # it closes whatever was left open inside it
                pass
        self._pieces.append("" if tag in _INLINE else " " if tag in ("br", "td", "th") else "\n\n")

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self._pieces.append(re.sub(r"\s+", " ", data.replace("\N{SOFT HYPHEN}", "")))
            self._after_digit = data[-1:].isdigit()
