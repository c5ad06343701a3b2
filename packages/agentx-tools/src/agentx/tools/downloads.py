"""The web tools' guarded download and page reader, for code that is not a tool."""

from .internet.fetching import Fetched, fetch
from .internet.pages import as_markdown, as_text

__all__ = ["Fetched", "as_markdown", "as_text", "fetch"]
