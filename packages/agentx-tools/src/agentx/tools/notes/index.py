"""Ranked search over one folder of notes. The files are the truth; the index is rebuilt from them as they change."""

import os
import re
import sqlite3
import threading
import unicodedata
import weakref
from pathlib import Path

from ..formats import text_of

MAX_NOTE_BYTES = 120_000
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]+")


def words(text: str) -> list[str]:
    """Chinese, Japanese and Korean have no spaces to split at, so each character and each pair is a word."""

    def split(match: re.Match[str]) -> str:
        run = match[0]
        return f" {' '.join([*run, *(run[at : at + 2] for at in range(len(run) - 1))])} "

    return re.findall(r"[^\W_]+", _UNSPACED.sub(split, unicodedata.normalize("NFKC", text).casefold()))


def note_text(data: bytes) -> str:
    return text_of(data).replace("\r\n", "\n")


def read_note(file: Path) -> str:
    """As much of it as is searched."""
    with file.open("rb") as stream:
        return note_text(stream.read(MAX_NOTE_BYTES))


def notes_in(folder: Path) -> dict[str, tuple[int, int, int]]:
    """Each note's name, and what tells whether it has changed, starting with its time."""
    found = {}
    for entry in os.scandir(folder) if folder.is_dir() else ():
        if entry.name.endswith(".md") and entry.is_file():
            status = entry.stat()
            found[entry.name.removesuffix(".md")] = status.st_mtime_ns, status.st_size, status.st_ino
    return found


class Index:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._rows: dict[str, tuple[int | None, object]] = {}
        self._db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        weakref.finalize(self, self._db.close)
        self._db.execute("CREATE VIRTUAL TABLE notes USING fts5(name UNINDEXED, title, body, tokenize=porter)")

    def search(self, query: str, limit: int) -> list[str]:
        """Names, best first, by BM25 with the name counting three times."""
        if not (terms := " OR ".join(f'"{word}"' for word in dict.fromkeys(words(query)))):
            return []
        with self._lock:
            self._refresh()
            ranked = "SELECT name FROM notes WHERE notes MATCH ? ORDER BY bm25(notes, 0, 3, 1), name LIMIT ?"
            return [name for (name,) in self._db.execute(ranked, (terms, limit))]

    def _refresh(self) -> None:
        now = notes_in(self._folder)
        for name in [name for name, (_, stamp) in self._rows.items() if now.get(name) != stamp]:
            self._db.execute("DELETE FROM notes WHERE rowid = ?", self._rows.pop(name)[:1])
        for name in now.keys() - self._rows.keys():
            row = name, " ".join(words(name)), " ".join(words(read_note(self._folder / f"{name}.md")))
            self._rows[name] = self._db.execute("INSERT INTO notes VALUES (?, ?, ?)", row).lastrowid, now[name]
