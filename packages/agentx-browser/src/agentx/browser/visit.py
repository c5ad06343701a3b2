"""One session's life in the browser: each call is bounded, reported, and leaves a usable tab behind."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from playwright.async_api import Error, Page

from agentx.components import ToolError, ToolOutput, output, untrusted

from . import report
from .chromium import Chromium
from .controls import Control
from .downloads import Downloads
from .elements import Element, Locator, describe, matches
from .failures import LOST, STALE, Asked, Stale, Unusable, reason
from .options import Settings
from .proxy import Proxy
from .reading import Reader, Snapshot, handle_for
from .script import API
from .settling import SETTLE_SECONDS, settle
from .tabs import Tab, Tabs
from .views import clip

T = TypeVar("T")
PROBE_SECONDS = 3


class Visit:
    tabs: Tabs
    tab: Tab

    def __init__(self, chromium: Chromium, settings: Settings) -> None:
        self.turn = asyncio.Lock()
        self.settings = settings
        self.reader = Reader(settings.secrets)
        self.downloads = Downloads(settings)
        self.steps: list[dict[str, Any]] = []
        self.progress = ""
        """How far an action of several steps has come, in case it stops there."""
        self.url = ""
        """Where the last call left off, without secrets."""
        self._chromium = chromium
        self._proxy: Proxy | None = None
        self._controls: list[Control] = []

    @property
    def page(self) -> Page:
        return self.tab.page

    @property
    def alive(self) -> bool:
        return hasattr(self, "tab") and not self.tabs.closed

    async def guard(self, work: Callable[[], Awaitable[T]], *, extra: float = 0, past_dialogs: bool = False) -> T:
        """Run `work` within the timeout, and turn whatever stops it into a `ToolError`."""
        try:
            await self._prepare()
            try:
                async with asyncio.timeout(self.settings.timeout + extra):
                    return await (work() if past_dialogs else self._unless_asked(work))
            except (Error, TimeoutError, Stale, Unusable) as error:
                raise ToolError(await self._explain(error)) from None
        except ToolError as error:
            raise type(error)(f"{self.progress}{error}") from error.__cause__
        finally:
            self.progress = ""
            if self.alive:
                self.url = self.settings.secrets.redact(self.page.url)

    async def act(
        self, action: Callable[[], Awaitable[str | None]], *, extra: float = 0, past_dialogs: bool = False
    ) -> ToolOutput:
        """Do something, wait for the page's reaction, and say what changed. The action may return a remark."""
        self.steps = []

        async def observe(remark: str | None, before: Tab, since: float) -> ToolOutput:
            await self._release_controls()
            unfinished = await settle(self.tabs, self.tab, since)
            newest = max(self.tabs.open.values(), key=lambda tab: tab.opened, default=self.tab)
            if newest.opened > since and newest is not self.tab:
                self.tab = newest
                unfinished = await settle(self.tabs, newest, since)
            if self.tabs.last_arrival > since:
                await self.tabs.until(lambda: not self.tabs.downloading, self.settings.timeout / 2)
            await self._prepare()
            moved = report.move(before, self.tab, since)
            later = "The page may change further. browser_wait shows that." if unfinished else ""
            saved = list(map(str, self.tabs.saved))
            return self._output([remark, moved, await self.show(), later], saved)

        async def work() -> ToolOutput:
            before, since = self.tab, time.monotonic()
            try:
                return await attempt(before, since)
            except Error as error:
                # A popup may close itself in answer to the action, at any point while we look at it.
                if self.steps and "has been closed" in error.message:
                    await self.tabs.until(before.page.is_closed, PROBE_SECONDS)
                if not (self.steps and before.page.is_closed() and self.alive and self.tabs.open):
                    raise
                return await self._unless_asked(lambda: observe(None, before, since))

        async def attempt(before: Tab, since: float) -> ToolOutput:
            remark = None
            try:
                remark = await action()
            except Error as error:
                # A click's short timeout also covers the navigation that it begins, which may take longer.
                if not ("performing click action" in error.message and self.tabs.traffic.navigating(self.page)):
                    raise
            return await self._unless_asked(lambda: observe(remark, before, since))

        try:
            # Settling has its own limits, for a tab and for a popup.
            return await self.guard(work, extra=extra + 2 * SETTLE_SECONDS, past_dialogs=past_dialogs)
        except Asked as asked:
            if not self.steps:
                raise
            return self._output([str(asked)], [])

    async def show(self, page: int | None = None, snapshot: Snapshot | None = None) -> str:
        snapshot = snapshot or await self.reader.read(self.tab)
        return report.page_report(self.tab, snapshot, report.events(self.tabs, self.settings), self.settings, page)

    async def lines(self, view: str) -> list[str]:
        if view in ("console", "network"):
            log = self.tabs.traffic.console if view == "console" else self.tabs.traffic.network
            return [clip(line, 500) for line in self.settings.secrets.redact(list(log))]
        snapshot = await self.reader.read(self.tab, plain=view == "text")
        if view == "links":
            return [f"{link.name} [ref={link.ref}] {link.url}" for link in snapshot.elements.values() if link.url]
        return snapshot.lines

    async def aim(self, action: str, target: str | Locator, **arguments: Any) -> Control:
        """Find the element that an action is about to use, and record the step."""
        control, place = await self.find(target)
        self.record(action, target=place, **arguments)
        return control

    async def find(self, target: str | Locator) -> tuple[Control, dict[str, Any]]:
        """The element, and a description that finds it again."""
        element = await self._locate(target) if isinstance(target, Locator) else self._recall(target)
        if not (handle := await handle_for(element.frame, element.ref)):
            raise Stale(f"{element.ref} {STALE}.")
        self._controls.append(control := Control(handle, element.frame, element.role))
        return control, describe(element, self.tab.elements.values()).as_data()

    def record(self, action: str, **arguments: Any) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        self.steps.append(self.settings.secrets.redact({"action": action, **given}))

    async def navigate(self, url: str) -> None:
        options: dict[str, Any] = {"wait_until": "commit", "timeout": self.settings.timeout * 1000}
        began = time.monotonic()
        try:
            if url in ("back", "forward"):
                await (self.page.go_back if url == "back" else self.page.go_forward)(**options)
            else:
                await self.page.goto(url, **options)
                self.tab.shown = None
        except Error as error:
            if "Download is starting" not in error.message:
                if "net::" in error.message:  # or the error page, arriving late, would cut off the next navigation
                    await settle(self.tabs, self.tab, began)
                raise

    async def aclose(self) -> None:
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(self.settings.timeout):
                if self.alive and (folder := self.settings.options.get("traces")):
                    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:8]}.zip"
                    await self.tabs.context.tracing.stop(path=Path(folder, name))
                if hasattr(self, "tabs"):
                    await self.tabs.context.close()
        if self._proxy:
            await self._proxy.aclose()

    async def _prepare(self) -> None:
        try:
            if not self.alive:
                await self.aclose()
                self._proxy = Proxy(self.settings.addresses)
                context = await self._chromium.new_context(await self._proxy.start())
                self.tabs, self._controls = Tabs(context, self._proxy, self.downloads), []
                self.tab = await self.tabs.new()
            elif self.page.is_closed():
                self.tab = next(reversed(self.tabs.open.values()), None) or await self.tabs.new()
        except Error as error:
            if hasattr(self, "tab") and "has been closed" in error.message:  # it died, and the news was on its way
                self.tabs.closed = True
                raise ToolError(LOST) from error
            logging.getLogger("agentx").error("The browser did not start: %s", error)
            raise ToolError("The browser did not start. The host's log has the reason.") from error

    async def _unless_asked(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self.tabs.dialogs:
            task = asyncio.ensure_future(work())
            asked = asyncio.ensure_future(self.tabs.until(lambda: self.tabs.dialogs))
            try:
                await asyncio.wait([task, asked], return_when=asyncio.FIRST_COMPLETED)
                if task.done():
                    return task.result()
            finally:
                task.cancel()
                asked.cancel()
        dialog = self.tabs.dialogs[0]
        text = self.settings.secrets.redact(dialog.message) or "Leave this page?"
        shown = untrusted(clip(text, 2000), "dialog")
        raise Asked(f"A {dialog.type} dialog is open. Nothing more happens until browser_dialog answers it.\n{shown}")

    def _recall(self, ref: str) -> Element:
        ref = ref.strip("[] ").removeprefix("ref=")
        tab = next((tab for tab in self.tabs.open.values() if ref in tab.elements), None)
        if tab is None:
            raise Stale(f"{clip(ref, 40)} {STALE}.")
        if tab is not self.tab:
            self.tab = tab
            self.record("switch_tab", number=tab.number)
        return tab.elements[ref]

    async def _locate(self, locator: Locator) -> Element:
        deadline = time.monotonic() + self.settings.timeout / 3
        while not (found := matches(locator, (await self.reader.read(self.tab)).elements.values())):
            if time.monotonic() > deadline:
                raise Stale(f"There is no {locator}.")
            await asyncio.sleep(0.1)
        if len(found) > 1:
            raise Stale(f"{len(found)} elements are a {locator}. Tell them apart with within= or index=.")
        return found[0]

    async def _release_controls(self) -> None:
        controls, self._controls, missed = self._controls, [], False
        for frame in {control.frame for control in controls}:
            with suppress(Error, TimeoutError):  # its document may be on the way out
                missed |= bool(await asyncio.wait_for(frame.evaluate(f"{API}?.disarm()"), PROBE_SECONDS))
        for control in controls:
            self.tabs.spawn(control.handle.dispose())
        if missed:
            raise Stale(f"The element {STALE}.")

    async def _explain(self, error: Exception) -> str:
        if not self.alive:
            return LOST
        try:
            if isinstance(error, TimeoutError) or "Timeout" in str(error):
                await asyncio.wait_for(self._stop_loading(), self.settings.timeout / 3)
            with suppress(Stale):
                await self._release_controls()
            page = await asyncio.wait_for(self._unless_asked(lambda: self.show(1)), self.settings.timeout)
        except (Error, TimeoutError):
            return await self._replace_tab()
        return f"{reason(error, self.settings.secrets)} The page now:\n{page}"

    async def _stop_loading(self) -> None:
        """End a navigation that hangs, and see that the page itself still answers."""
        if self.tabs.traffic.navigating(self.page):
            protocol = await self.tabs.context.new_cdp_session(self.page)
            await protocol.send("Page.stopLoading")
            await protocol.detach()
        await self.page.evaluate("1")

    async def _replace_tab(self) -> str:
        old = self.tab
        fate = "crashed" if old.crashed else "closed" if old.page.is_closed() else "stopped responding"
        where = untrusted(clip(self.settings.secrets.redact(old.page.url), 300), "address")
        try:
            await asyncio.wait_for(old.page.close(), self.settings.timeout)
            self.tab = await self.tabs.new()
        except (Error, TimeoutError):
            await self.aclose()
            self.tabs.closed = True
            return LOST
        return (
            f"The page {fate}, so the action may be incomplete. A blank tab is ready for browser_open. It was:\n{where}"
        )

    def _output(self, parts: list[str | None], downloads: list[str]) -> ToolOutput:
        dialog = self.tabs.dialogs[0].message if self.tabs.dialogs else None
        facts = self.settings.secrets.redact({"url": self.page.url, "dialog": dialog})
        data = {"steps": self.steps, "title": self.tab.shown_at[1], "downloads": downloads, **facts}
        return output("\n".join(filter(None, parts)), data=data)
