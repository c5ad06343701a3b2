"""Reading a picture of a page: straighten it, find its orientation and script, and keep the best reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from PIL import Image

from .cleaning import invert_bands, lie_of, lift_rules, line_height, turned, unread_rows
from .geometry import Box, Word, rows_of
from .tesseract import detect, installed_languages, recognise

SURE = 0.8
TRUSTED = 0.7
LEGIBLE = 30
"""The height of a line, in pixels, that suits Tesseract."""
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
    rules: Sequence[Box]
    rotation: float
    languages: tuple[str, ...]
    image: Image.Image
    scale: float = 1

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


class Ocr:
    """With no `languages`, reads English and any installed language of the script that it detects."""

    def __init__(self, languages: Sequence[str]) -> None:
        self._chosen = tuple(languages)
        self._installed = installed_languages(languages or ["eng"])
        self._detect_first = False

    def read(self, image: Image.Image, scale: float) -> Reading:
        """`image` is gray, with `scale` pixels to the page's unit."""
        zoom = fitting(1, *image.size)
        best = _completed(self._best(_resized(image, zoom)))
        scale *= zoom * best.scale

        def scaled(box: Box) -> Box:
            return Box(*(side / scale for side in box))

        words = [replace(word, box=scaled(word.box)) for word in best.words]
        return replace(best, words=words, rules=list(map(scaled, best.rules)), scale=scale)

    def _best(self, image: Image.Image) -> Reading:
        skew, on_its_side = lie_of(image)
        usual = self._chosen or ("eng",)

        @cache
        def attempt(quarter: int, languages: tuple[str, ...]) -> Reading:
            upright = turned(image, quarter + skew)
            zoom = _zoom_for(upright)
            upright = _resized(upright, zoom)
            invert_bands(upright)
            rules = lift_rules(upright)
            return Reading(recognise(upright, languages), rules, quarter + skew, languages, upright, zoom)

        # Detection costs a third as much as reading, so it waits for a reason: the last page, or a poor reading.
        tried = [] if on_its_side or self._detect_first else [attempt(0, usual)]
        if tried and tried[0].sure:
            return tried[0]
        turn, script = detect(image)
        native = () if self._chosen else tuple(name for name in SCRIPTS.get(script, ()) if name in self._installed)
        ways = [
            (turn or 0, (*native, *usual)),
            (0, usual),
            *((quarter, (*native, *usual)) for quarter in (180, 90, 270)),
        ]
        for quarter, languages in ways:  # detection is often wrong on a few words
            tried.append(attempt(quarter, languages))
            best = max(tried, key=lambda reading: reading.merit)
            if not any(reading.words for reading in tried) and turn is None:
                break
            if not best.sideways and (best.confidence > 0.7 or best.merit > 100):
                break
        self._detect_first = abs(best.rotation) > 45 or best.languages != usual
        attempt.cache_clear()
        return best


def _zoom_for(image: Image.Image) -> float:
    """Small print is read better enlarged, and a fine scan of ordinary print as well and faster reduced."""
    zoom = LEGIBLE / line_height(image)
    if zoom > 1.33:
        return fitting(min(zoom, 3), *image.size)
    return max(zoom, 0.67) if zoom < 0.8 and max(image.size) > 3000 else 1


def _resized(image: Image.Image, zoom: float) -> Image.Image:
    return image.resize(
        (max(1, round(image.width * zoom)), max(1, round(image.height * zoom))),
        Image.Resampling.HAMMING if zoom < 1 else Image.Resampling.BICUBIC,
    )


def _completed(reading: Reading) -> Reading:
    """Tesseract's page analysis drops or mangles lone cells, such as a quantity, that it reads well in a plain row."""
    if not _is_sparse(reading.words):
        return reading
    good = [word for word in reading.words if (word.confidence or 0) > TRUSTED]
    rest = unread_rows(reading.image, good) if good else reading.image
    words = [*good, *unseen(recognise(rest, reading.languages, as_one_block=True) if rest else (), good)]
    doubtful = [word for word in reading.words if (word.confidence or 0) <= TRUSTED]
    return replace(reading, words=[*words, *unseen(doubtful, words, least=-1)])


def unseen(words: Sequence[Word], known: Sequence[Word], least: float = TRUSTED) -> list[Word]:
    """The confident `words` that are in places where `known` has none."""
    rows = [(row.box, row.words) for row in rows_of(known)]

    def is_known(box: Box) -> bool:
        near = (word.box for band, row in rows if band.top < box.bottom and box.top < band.bottom for word in row)
        return any(other.holds(box) or box.holds(other) for other in near)

    return [word for word in words if (word.confidence or 0) > least and not is_known(word.box)]


def _is_sparse(words: Sequence[Word]) -> bool:
    """Whether this is a form or a table and not prose."""
    cells = [cell.text for row in rows_of(words) if len(row.cells) > 1 for cell in row.cells]
    return len(words) < 5 or sum(len(text) < 16 for text in cells) > max(3, len(cells) / 3)
