"""The files that a toolset has open, with the pages it has read, so that no OCR is repeated."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from .page import Page
from .reader import WORKERS, Reader
from .source import KEPT_IN_MEMORY, stamp
from .triage import first_look

MAX_FILES = 500
MAX_BYTES = 256 * 2**20


class OpenFile:
    def __init__(self, reader: Reader, size: int) -> None:
        self.reader = reader
        self.size = size if size <= KEPT_IN_MEMORY else 0
        self._pages: dict[int, Page] = {}
        self._lock = threading.Lock()

    def pages(self, numbers: Sequence[int]) -> Iterator[Page]:
        """Read a few at a time, so that a caller who stops early has wasted nothing."""
        source = self.reader.file.source
        source.limits.check("pages", len(numbers), source.name)
        with closing(self.reader.file):
            for start in range(0, len(numbers), 2 * WORKERS):
                batch = numbers[start : start + 2 * WORKERS]
                with self._lock:
                    for page, _ in self.reader.pages([number for number in batch if number not in self._pages]):
                        self._pages[page.number] = page
                        self.size += len(page.text) * (6 if page.method == "ocr" else 1)
                yield from (replace(self._pages[number]) for number in batch)

    def picture(self, number: int) -> bytes:
        """Needs no OCR, but is upright if OCR has been done."""
        with closing(self.reader.file) as file:
            return (self._pages.get(number) or first_look(file, number, always=False)[0]).image()


class Shelf:
    """Forgets a file when it changes, and those used longest ago when it is full."""

    def __init__(self, open_reader: Callable[[Path], Reader]) -> None:
        self._open_reader = open_reader
        self._files: OrderedDict[tuple[Path, tuple[int, ...]], OpenFile] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, path: Path) -> OpenFile:
        status = path.stat()
        key = path, stamp(status)
        with self._lock:
            if key not in self._files:
                self._files[key] = OpenFile(self._open_reader(path), status.st_size)
                self._files[key].reader.file.close()
            self._files.move_to_end(key)
            files = self._files
            while len(files) > MAX_FILES or (len(files) > 1 and sum(file.size for file in files.values()) > MAX_BYTES):
                files.popitem(last=False)
            return files[key]

    def clear(self) -> None:
        with self._lock:
            self._files.clear()
