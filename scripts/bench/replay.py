"""Replay a 2,000-step session from its file, and open its page in Chromium. Exits 1 if either takes 2 s or more.

Usage: replay.py [STEPS]
"""

import asyncio
import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.async_api import async_playwright

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent, Compaction, Limits, export_session, read_export
from agentx.runtime.testing import render_page, replay

TARGET = 2.0


async def fetch(page: int) -> str:
    """Fetch a page."""
    return f"page {page} " + "lorem ipsum dolor sit amet " * 40


async def seconds(work) -> float:
    samples = []
    for _ in range(3):
        began = time.perf_counter()
        await work()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


async def main(steps: int, folder: Path) -> bool:
    script = [*([f"Reading page {n}.", call("fetch", page=n)] for n in range(steps - 1)), "Done."]
    agent = Agent(
        ScriptedModel(script, context_window=100_000),
        tools=[fetch],
        limits=Limits(steps=None),
        compaction=Compaction(model=ScriptedModel(itertools.repeat("Notes."))),
    )
    await agent.run("Read every page.", session_id="s")
    recording, html = folder / "s.jsonl", folder / "s.html"
    await export_session(agent.store, "s", recording)

    async def replayed():
        assert (await replay(agent, recording))[0].steps == steps

    async def written():
        html.write_bytes(render_page(read_export(recording)).encode())

    async def opened():
        page = await browser.new_page()
        await page.goto(html.as_uri())
        await page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        assert await page.evaluate("document.querySelectorAll('.kind.model').length") == steps
        await page.close()

    replaying, writing = await seconds(replayed), await seconds(written)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        opening = await seconds(opened)
    print(
        f"{steps} steps: replay {replaying:.2f} s, write the page {writing:.2f} s ({html.stat().st_size / 1e6:.1f} MB),"
    )
    print(f"open it {opening:.2f} s (target: under {TARGET} s to replay, and to write and open, per 2,000 steps)")
    return max(replaying, writing + opening) < TARGET * steps / 2000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 2000, Path(temporary))))
