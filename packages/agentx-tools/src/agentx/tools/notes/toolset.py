"""`memory()`: the memory tools."""

import hashlib
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from agentx.components import RunContext, ToolContext, ToolError, ToolGroup, Toolset, tool

from ..filesystem.changes import Change, apply, changing
from ..filesystem.disk import fingerprint, load, on_disk
from ..output import MAX_CHARS, clipped, noted
from .index import Index, note_text, notes_in, read_note, words

MAX_NOTES = 10_000
MAX_FOUND = 8
MAX_LISTED = 200
_EXCERPT = 600


class Memory(ToolGroup):
    def __init__(self, folder: Path) -> None:
        self._root = folder
        self._index = lru_cache(32)(Index)
        super().__init__(
            [
                tool(self.memory_search, access="read", source="memory"),
                tool(self.memory_read, access="read", source="memory", touches=_touches),
                tool(self.memory_save, access="write", idempotent=True, source="memory", touches=_touches),
                tool(self.memory_delete, access="write", idempotent=True, source="memory", touches=_touches),
            ]
        )

    async def instructions(self, context: RunContext) -> str:
        return "Your memory lasts across conversations. Search it for what you may know, and save lasting facts."

    async def memory_search(self, context: ToolContext, query: str = "") -> str:
        """Search your notes by keywords, best first. An empty query lists their names."""
        folder = self._folder(context)

        def search() -> str:
            if not query.strip():
                notes = notes_in(folder)
                newest = sorted(notes, key=notes.__getitem__, reverse=True)[:MAX_LISTED]
                more = f"The newest {MAX_LISTED} of {len(notes)}. Search for others." * (len(notes) > MAX_LISTED)
                return noted("\n".join(newest), more) or "There are no notes yet."
            names = self._index(folder).search(query, MAX_FOUND + 1)
            found = (f"## {name}\n{_excerpt(read_note(folder / f'{name}.md'), query)}" for name in names[:MAX_FOUND])
            more = f"The best {MAX_FOUND} are shown. Use other words for more." * (len(names) > MAX_FOUND)
            return noted("\n\n".join(found), more) or "No notes match. Try other words, or an empty query."

        if len(query) > 1000:
            raise ToolError("Search with at most 1000 characters.")
        return await on_disk(search)

    async def memory_read(self, context: ToolContext, name: str) -> str:
        """Read one note in full."""
        file = self._file(context, name)
        if (data := await on_disk(lambda: load(file, name))) is None:
            raise ToolError(f"There is no note {name!r}. List them with memory_search.")
        if len(text := note_text(data)) <= MAX_CHARS:
            context.state[str(file)] = fingerprint(data)
        return clipped(text, "Only the host can read the rest.") or noted("", "The note is empty.")

    async def memory_save(self, context: ToolContext, name: str, text: str) -> str:
        """Save a Markdown note under a short name. To replace a note, read it first."""
        file, data = self._file(context, name), text.encode()
        seen = context.state.get(str(file))
        if not text.strip() or len(text) > MAX_CHARS:
            raise ToolError(f"A note has 1 to {MAX_CHARS} characters. Split a longer one.")

        def save() -> None:
            self._root.mkdir(parents=True, exist_ok=True)
            file.parent.mkdir(0o700, exist_ok=True)
            with changing:
                before = load(file, name)
                if before is None and len(os.listdir(file.parent)) >= MAX_NOTES:
                    raise ToolError(f"There are {MAX_NOTES} notes already. Merge or delete some.")
                if before and before != data and fingerprint(before) != seen:
                    raise ToolError(f"{name!r} holds text that you have not seen. memory_read it, or use another name.")
                apply([Change(file, name, before, data)])

        await on_disk(save)
        context.state[str(file)] = fingerprint(data)
        return f"Saved {file.stem}."

    async def memory_delete(self, context: ToolContext, name: str) -> str:
        """Forget a note."""
        file = self._file(context, name)
        if not file.is_file():
            raise ToolError(f"There is no note {name!r}. List them with memory_search.")
        await on_disk(file.unlink)
        return f"Deleted {file.stem}."

    def _folder(self, context: RunContext) -> Path:
        if (owner := context.owner) is None:
            return self._root / "default"
        # The hash keeps apart owners whose names differ only in case or in characters that a path cannot hold.
        label = re.sub(r"[^a-z0-9]+", "-", owner.lower())[:40]
        return self._root / f"{label}-{hashlib.sha256(owner.encode(errors='surrogatepass')).hexdigest()[:24]}"

    def _file(self, context: RunContext, name: str) -> Path:
        return self._folder(context) / f"{_checked(name)}.md"


def memory(folder: str | os.PathLike[str]) -> Toolset:
    """Tools to keep notes across sessions, as Markdown files in `folder`. Each session owner has separate notes."""
    return Memory(Path(folder).expanduser().resolve())


def _checked(name: str) -> str:
    name = name.strip().removesuffix(".md")
    if not re.fullmatch(r'(?!\.)[^\0-\x1f/\\:*?"<>|]+', name) or len(name.encode()) > 200:
        raise ToolError("A note's name is a few words, such as 'travel preferences', without slashes or colons.")
    return name


def _touches(values: dict[str, Any]) -> list[str]:
    return [_checked(values["name"])]


def _excerpt(text: str, query: str) -> str:
    if len(text) <= _EXCERPT:
        return text.strip()
    wanted = set(words(query))
    windows = (text[at : at + _EXCERPT] for at in range(0, len(text), _EXCERPT // 2))
    return noted(max(windows, key=lambda part: len(wanted.intersection(words(part)))), "Part only. Use memory_read.")
