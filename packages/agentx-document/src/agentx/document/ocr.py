"""Reading a picture of a page: straighten it, find its orientation and script, and keep the best reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from PIL import Image, ImageChops, ImageFilter, ImageOps

from .geometry import Box, Word, rows_of
from .tesseract import detect, installed_languages, recognise

SURE = 0.8
MAX_PIXELS = 25_000_000
MAX_SIDE = 30_000
SCRIPTS = {
    **dict.fromkeys(("Han", "Japanese", "Katakana", "Hiragana"), ("chi_sim", "chi_tra", "jpn")),
    **dict.fromkeys(("Korean", "Hangul"), ("kor",)),
    "Arabic": ("ara",),
    "Cyrillic": ("rus",),
    "Devanagari": ("hin",),
    "Greek": ("ell",),
    "Hebrew": ("heb",),
}


@dataclass(frozen=True, slots=True)
class Reading:
    words: Sequence[Word]
    rotation: float
    size: tuple[float, float]

    @property
    def confidence(self) -> float:
        letters = sum(len(word.text) for word in self.words)
        return sum(len(word.text) * (word.confidence or 0) for word in self.words) / (letters or 1)

    @property
    def sideways(self) -> bool:
        """Tesseract reads some pages that lie on their side, but its boxes then stand on end."""
        long = [word.box for word in self.words if len(word.text) > 3]
        return 2 * sum(box.height > box.width for box in long) > len(long)

    @property
    def sure(self) -> bool:
        return self.confidence >= SURE and not self.sideways

    @property
    def merit(self) -> float:
        certain = sum(len(word.text.encode()) * ((word.confidence or 0) - 0.5) for word in self.words)
        return min(certain, certain / 4) if self.sideways else certain


def fitting(scale: float, width: float, height: float) -> float:
    """`scale`, or less if the picture would be too large for Tesseract."""
    return min(scale, math.sqrt(MAX_PIXELS / (width * height)), MAX_SIDE / max(width, height))


def turned(image: Image.Image, rotation: float) -> Image.Image:
    """Turn clockwise: by quarters with the frame, and by the rest within it."""
    quarters = round(rotation / 90) * 90
    image = image.rotate(-quarters, expand=True)
    return image.rotate(quarters - rotation, Image.Resampling.BICUBIC, fillcolor="white")


def is_blank(image: Image.Image) -> bool:
    return sum(_ink(image).histogram()[48:]) < 8


class Ocr:
    """With no `languages`, reads English and any installed language of the script that it detects."""

    def __init__(self, languages: Sequence[str]) -> None:
        self._chosen = tuple(languages)
        self._installed = installed_languages(languages or ["eng"])

    def read(self, image: Image.Image, scale: float) -> Reading:
        """`image` is gray, with `scale` pixels to the page's unit."""
        zoom = fitting(2 if max(image.size) < 2000 else 1, *image.size)
        image = image.resize((max(1, round(image.width * zoom)), max(1, round(image.height * zoom))))
        languages = self._chosen or ("eng",)
        best = _attempt(image, 0, languages)
        if not best.sure:
            best, languages = self._search(image, best, languages)
        if _is_sparse(best.words):
            # Tesseract's page analysis drops lone cells, such as a quantity, that it finds in a plain block.
            block = recognise(turned(image, best.rotation), languages, as_one_block=True)
            first, second = sorted((best, replace(best, words=block)), key=lambda reading: -reading.merit)
            best = replace(best, words=[*first.words, *unseen(second.words, first.words)])
        scale *= zoom
        words = [replace(word, box=Box(*(side / scale for side in word.box))) for word in best.words]
        return Reading(words, best.rotation, (best.size[0] / scale, best.size[1] / scale))

    def _search(self, image: Image.Image, best: Reading, first: tuple[str, ...]) -> tuple[Reading, tuple[str, ...]]:
        turn, script = detect(image)
        native = () if self._chosen else tuple(name for name in SCRIPTS.get(script, ()) if name in self._installed)
        languages, used = (*native, *first), first
        # Detection is often wrong on a few words. If a poor reading remains, try the other ways up.
        for quarter in dict.fromkeys((turn or 0, 180, 90, 270) if best.words or turn is not None else ()):
            if quarter or native:
                reading = _attempt(image, quarter, languages)
                if reading.merit > max(best.merit, 0):
                    best, used = reading, languages
            if not best.sideways and (best.confidence > 0.7 or (quarter == turn and best.merit > 100)):
                break
        return best, used


def unseen(words: Sequence[Word], known: Sequence[Word]) -> list[Word]:
    """The confident `words` that are in places where `known` has none."""
    rows = [(row.box, row.words) for row in rows_of(known)]

    def is_known(box: Box) -> bool:
        near = (word.box for band, row in rows if band.top < box.bottom and box.top < band.bottom for word in row)
        return any(other.holds(box) or box.holds(other) for other in near)

    return [w for w in words if (w.confidence or 0) > 0.6 and any(map(str.isalnum, w.text)) and not is_known(w.box)]


def _attempt(image: Image.Image, quarter: int, languages: Sequence[str]) -> Reading:
    rotation = quarter + _skew(_ink(image).rotate(-quarter, expand=True))
    upright = turned(image, rotation)
    return Reading(recognise(upright, languages), rotation, upright.size)


def _is_sparse(words: Sequence[Word]) -> bool:
    """Whether this is a form or a table and not prose."""
    cells = [cell.text for row in rows_of(words) if len(row.cells) > 1 for cell in row.cells]
    return len(words) < 5 or sum(len(text) < 16 for text in cells) > max(3, len(cells) / 3)


def _ink(image: Image.Image) -> Image.Image:
    """A small picture of what is darker or lighter than the paper around it."""
    small = image.reduce(max(1, max(image.size) // 700))
    return ImageChops.difference(small, small.filter(ImageFilter.BoxBlur(6)))


def _skew(ink: Image.Image) -> float:
    """The small clockwise turn at which rows of ink stand out most sharply."""
    ink = ImageOps.autocontrast(ink).point(lambda value: 255 * (value > 90))

    def sharpness(angle: float) -> int:
        profile = ink.rotate(-angle).resize((1, ink.height), Image.Resampling.BOX).tobytes()
        return sum((a - b) ** 2 for a, b in pairwise(profile))

    rough = max(range(-6, 7), key=sharpness)
    angle = max((round(rough + step / 5, 1) for step in range(-3, 4)), key=sharpness)
    return angle if sharpness(angle) > 1.2 * sharpness(0) else 0
