"""Settle a page that needs OCR: render it, read it, and weigh that against its text layer."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from .characters import BREAK, agree
from .cleaning import is_blank, turned
from .errors import OcrUnavailable
from .geometry import Line, PackedWords, Word
from .layout import blocks_of
from .ocr import Ocr, Reading, fitting, unseen
from .page import Page, text_of
from .reader import WORKERS
from .triage import Need

DOUBTFUL = 0.7
_cores = threading.BoundedSemaphore(WORKERS)
"""Shared by all readers, so that many at once hold no more pictures than can be worked on."""


class Scanner:
    def __init__(self, languages: Sequence[str], *, enabled: bool) -> None:
        self.missing: OcrUnavailable | None = None
        self._sound_fonts: set[frozenset[bytes]] = set()
        try:
            self._ocr = Ocr(languages) if enabled else None
        except OcrUnavailable as error:
            self._ocr, self.missing = None, error

    def read(self, page: Page, need: Need) -> Page:
        if need.job == "verify" and need.fonts in self._sound_fonts:
            return page
        scale = fitting(need.scale, page.width, page.height) if page.width else 1
        with _cores:
            # Without OCR, the picture only has to show whether the page is blank.
            scale = min(scale, 1.5) if self._ocr is None else scale
            image = turned(page._file.render(page.number, scale, gray=True), page.rotation)
            page = page if page.width else replace(page, width=image.width, height=image.height)
            if is_blank(image):
                return page if page.text else replace(page, method="blank")
            if self.missing:
                raise self.missing
            if self._ocr is None:
                return replace(page, problem=f"{need.reason} OCR is turned off.")
            reading = self._ocr.read(image, scale)
        return self._weigh(page, need, reading)

    def _weigh(self, page: Page, need: Need, reading: Reading) -> Page:
        words = reading.words
        if need.job == "add" and abs(reading.rotation) < 1:
            if len(extra := unseen(words, page._drawn)) < 3:
                return page
            words = [*page._drawn, *extra]
        scanned = _scanned(page, reading, words)
        if need.job == "verify" and agree(page.text, scanned.text):
            self._sound_fonts.add(need.fonts)
            return page
        if need.job != "read" and scanned.problem and words is reading.words:
            return replace(page, problem=f"{need.reason} OCR could not read it either.")
        return scanned


def _scanned(page: Page, reading: Reading, words: Sequence[Word]) -> Page:
    confidence = round(reading.confidence, 2)
    if not reading.sure and sum(sum(map(str.isalnum, w.text)) for w in words if (w.confidence or 0) > 0.5) < 5:
        return replace(page, method="unread", text="", problem="OCR found no text in its picture.")
    blocks = [[_marked(line) for line in block] for block in blocks_of(words, lambda: reading.rules)]
    doubt = f"OCR is unsure of it (confidence {confidence}). Check the scan's quality and language."
    return replace(
        page,
        method="ocr",
        text=text_of(blocks, lambda: reading.rules),
        problem=doubt if confidence < DOUBTFUL else None,
        confidence=confidence,
        width=round(reading.image.width / reading.scale, 1),
        height=round(reading.image.height / reading.scale, 1),
        rotation=round((page.rotation + reading.rotation + 45) % 360 - 45, 1),
        _recognised=PackedWords(words),
        _traced=reading.rules,
    )


def _marked(line: Line) -> Line:
    """Mark a word that is broken at the end of the line, as PDFium does."""
    *words, last = line.words
    if last.text.endswith("-") and last.text[-2:-1].isalpha():
        last = replace(last, text=last.text[:-1] + BREAK)
    return Line((*words, last))
