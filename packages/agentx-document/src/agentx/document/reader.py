"""`read`: decide for each page how to read it, and run OCR in parallel."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, get_args

from agentx.core import InvalidArgument

from .document import Document
from .errors import DamagedDocument, DocumentError, LimitExceeded
from .page import Page
from .selection import Pages, select
from .source import Readable, ReadLimits, Source
from .triage import first_look

if TYPE_CHECKING:
    from .pdf import Pdf
    from .pictures import Pictures
    from .scans import Scanner

OcrMode = Literal["auto", "always", "never"]
Languages = str | Sequence[str] | None
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES, 16)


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
    done = []
    for page in reader.pages(numbers):
        done.append(page)
        if progress:
            progress(len(done), len(numbers))
    return reader.document(done)


class Reader:
    """An open file, and how to read its pages."""

    def __init__(
        self, source: Readable, *, password: str | None, ocr: OcrMode, languages: Languages, limits: ReadLimits | None
    ) -> None:
        if ocr not in get_args(OcrMode):
            raise InvalidArgument(f'ocr is "auto", "always" or "never", not {ocr!r}.')
        self.file = _open(Source(source, limits or ReadLimits()), password)
        self._mode = ocr
        self._languages = (
            languages.replace("+", " ").replace(",", " ").split() if isinstance(languages, str) else languages
        )
        self._scanner: Scanner | None = None

    def document(self, pages: Sequence[Page]) -> Document:
        file = self.file
        return Document(name=file.source.name, page_count=file.page_count, pages=tuple(pages), _file=file)

    def pages(self, numbers: Sequence[int]) -> Iterator[Page]:
        """In order. A page that fails is named; if all do, the first failure is raised."""
        self.file.source.limits.check("pages", len(numbers), self.file.source.name)
        failures = []
        for page, failure in self._outcomes(numbers):
            if isinstance(failure, LimitExceeded) or (failure and failure is self._fatal):
                raise failure
            if failure and page.method == "unread":
                failures.append(failure)
            if len(failures) == len(numbers):
                raise failures[0]
            yield replace(page, problem=f"{page.problem or ''} {failure}".strip()) if failure else page

    @property
    def _fatal(self) -> DocumentError | None:
        """Missing OCR stops the whole call if the caller asked for it by name."""
        return self._scanner.missing if self._scanner and (self._languages or self._mode == "always") else None

    def _outcomes(self, numbers: Sequence[int]) -> Iterator[tuple[Page, DocumentError | None]]:
        waiting: deque[tuple[Page, DocumentError | Future[Page] | None]] = deque()
        pool, running = ThreadPoolExecutor(WORKERS, "agentx-ocr"), 0
        try:
            for number in numbers:
                waiting.append(self._start(number, pool))
                running += isinstance(waiting[-1][1], Future)
                while waiting:
                    page, work = waiting[0]
                    if isinstance(work, Future):
                        if not (work.done() or running > 4 * WORKERS or number == numbers[-1]):
                            break
                        running -= 1
                        try:
                            page, work = work.result(), None
                        except DocumentError as error:
                            work = error
                    waiting.popleft()
                    yield page, work
        finally:
            pool.shutdown(cancel_futures=True)
            self.file.release()

    def _start(self, number: int, pool: ThreadPoolExecutor) -> tuple[Page, DocumentError | Future[Page] | None]:
        """The page as far as its text layer goes, and the OCR that may improve on it."""
        try:
            page, need = first_look(self.file, number, always=self._mode == "always")
        except DamagedDocument as error:
            return Page(number=number, method="unread", _file=self.file), error
        if need is None:
            return page, None
        if self._scanner is None:
            from .scans import Scanner

            self._scanner = Scanner(self._languages or (), enabled=self._mode != "never")
        return replace(page, problem=need.reason), pool.submit(self._scanner.read, page, need)


def _open(source: Source, password: str | None) -> "Pdf | Pictures":
    if source.is_pdf:
        from .pdf import Pdf

        return Pdf(source, password)
    from .pictures import Pictures

    return Pictures(source)
