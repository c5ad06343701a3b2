"""One session's browser context: its tabs, and the dialogs and downloads that they raise."""

import asyncio
import itertools
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playwright.async_api import BrowserContext, Dialog, Download, Error, FileChooser, Frame, Page

from agentx.components import ToolError

from .downloads import Downloads
from .elements import Element
from .proxy import Proxy
from .traffic import Traffic

MAX_TABS = 20
MAX_NOTES = 20
ASKS_FOR_FILE = "The page asks for a file to upload."


@dataclass(eq=False)
class Tab:
    number: int
    page: Page
    opened: float = field(default_factory=time.monotonic)
    crashed: bool = False
    elements: dict[str, Element] = field(default_factory=dict)
    received: dict[Frame, int] = field(default_factory=dict)
    """For each frame, the ref number that its last snapshot ended at."""
    shown: list[str] | None = None
    """The lines that the next change is told against."""
    shown_at: tuple[str, str] = ("", "")
    """The URL and title that went with them."""


class Tabs:
    def __init__(self, context: BrowserContext, proxy: Proxy, downloads: Downloads) -> None:
        self.context = context
        self.open: dict[int, Tab] = {}
        self.dialogs: list[Dialog] = []
        self.chooser: FileChooser | None = None
        self.notes: list[str] = []
        self.saved: list[Path] = []
        self.downloading = 0
        self.last_arrival = 0.0
        """When a tab or a download last appeared."""
        self.closed = False
        self.traffic = Traffic(context, proxy, self._wake)
        self._downloads = downloads
        self._numbers = itertools.count(1)
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        context.on("page", self._opened)
        context.on("dialog", self._asked)
        context.on("close", lambda _: setattr(self, "closed", True))

    async def new(self) -> Tab:
        if len(self.open) >= MAX_TABS:
            raise ToolError(f"{MAX_TABS} tabs are open, which is the limit. Close one first.")
        page = await self.context.new_page()
        return next(tab for tab in self.open.values() if tab.page is page)

    def numbered(self, number: int) -> Tab:
        if number not in self.open:
            raise ToolError(f"There is no tab {number}. Open tabs: {', '.join(map(str, self.open))}.")
        return self.open[number]

    async def give_files(self, files: list[Path]) -> None:
        if not self.chooser:
            raise ToolError("That element was clicked, but did not ask for a file.")
        self.notes[:] = [note for note in self.notes if note != ASKS_FOR_FILE]
        await self.chooser.set_files(files)

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()
        return bool(condition())

    def note(self, text: str) -> None:
        if len(self.notes) < MAX_NOTES:
            self.notes.append(text)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # its page may have gone

    def _opened(self, page: Page) -> None:
        self.last_arrival = time.monotonic()
        self._wake()
        if len(self.open) >= MAX_TABS:
            self.note(f"A popup was closed, since {MAX_TABS} tabs are open.")
            self.spawn(page.close())
            return
        tab = Tab(next(self._numbers), page)
        self.open[tab.number] = tab
        page.on("close", lambda _: self._gone(tab))
        page.on("crash", lambda _: setattr(tab, "crashed", True))
        page.on("download", self._download_began)
        page.on("filechooser", self._choosing)

    def _gone(self, tab: Tab) -> None:
        self.open.pop(tab.number, None)
        self.dialogs[:] = [dialog for dialog in self.dialogs if dialog.page is not tab.page]
        self._wake()

    def _asked(self, dialog: Dialog) -> None:
        if dialog.type == "alert":  # it offers no choice
            self.note(f"Alert: {dialog.message}")
            self.spawn(dialog.accept())
        else:
            self.dialogs.append(dialog)
            self._wake()

    def _choosing(self, chooser: FileChooser) -> None:
        self.chooser = chooser
        self.note(ASKS_FOR_FILE)
        self._wake()

    def _download_began(self, download: Download) -> None:
        self.downloading += 1
        self.last_arrival = time.monotonic()
        self.spawn(self._save(download))
        self._wake()

    async def _save(self, download: Download) -> None:
        try:
            self.saved.append(await self._downloads.save(download))
        except (Error, ToolError, TimeoutError) as error:
            why = self.traffic.explain(download.url) or str(error) or "it took too long."
            self.note(f"The download of {download.suggested_filename} failed: {why}")
        finally:
            self.downloading -= 1
            self._wake()
