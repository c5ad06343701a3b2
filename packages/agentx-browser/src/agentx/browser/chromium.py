"""Finding, starting or attaching to Chromium, and making contexts in it."""

import asyncio
import os
import shutil
from contextlib import suppress
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Playwright, Route, async_playwright

from agentx.components import ToolError

from . import script
from .options import Settings

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "msedge")
# Nothing may go around the proxy: no UDP, and no name look-ups, which can carry data out by themselves.
FLAGS = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--autofill-server-url=none",  # or every form is looked up at Google
    "--disable-gpu",
)


class Chromium:
    """One browser, started on first use and again if it dies."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._starting: asyncio.Task[tuple[Playwright, Browser]] | None = None

    async def new_context(self, proxy: str) -> BrowserContext:
        playwright, browser = await self._running()
        options = self._settings.options
        chosen: dict[str, Any] = {}
        if device := options.get("device"):
            if device not in playwright.devices:
                raise ToolError(f"The host asked for the device {device!r}, which Playwright does not know.")
            chosen = {key: value for key, value in playwright.devices[device].items() if key != "default_browser_type"}
        if viewport := options.get("viewport"):
            chosen["viewport"] = {"width": viewport[0], "height": viewport[1]}
        try:
            context = await browser.new_context(
                proxy={"server": proxy, "bypass": "<-loopback>"},
                locale=options.get("locale"),
                extra_http_headers=dict(options.get("headers", {})) or None,
                storage_state=os.fspath(state) if (state := options.get("storage_state")) else None,
                **chosen,
            )
        except (OSError, ValueError) as error:
            raise ToolError(f"The host's storage_state file cannot be read ({type(error).__name__}).") from error
        await context.add_init_script(script.source())
        if self._settings.files:
            await context.route(lambda url: url.startswith("file:"), self._check_file)
        if options.get("traces"):
            await context.tracing.start(screenshots=True, snapshots=True)
        return context

    async def aclose(self) -> None:
        if self._starting:
            await asyncio.wait([self._starting])
        await self._stop()

    async def _running(self) -> tuple[Playwright, Browser]:
        alive = self._browser and self._browser.is_connected()
        if not self._starting or (self._starting.done() and not alive):
            self._starting = asyncio.create_task(self._start())
        # Shielded, since a start that is cut off leaves processes that nothing refers to.
        return await asyncio.shield(self._starting)

    async def _start(self) -> tuple[Playwright, Browser]:
        await self._stop()
        options = self._settings.options
        self._playwright = playwright = await async_playwright().start()
        if url := options.get("cdp_url"):
            self._browser = await playwright.chromium.connect_over_cdp(url)
            return playwright, self._browser
        sandbox = not (hasattr(os, "geteuid") and os.geteuid() == 0)  # as root, Chromium cannot start with it
        self._browser = await playwright.chromium.launch(
            executable_path=self._executable(playwright),
            headless=options.get("headless", True),
            chromium_sandbox=sandbox,
            args=FLAGS,
            handle_sigint=False,  # Ctrl-C is the host's to handle
        )
        return playwright, self._browser

    def _executable(self, playwright: Playwright) -> str:
        chosen = self._settings.options.get("executable") or os.environ.get("AGENTX_CHROMIUM")
        for candidate in [os.fspath(chosen)] if chosen else [playwright.chromium.executable_path, *PROGRAMS]:
            if found := shutil.which(candidate):
                return found
        advice = "The host must install it (`playwright install chromium`) or set AGENTX_CHROMIUM to its path."
        raise ToolError(f"Chromium was not found{f' at {chosen}' if chosen else ''}. {advice}")

    async def _stop(self) -> None:
        browser, playwright, self._browser, self._playwright = self._browser, self._playwright, None, None
        if browser:
            with suppress(Error):
                await browser.close()  # one that we attached to is only disconnected
        if playwright:
            await playwright.stop()

    async def _check_file(self, route: Route) -> None:
        try:
            self._settings.check_url(route.request.url)
        except ToolError:
            await route.abort("accessdenied")
        else:
            await route.continue_()
