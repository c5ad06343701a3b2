"""Open PDFs. PDFium is not thread-safe, even across documents, so every call into it happens under one lock."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pypdfium2  # type: ignore[import-untyped]
import pypdfium2.raw as pdfium  # type: ignore[import-untyped]

from .errors import DamagedDocument, DocumentError, PasswordRequired
from .source import Source
from .textlayer import TextLayer

if TYPE_CHECKING:
    from PIL.Image import Image

PAGES_PER_OPENING = 500
"""PDFium keeps all that it has parsed until the document closes, so a long one is opened anew now and then."""
RENDER_WEIGHT = 25
_lock = threading.Lock()
_abandoned: list[Any] = []


def _discard(opened: list[Any]) -> None:
    # The collector may call this on any thread, even an event loop's. If PDFium is busy, its next user closes them.
    _abandoned.extend(opened)
    if _lock.acquire(blocking=False):
        try:
            while _abandoned:
                _abandoned.pop().close()
        finally:
            _lock.release()


class Pdf:
    def __init__(self, source: Source, password: str | None) -> None:
        self.source = source
        self.password = password
        self._opened: list[Any] = []
        self._wear = 0
        weakref.finalize(self, _discard, self._opened)
        with _lock:
            self.page_count = len(self._document())

    def _document(self) -> Any:
        if self._opened and self._wear > PAGES_PER_OPENING:
            self._opened.pop().close()
        if not self._opened:
            try:
                document = pypdfium2.PdfDocument(self.source.content, password=self.password)
            except pypdfium2.PdfiumError as error:
                raise self._explain(error.err_code) from error
            self._opened.append(document)
            self._wear = 0
            document.init_forms()
        return self._opened[0]

    def _explain(self, code: int | None) -> DocumentError:
        name = self.source.name
        if code == pdfium.FPDF_ERR_PASSWORD:
            advice = "That password is wrong." if self.password else "Give its password."
            return PasswordRequired(f"{name} is encrypted. {advice}")
        if code == pdfium.FPDF_ERR_SECURITY:
            return PasswordRequired(f"{name} is encrypted with a certificate or DRM, which a password cannot open.")
        with self.source.open() as file:
            file.seek(max(0, file.seek(0, 2) - 2048))
            damage = "its list of pages is missing or empty" if b"%%EOF" in file.read() else "its end is cut off"
        return DamagedDocument(f"{name} is damaged: {damage}. Get a new copy.")

    def close(self) -> None:
        """Free what PDFium holds. The next use opens the file again."""
        with _lock:
            while self._opened:
                self._opened.pop().close()

    @contextmanager
    def _page(self, number: int, wear: int) -> Iterator[Any]:
        if _abandoned:
            _discard([])
        with _lock:
            document, page = self._document(), None
            self._wear += wear
            try:
                page = document[number - 1]
                # What was typed into a form is not page text until it is flattened.
                if document.formenv and pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY) == 1:
                    page.close()
                    page = document[number - 1]
                yield page
            except pypdfium2.PdfiumError as error:
                raise DamagedDocument(f"Page {number} of {self.source.name} is damaged.") from error
            finally:
                if page is not None:
                    page.close()

    @contextmanager
    def layer(self, number: int) -> Iterator[TextLayer]:
        with self._page(number, 1) as page:
            yield TextLayer(page)

    def render(self, number: int, scale: float, *, gray: bool = False) -> "Image":
        """The page as it is displayed, at `scale` pixels to the point."""
        with self._page(number, RENDER_WEIGHT) as page:
            for _, pixels in TextLayer(page).images:
                self.source.limits.check("pixels", pixels, f"An image on page {number} of {self.source.name}")
            # Sizes are rounded up, and one pixel too many would blur a scan by resampling it.
            bitmap = page.render(scale=scale * (1 - 1e-6), grayscale=gray)
            image: Image = bitmap.to_pil().copy()
            bitmap.close()
            return image
