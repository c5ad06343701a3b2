"""`read`: decide for each page how to read it, and run OCR in parallel."""

import os
import re
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

from agentx.core import InvalidArgument

from .document import Document
from .errors import DamagedDocument, DocumentError, LimitExceeded
from .page import Page
from .selection import Pages, select
from .source import Readable, ReadLimits, Source
from .triage import Need, first_look

if TYPE_CHECKING:
    from .pdf import Pdf
    from .pictures import Pictures
    from .scans import Scanner

OcrMode = Literal["auto", "always", "never"]
Languages = str | Sequence[str] | None
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES, 16)
LOOK_AHEAD = 100
Outcome = tuple[Page, DocumentError | None]


def read(
    source: Readable,
    *,
    pages: Pages = None,
    password: str | None = None,
    ocr: OcrMode = "auto",
    languages: Languages = None,
    progress: Callable[[int, int], object] | None = None,
    limits: ReadLimits | None = None,
) -> Document:
    """Read a PDF, PNG, JPEG or TIFF from a path or bytes. Raises `DocumentError`.

    Args:
        pages: A number, several, or text such as "1-3,7". Pages count from 1.
        ocr: "auto" uses it on pages whose text layer is missing or implausible.
        languages: Tesseract's names, such as "eng+chi_sim". By default English, and the script that is detected.
        progress: Called with the number of pages done and the total.
    """
    reader = Reader(source, password=password, ocr=ocr, languages=languages, limits=limits)
    numbers = select(pages, reader.file.page_count)
    done, failures = [], []
    with closing(reader.file), closing(reader.pages(numbers)) as outcomes:
        for page, failure in outcomes:
            done.append(page)
            if failure and page.method == "unread":
                failures.append(failure)
            if progress:
                progress(len(done), len(numbers))
    if failures and not any(page.text for page in done):
        raise failures[0]
    return reader.document(done)


class Reader:
    """An open file, and how to read its pages."""

    def __init__(
        self, source: Readable, *, password: str | None, ocr: OcrMode, languages: Languages, limits: ReadLimits | None
    ) -> None:
        if ocr not in get_args(OcrMode):
            raise InvalidArgument(f'ocr is "auto", "always" or "never", not {ocr!r}.')
        self.file = _open(Source(source, limits or ReadLimits()), password)
        self._always, self._never = ocr == "always", ocr == "never"
        self._languages = re.findall(r"[^\s+,]+", languages) if isinstance(languages, str) else list(languages or ())

    @cached_property
    def _scanner(self) -> "Scanner":
        from .scans import Scanner

        scanner = Scanner(self._languages, enabled=not self._never)
        if scanner.missing and (self._languages or self._always):  # asked for by name, so no page can do without
            raise scanner.missing
        return scanner

    def document(self, pages: Sequence[Page]) -> Document:
        file = self.file
        return Document(name=file.source.name, page_count=file.page_count, pages=tuple(pages), _file=file)

    def pages(self, numbers: Sequence[int]) -> Generator[Outcome, None, None]:
        """In order, each with the failure that it met, if any."""
        self.file.source.limits.check("pages", len(numbers), self.file.source.name)
        waiting: deque[Outcome | Future[Outcome]] = deque()
        pool = ThreadPoolExecutor(WORKERS, "agentx-ocr")
        try:
            for number in numbers:
                waiting.append(self._start(number, pool))
                ahead = 0 if number == numbers[-1] else LOOK_AHEAD
                while waiting and (len(waiting) > ahead or isinstance(waiting[0], tuple) or waiting[0].done()):
                    first = waiting.popleft()
                    yield first if isinstance(first, tuple) else first.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _start(self, number: int, pool: ThreadPoolExecutor) -> Outcome | Future[Outcome]:
        try:
            page, need = first_look(self.file, number, always=self._always)
        except DamagedDocument as error:
            return Page(number=number, method="unread", problem=str(error), _file=self.file), error
        return pool.submit(_scan, self._scanner, page, need) if need else (page, None)


def _scan(scanner: "Scanner", page: Page, need: Need) -> Outcome:
    try:
        return scanner.read(page, need), None
    except LimitExceeded:
        raise
    except DocumentError as error:
        return replace(page, problem=f"{need.reason} {error}"), error


def _open(source: Source, password: str | None) -> "Pdf | Pictures":
    if source.is_pdf:
        from .pdf import Pdf

        return Pdf(source, password)
    from .pictures import Pictures

    return Pictures(source)
