"""One PDF page's characters and drawings, through PDFium. The caller holds the lock."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Any

import pypdfium2.raw as pdfium  # type: ignore[import-untyped]
from pypdfium2 import PdfMatrix

from .characters import BREAK, tidy
from .geometry import RIGHT_TO_LEFT, UNSPACED, Box, Span, Word
from .layout import GUTTER

_WORD = re.compile(rf"[^\s{BREAK}]+{BREAK}?")
_LINE = re.compile(rf"[^\s{BREAK}](?:[^\r\n{BREAK}]*[^\s{BREAK}])?")
_WORDY = re.compile(rf"[^\W\d]{{4}}|\d[\d.,]{{2}}\d|[{UNSPACED}]{{2}}")
_ALL_BACKWARD = re.compile(rf"(?=.*{RIGHT_TO_LEFT.pattern})[^\dA-Za-z]+")
MAX_OBJECTS = 20_000


class TextLayer:
    def __init__(self, page: Any) -> None:
        self._page = page
        self._textpage = page.get_textpage()
        self._handle = self._textpage.raw
        self._rect = pdfium.FS_RECTF()
        self._bounds = page.get_bbox()
        count = self._textpage.count_chars()
        self.characters: str = self._textpage.get_text_range()
        """Indexed as PDFium indexes them."""
        if len(self.characters) != count:
            codes = (pdfium.FPDFText_GetUnicode(self._handle, index) for index in range(count))
            self.characters = "".join([chr(code) if code < 0x110000 else "\ufffd" for code in codes])
            self.characters = re.sub(
                "\x02", lambda c: BREAK if pdfium.FPDFText_IsHyphen(self._handle, c.start()) else c[0], self.characters
            )
        self._lines = [line.span() for line in _LINE.finditer(self.characters)]
        self._samples = [start for start, _ in sorted(self._lines, key=lambda line: line[0] - line[1])[:7]]
        angles = Counter(round(pdfium.FPDFText_GetCharAngle(self._handle, i) / math.pi * 2) % 4 for i in self._samples)
        shown: int = page.get_rotation()
        self._turn = -90 * angles.most_common(1)[0][0] % 360 if angles else shown
        self.rotation = (self._turn - shown) % 360
        """How far the page as displayed must turn clockwise for its text to be upright."""
        left, bottom, right, top = self._bounds
        self.size = (top - bottom, right - left) if self._turn % 180 else (right - left, top - bottom)

    def _upright(self, left: float, bottom: float, right: float, top: float) -> Box:
        x0, y0, x1, y1 = self._bounds
        if self._turn == 0:
            return Box(left - x0, y1 - top, right - x0, y1 - bottom)
        if self._turn == 90:
            return Box(bottom - y0, left - x0, top - y0, right - x0)
        if self._turn == 180:
            return Box(x1 - right, bottom - y0, x1 - left, top - y0)
        return Box(y1 - top, x1 - right, y1 - bottom, x1 - left)

    def _box(self, first: int, last: int) -> Box:
        rect = self._rect
        pdfium.FPDFText_GetLooseCharBox(self._handle, first, rect)
        left, bottom, right, top = rect.left, rect.bottom, rect.right, rect.top
        if last != first:
            pdfium.FPDFText_GetLooseCharBox(self._handle, last, rect)
            left, bottom = min(left, rect.left), min(bottom, rect.bottom)
            right, top = max(right, rect.right), max(top, rect.top)
        return self._upright(left, bottom, right, top)

    def words(self) -> list[Word]:
        """In the order they were drawn. One that is broken at the end of a line ends with `BREAK`."""
        words = []
        for found in _WORD.finditer(self.characters):
            first, last, text = found.start(), found.end() - 1, tidy(found[0])
            # PDFium leaves some right-to-left words in the order of their glyphs.
            if (
                not text.isascii()
                and _ALL_BACKWARD.fullmatch(text)
                and self._box(first, first).left < self._box(last, last).left
            ):
                text = text[::-1]
            if text:
                words.append(Word(text, self._box(first, last)))
        return words

    def fonts(self) -> frozenset[bytes]:
        name, names = ctypes.create_string_buffer(128), set()
        for index in self._samples:
            pdfium.FPDFText_GetFontInfo(self._handle, index, name, len(name), None)
            names.add(name.value)
        return frozenset(names)

    def jumps_back(self) -> bool:
        """Whether the page was drawn out of order, judged from the two ends of each line."""
        if self._turn or self.rotation or RIGHT_TO_LEFT.search(self.characters):
            return True
        # Lines without a word are mostly parts of formulas and labels in figures, which have no order to restore.
        lines = [line for line in self._lines if len(self._lines) < 20 or _WORDY.search(self.characters, *line)]
        boxes = [self._box(start, end - 1) for start, end in lines]
        for (start, end), box in zip(lines, boxes, strict=True):
            if end - start > 80 and box.height > 2 * max(self._box(i, i).height for i in (start, end - 1)):
                return True  # PDFium runs staggered lines of two columns into one
        columns, formulas = [boxes[:1]], len(lines) < 0.8 * len(self._lines)
        for before, box in pairwise(boxes):
            if box.bottom < before.top + 0.3 * before.height:
                if box.left < before.right or len(columns[-1]) < 8:  # anything but a full column and then the next
                    return True
                columns.append([])
            elif box.top < before.bottom - 0.3 * before.height:
                split_row = abs(box.top - before.top) < 0.1 and box.left - before.right > 2 * box.height
                if (split_row and not formulas) or box.right < before.left:
                    return True
            columns[-1].append(box)
        return len(columns) > 1 and any(median(box.width - 10 * box.height for box in column) < 0 for column in columns)

    def crosses_gutter(self) -> bool:
        """Whether three lines in a row have a wide gap in one place, as columns that were drawn row by row do."""
        lines = [line for line in self._lines if line[1] - line[0] >= 16]
        for index in range(0, len(lines) - 2, 2):
            shared = self._gaps(*lines[index])
            for line in lines[index + 1 : index + 3]:
                gaps = self._gaps(*line) if shared else []
                shared = [(a, b) for a, b in shared if any(a < right and left < b for left, right in gaps)]
            if shared:
                return True
        return False

    def _gaps(self, start: int, end: int) -> list[Span]:
        gaps, rect, handle, measure = [], self._rect, self._handle, pdfium.FPDFText_GetLooseCharBox
        space = start + 5
        while (space := self.characters.find(" ", space + 1, end - 6)) > 0:
            measure(handle, space - 1, rect)
            left, right = rect.left, rect.right
            measure(handle, space + 1 + (self.characters[space + 1] == " "), rect)
            gap = (right, rect.left) if left < rect.left else (rect.right, left)
            if gap[1] - gap[0] > GUTTER * (rect.top - rect.bottom):
                gaps.append(gap)
        return gaps

    def _objects(self, kind: int) -> Iterator[tuple[Any, Any]]:
        """Objects of one kind, each with the matrix of the forms that it is nested in."""
        for item, _ in zip(self._page.get_objects(filter=[kind]), range(MAX_OBJECTS), strict=False):
            matrix, form = PdfMatrix(), item.container
            while form:
                matrix, form = matrix.multiply(form.get_matrix()), form.container
            yield item, matrix

    @cached_property
    def images(self) -> list[tuple[Box, int]]:
        """Where each image is, and its number of pixels."""
        found = self._objects(pdfium.FPDF_PAGEOBJ_IMAGE)
        return [(self._upright(*m.on_rect(*item.get_bounds())), math.prod(item.get_px_size())) for item, m in found]

    def count_shapes(self) -> int:
        return int(pdfium.FPDFPage_CountObjects(self._page) + pdfium.FPDFPage_GetAnnotCount(self._page))

    def rules(self) -> list[Box]:
        """Horizontal and vertical strokes, as boxes without thickness."""
        rules, x, y, fill, stroke = [], ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int()
        for item, outer in self._objects(pdfium.FPDF_PAGEOBJ_PATH):
            pdfium.FPDFPath_GetDrawMode(item, fill, stroke)
            matrix, last, sides = item.get_matrix().multiply(outer), (0.0, 0.0), []
            for index in range(min(pdfium.FPDFPath_CountSegments(item), MAX_OBJECTS)):
                segment = pdfium.FPDFPath_GetPathSegment(item, index)
                pdfium.FPDFPathSegment_GetPoint(segment, x, y)
                point = matrix.on_point(x.value, y.value)
                if pdfium.FPDFPathSegment_GetType(segment) == pdfium.FPDF_SEGMENT_LINETO:
                    (left, right), (bottom, top) = map(sorted, zip(last, point, strict=True))
                    sides.append(self._upright(left, bottom, right, top))
                last = point
            # A filled shape is a rule only if it is thin; otherwise it is shading.
            if stroke.value or any(0 < side.width + side.height < 3 for side in sides):
                rules += [side for side in sides if min(side.width, side.height) < 1 and side.width + side.height > 4]
        return rules
