"""The result of an action in words. All that a page had a hand in goes inside the untrusted mark."""

from typing import TYPE_CHECKING

from agentx.components import untrusted

from .changes import changes
from .options import Settings
from .views import clip, overview, page_of, paginate

if TYPE_CHECKING:
    from .reading import Snapshot
    from .tabs import Tab, Tabs

MAX_PROBLEMS = 3


def events(tabs: "Tabs", settings: Settings) -> list[str]:
    """What has happened beside the page since the last report."""
    problems = list(tabs.traffic.problems)
    lines = [*(f"Downloaded {path}" for path in tabs.saved), *tabs.notes, *problems[:MAX_PROBLEMS]]
    if len(problems) > MAX_PROBLEMS:
        lines.append(f"({len(problems) - MAX_PROBLEMS} more requests failed. See the network view.)")
    if tabs.downloading:
        lines.append("A download is still running. browser_wait waits for it.")
    for told in (tabs.saved, tabs.notes, tabs.traffic.problems):
        told.clear()
    return [clip(line, 1000) for line in settings.secrets.redact(lines)]


def move(before: "Tab", now: "Tab", since: float) -> str:
    if now is before:
        return ""
    fate = "closed" if before.page.is_closed() else "is still open"
    return f"Now in {'a new tab,' if now.opened > since else 'tab'} {now.number}; tab {before.number} {fate}."


def page_report(tab: "Tab", snapshot: "Snapshot", notes: list[str], settings: Settings, page: int | None) -> str:
    """What changed since the tab was last shown, or else one page of the whole."""
    lines, (old_url, old_title), size = snapshot.lines, tab.shown_at, settings.page_size
    different = None if page or tab.shown is None else changes(tab.shown, lines)
    if different is None:
        whole = lines or ["(The page is empty.)"]
        body, hint = page_of(whole, page, size) if page else overview(whole, size)
    else:
        body, *rest = paginate(different, size)
        hint = "More changed. Use browser_snapshot with page= or find=." if rest else ""
    flashes = [f"Shown briefly: {text}" for text in snapshot.flashes if not _holds(lines, text)]
    url = settings.secrets.redact(tab.page.url)
    tab.shown, tab.shown_at = lines, (url, snapshot.title)
    title = [f"Title: {clip(snapshot.title, 200)}"] if snapshot.title and (page or snapshot.title != old_title) else []
    if not (text := "\n".join(filter(None, [*notes, *flashes, *title, body]))) and url == old_url:
        return "No change."
    return f"{untrusted(text, clip(url, 300) if page or url != old_url else 'page')}\n{hint}".rstrip()


def _holds(lines: list[str], text: str) -> bool:
    everything = "".join(lines)
    return all(word in everything for word in text.split())
