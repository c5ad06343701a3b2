"""Preparing a gray picture of a page for OCR."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from .geometry import Box, Span, Word, merged, type_size

STEP = 4
"""Rules are traced in steps of this many pixels."""


def turned(image: Image.Image, rotation: float) -> Image.Image:
    """Turn clockwise: by quarters with the frame, and by the rest within it."""
    quarters = round(rotation / 90) * 90
    image = image.rotate(-quarters, expand=True)
    return image.rotate(quarters - rotation, Image.Resampling.BICUBIC, fillcolor="white")


def _contrast(image: Image.Image) -> Image.Image:
    """A small picture of what is darker or lighter than the paper around it."""
    small = image.reduce(max(1, max(image.size) // 600))
    return ImageChops.difference(small, small.filter(ImageFilter.BoxBlur(6)))


def is_blank(image: Image.Image) -> bool:
    return sum(_contrast(image).histogram()[24:]) < 8


def lie_of(image: Image.Image) -> tuple[float, bool]:
    """The small clockwise turn at which rows of ink stand out most sharply, and whether they seem to run downward."""
    ink = ImageOps.autocontrast(_contrast(image)).point(lambda value: 255 * (value > 90))
    sideways = ink.transpose(Image.Transpose.ROTATE_90)
    if _sharpness(ink, 0) > 2 * max(_sharpness(ink, -1), _sharpness(ink, 1), _sharpness(sideways, 0)):
        return 0, False
    (across, level), (down, upright) = _sharpest(ink), _sharpest(sideways)
    return (upright, True) if down > across else (level, False)


def _sharpness(ink: Image.Image, angle: float) -> int:
    profile = ink.rotate(-angle).reduce((ink.width, 1)).tobytes()
    return ink.width * sum((a - b) ** 2 for a, b in pairwise(profile))


def _sharpest(ink: Image.Image) -> tuple[float, float]:
    rough = max(range(-6, 7), key=lambda angle: _sharpness(ink, angle))
    best, angle = max((_sharpness(ink, rough + step / 5), round(rough + step / 5, 1)) for step in range(-3, 4))
    return best, angle if best > 1.2 * _sharpness(ink, 0) else 0


def _dark(image: Image.Image, share: float = 0.8) -> Image.Image:
    counts = image.reduce(8).histogram()
    paper = counts.index(max(counts))
    return image.point(lambda value: 255 * (value < share * paper))


def line_height(image: Image.Image) -> float:
    """The usual height of a row of ink, in pixels, measured in strips so that pictures and columns matter little."""
    dark, heights = _dark(image, 0.7), list[int]()
    for strip in range(6):
        left, right = strip * image.width // 6, (strip + 1) * image.width // 6
        _, inked = dark.crop((left, 0, right, image.height)).getprojection()
        heights += map(len, re.findall(b"\x01{5,}", bytes(inked)))
    return median(heights) if heights else image.height


def invert_bands(image: Image.Image) -> None:
    """Make light text on a dark bar, as in a table's header, dark on light."""
    dark, side = _dark(image, 0.6), max(image.size)
    mostly = dark.reduce((32, 1)).point(lambda value: 255 * (value > 60)).resize(dark.size, Image.Resampling.NEAREST)
    for runs in _strokes(mostly, side / 12, side / 12):
        left, top, right, bottom = map(int, Box.around(runs))
        if bottom - top < side / 150:
            continue
        solid = dark.crop((left, top + 2, right, top + 3))
        if (span := solid.getbbox()) and solid.histogram()[255] > 0.9 * (right - left - 64):
            bar = (left + span[0], top, left + span[2], bottom)
            paper = ImageOps.invert(image.crop(bar))
            image.paste(ImageOps.autocontrast(paper, (0, 40)), bar)


def lift_rules(image: Image.Image) -> list[Box]:
    """Erase the rules of tables, within which Tesseract loses whole rows, and return where they were."""
    dark, side, pen = _dark(image), max(image.size), ImageDraw.Draw(image)
    rules = []
    for runs in _strokes(dark, max(side / 12, 150), max(6, side / 300)):
        box = Box.around(runs)
        rules.append(Box(box.left, box.middle[1], box.right, box.middle[1]))
        for left, top, right, bottom in runs:
            pen.rectangle((left - STEP, top - 1, right + STEP, bottom), "white")
    levels, reach = list(rules), side / 200
    for runs in _strokes(dark.transpose(Image.Transpose.TRANSPOSE), side / 50, max(6, side / 300)) if levels else ():
        top, left, bottom, right = Box.around(runs)
        # The stem of a large letter is long and thin too, but it does not join two rules.
        met = [
            r.top for r in levels if r.left - reach < left < r.right + reach and top - reach < r.top < bottom + reach
        ]
        if len(met) > 1:
            rules.append(Box((left + right) / 2, min(top, *met), (left + right) / 2, max(bottom, *met)))
            for top, left, bottom, right in runs:
                pen.rectangle((left - 1, top - STEP, right, bottom + STEP), "white")
    return rules


def _strokes(dark: Image.Image, length: float, thickness: float) -> Iterator[list[Box]]:
    """Long thin horizontal marks, each as its runs of pixels."""
    narrow = dark.reduce((STEP, 1)).point(lambda value: 255 * (value > 120))
    pixels, width = narrow.tobytes(), narrow.width
    long = re.compile(b"\xff" * max(2, int(length / STEP)) + b"+")
    growing: list[list[Box]] = []
    for y in range(narrow.height + 1):
        grown: dict[int, list[Box]] = {}
        for found in long.finditer(pixels[y * width : (y + 1) * width]):
            run = Box(found.start() * STEP, y, found.end() * STEP, y + 1)
            above = (s for s in growing if any(r.left < run.right and run.left < r.right for r in s[-8:]))
            stroke = next(above, [])
            stroke.append(run)
            grown[id(stroke)] = stroke
        for stroke in growing:
            if id(stroke) not in grown and sum(run.width for run in stroke) <= thickness * Box.around(stroke).width:
                yield stroke
        growing = list(grown.values())


def unread_rows(image: Image.Image, words: Sequence[Word]) -> Image.Image | None:
    """The picture with only those rows of text in which `words` leave some ink unexplained."""
    left, size = _dark(image), type_size(words)
    pen = ImageDraw.Draw(left)
    for box in (word.box for word in words):
        pen.rectangle((box.left - size / 4, box.top - size / 4, box.right + size / 4, box.bottom + size / 4), 0)
    solid = left.reduce(2).point(lambda value: 255 * (value > 120))
    inked: list[Span] = [(2 * y, 2 * y + 2) for y, any_ink in enumerate(solid.getprojection()[1]) if any_ink]
    rows = [(top, bottom) for top, bottom in merged(inked, 0) if 0.5 * size < bottom - top < 3 * size]
    kept = Image.new("L", image.size, "white")
    for top, bottom in rows:
        strip = (0, max(0, int(top - size / 3)), image.width, min(image.height, int(bottom + size / 3)))
        kept.paste(image.crop(strip), strip)
    return kept if rows else None
