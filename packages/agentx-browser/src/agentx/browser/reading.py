"""A tab's frames as one snapshot, and the way back from a ref to its element."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame

from . import script
from .elements import Element, Table
from .secrets import Secrets
from .tabs import Tab

FRAME_LINE = re.compile(r'^ *iframe(?: ".*")? \[ref=(e\d+)\]')
FRAME_SECONDS = 3
MAX_DEPTH = 8


@dataclass
class Snapshot:
    title: str = ""
    lines: list[str] = field(default_factory=list)
    elements: dict[str, Element] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    flashes: list[str] = field(default_factory=list)
    """Messages that have come up since the last snapshot, and may be gone."""


class Reader:
    def __init__(self, secrets: Secrets) -> None:
        self.next_ref = 1
        """Refs are never given twice in a session, so an old one cannot come to mean another element."""
        self._secrets = secrets

    async def read(self, tab: Tab, *, plain: bool = False) -> Snapshot:
        if tab.page.url.startswith("chrome-error:"):
            tab.elements = {}
            return Snapshot(lines=["(The page did not load.)"])
        snapshot = Snapshot()
        for tries_left in reversed(range(4)):
            try:
                snapshot.lines = await self._frame(tab, tab.page.main_frame, snapshot, plain, 0)
                break
            except Error as error:
                if not tries_left or "context was destroyed" not in error.message:
                    raise
        tab.elements = snapshot.elements
        tab.received = {frame: number for frame, number in tab.received.items() if not frame.is_detached()}
        return snapshot

    async def _frame(self, tab: Tab, frame: Frame, snapshot: Snapshot, plain: bool, depth: int) -> list[str]:
        call, arguments = f"all => {script.API}?.snapshot(...all)", [self.next_ref, tab.received.get(frame), plain]
        if (text := await frame.evaluate(call, arguments)) is None:  # a blank popup or frame can miss the script
            await frame.evaluate(script.source())
            text = await frame.evaluate(call, arguments)
        found: dict[str, Any] = self._secrets.redact(json.loads(text))
        self.next_ref = tab.received[frame] = max(self.next_ref, found["next"])
        snapshot.title = snapshot.title if depth else found["title"]
        snapshot.elements |= {item[0]: Element(frame, *item) for item in found["elements"]}
        snapshot.tables += [Table(*table) for table in found["tables"]]
        snapshot.flashes += found["flashes"]
        lines: list[str] = []
        for line in found["lines"]:
            lines.append(FRAME_LINE.sub("iframe:", line) if plain else line)
            for ref in FRAME_LINE.findall(line) if depth < MAX_DEPTH else ():
                try:
                    async with asyncio.timeout(FRAME_SECONDS):
                        child = await _child(frame, ref)
                        inner = await self._frame(tab, child, snapshot, plain, depth + 1) if child else ["(not loaded)"]
                except (Error, TimeoutError):
                    inner = ["(not readable)"]
                lines += [f"  {line}" for line in inner]
        return lines


async def handle_for(frame: Frame, ref: str) -> ElementHandle | None:
    """The element, if it still is what the snapshot said."""
    if frame.is_detached():
        return None
    return (await frame.evaluate_handle(f"ref => {script.API}?.resolve(ref)", ref)).as_element()


async def _child(frame: Frame, ref: str) -> Frame | None:
    if not (handle := await handle_for(frame, ref)):
        return None
    child = await handle.content_frame()
    await handle.dispose()
    return child if child and child.url and not child.url.startswith("chrome-error:") else None
