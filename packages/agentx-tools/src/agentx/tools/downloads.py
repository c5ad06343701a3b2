"""The web tools' guarded download and its text, for code that is not a tool."""

from .internet.fetching import Fetched, fetch
from .internet.pages import as_text

__all__ = ["Fetched", "as_text", "fetch"]
