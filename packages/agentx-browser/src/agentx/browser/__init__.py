"""A browser for agents: compact snapshots, refs that never hit the wrong element, and a policy on every connection."""

from .elements import Locator, Table
from .executable import find_chromium
from .options import BrowserOptions
from .secrets import Secret
from .session import BrowserSession
from .toolset import Browser, browser

__all__ = ["Browser", "BrowserOptions", "BrowserSession", "Locator", "Secret", "Table", "browser", "find_chromium"]
