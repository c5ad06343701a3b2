"""Waiting until a tab has finished reacting to an action, and no longer."""

import asyncio
import time
from typing import Any

from playwright.async_api import Error, Frame

from . import script
from .tabs import Tab, Tabs

SETTLE_SECONDS = 5.0
ARRIVAL_SECONDS = 3.0


async def settle(tabs: Tabs, tab: Tab, since: float) -> bool:
    """Wait for the requests, timers and changes that began after `since`. True if more is expected."""
    traffic, deadline = tabs.traffic, time.monotonic() + SETTLE_SECONDS
    opening = False

    def left() -> float:
        return max(deadline - time.monotonic(), 0)

    while True:
        if traffic.navigating(tab.page):  # only the action's own timeout ends this wait
            await tabs.until(lambda: not traffic.navigating(tab.page) or tab.page.is_closed())
            deadline = time.monotonic() + SETTLE_SECONDS
        if left() and not await tabs.until(lambda: not traffic.pending(since) or tab.page.is_closed(), 0.25):
            continue
        began = time.monotonic()
        frames = [frame for frame in tab.page.frames if frame.url]  # a lazy frame has no document to ask
        states = await asyncio.gather(*(_settle_frame(frame, since, left()) for frame in frames))
        opening = opening or any(state.get("opening") for state in states)
        disturbed = traffic.last_activity > began or any(state.get("replaced") for state in states)
        if not left() or tab.page.is_closed() or tab.crashed or not (disturbed or traffic.pending(since)):
            break
    if opening or traffic.last_attachment > since:
        await tabs.until(lambda: tabs.last_arrival > since, ARRIVAL_SECONDS)
    traffic.give_up(since)
    return bool(traffic.pending(since)) or any(state.get("unfinished") for state in states)


async def _settle_frame(frame: Frame, since: float, seconds: float) -> dict[str, Any]:
    times = [(time.monotonic() - since) * 1000, seconds * 1000]
    try:
        async with asyncio.timeout(seconds + 0.5):
            state: dict[str, Any] = await frame.evaluate(f"times => {script.API}?.settle(...times) ?? {{}}", times)
    except TimeoutError:
        return {"unfinished": True}
    except Error as error:
        return {"replaced": "context was destroyed" in error.message}
    return state
