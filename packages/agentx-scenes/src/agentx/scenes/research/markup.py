"""The text, title and date of an HTML page."""

import datetime
import html
import re
from contextlib import suppress
from html.parser import HTMLParser

from agentx.document import find_dates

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


def date_in(text: str) -> datetime.date | None:
    with suppress(ValueError):
        return datetime.date.fromisoformat(text.strip()[:10])
    return next((min(readings) for readings in find_dates(text[:100]) if len(readings) == 1), None)


class Html(HTMLParser):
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
        self.date = next(filter(None, (date_in(self._dates.get(name, "")) for name in (*_DATE_NAMES, "time"))), None)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag in ("meta", "time"):
            name = given.get("property") or given.get("name") or given.get("itemprop") or tag
            self._dates.setdefault(name.lower(), given.get("content") or given.get("datetime") or "")
        if tag == "sup" and self._after_digit:  # a power or a footnote is not one more digit
            self._pieces.append("" if self._skipping else "^")
        if tag in _UNREAD:
            self._skipping.append(tag)
        self._pieces.append(_gap(tag))

    def handle_endtag(self, tag: str) -> None:
        if tag in self._skipping[-_MAX_UNCLOSED:]:
            while self._skipping.pop() != tag:  # it closes whatever was left open inside it
                pass
        self._pieces.append(_gap(tag))

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self._pieces.append(re.sub(r"\s+", " ", data.replace("\N{SOFT HYPHEN}", "")))
            self._after_digit = data[-1:].isdigit()


def _gap(tag: str) -> str:
    return "" if tag in _INLINE else " " if tag in ("br", "td", "th") else "\n\n"
