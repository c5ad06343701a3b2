"""A response as text that a model can read."""

import html
import re

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from w3lib.encoding import html_to_unicode
from w3lib.html import get_base_url

from agentx.components import ToolError

from ..output import noted
from .fetching import MAX_BYTES, Fetched

_NOISE = ["nav", "[role=navigation]", "body > footer", "select", "svg", "noscript", "template"]
_TOO_LARGE = f"Only the first {MAX_BYTES >> 20} MB were read."


def as_text(page: Fetched) -> str:
    return noted(_decode(page), _TOO_LARGE * page.cut)


def as_markdown(page: Fetched) -> str:
    """HTML as Markdown, with full links and without scripts, menus and hidden text. Other text stays as it is."""
    if "html" not in page.headers.get("content-type", "").lower():
        return as_text(page)
    # Wide cells and a long address would each let a small page become a huge text.
    source = re.sub(r"(?i)\bcolspan(?=\W{1,9}\d{3})", "wide", _decode(page))
    try:
        options = ConversionOptions(
            base_url=base if len(base := get_base_url(source[:4096], page.url)) <= 500 else None,
            exclude_selectors=_NOISE,
            preprocessing=PreprocessingOptions(remove_forms=False),  # some sites put the whole page in one
            extract_metadata=False,
            compact_tables=True,
            inline_data_media="alt_text_only",
        )
        result = convert(source, options)
    except (ConversionError, ValueError) as error:
        raise ToolError("The page's HTML could not be read. Get it as it is with http_request.") from error
    title = re.search(r"<title[^<>]*>([^<]{1,300})<", source, re.IGNORECASE)
    heading = f"Title: {' '.join(html.unescape(title[1]).split())}\n\n" if title else ""
    text = (result.content or "").strip()
    return noted(
        heading + text[:MAX_BYTES],
        "Part of the page could not be converted. http_request gives its HTML." * bool(result.warnings),
        "The page has no text. It may need a browser." * (not text),
        _TOO_LARGE * (page.cut or len(text) > MAX_BYTES),
    )


def _decode(page: Fetched) -> str:
    _, text = html_to_unicode(page.headers.get("content-type"), page.body)
    if "\0" in text[:4096] or text.startswith("%PDF"):
        raise ToolError(f"The answer (HTTP {page.status}) is binary data, which cannot be shown as text.")
    return text
