"""Starting or attaching to Chromium, and making contexts in it."""

import asyncio
import os
from contextlib import suppress
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Playwright, Route, async_playwright

from agentx.components import ToolError

from . import script
from .executable import executable
from .options import Settings

# Nothing may go around the proxy: no UDP, and no name look-ups, which can carry data out by themselves.
FLAGS = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--autofill-server-url=about:blank",  # or every form is looked up at Google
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
        try:
            return await self._new_context(*await self._running(), proxy)
        except Error:
            # When Playwright's own process dies, its browser still counts as connected.
            if not self._browser or await self._answers(self._browser):
                raise
            self._browser = None
            return await self._new_context(*await self._running(), proxy)

    async def _answers(self, browser: Browser) -> bool:
        with suppress(Error):
            await (await browser.new_browser_cdp_session()).detach()
            return True
        return False

    async def _new_context(self, playwright: Playwright, browser: Browser, proxy: str) -> BrowserContext:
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
            executable_path=executable(options.get("executable"), playwright.chromium.executable_path),
            headless=options.get("headless", True),
            chromium_sandbox=sandbox,
            args=FLAGS,
            handle_sigint=False,  # Ctrl-C is the host's to handle
        )
        return playwright, self._browser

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
