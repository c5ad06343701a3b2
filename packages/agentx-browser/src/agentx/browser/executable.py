"""Where Chromium is."""

import os
import shutil
from contextlib import suppress

from agentx.components import ToolError

from .options import Location

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "msedge")


def executable(chosen: Location | None, playwrights_own: str) -> str:
    chosen = chosen or os.environ.get("AGENTX_CHROMIUM")
    for candidate in [os.fspath(chosen)] if chosen else [playwrights_own, *PROGRAMS]:
        if found := shutil.which(candidate):
            return found
    advice = "The host must install it (`playwright install chromium`) or set AGENTX_CHROMIUM to its path."
    raise ToolError(f"Chromium was not found{f' at {chosen}' if chosen else ''}. {advice}")


def find_chromium() -> str | None:
    """The program that `browser()` would start, if there is one. Call it outside an event loop."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, suppress(ToolError):
        return executable(None, playwright.chromium.executable_path)
    return None
