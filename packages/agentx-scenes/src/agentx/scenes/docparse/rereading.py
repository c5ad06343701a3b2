"""A second look at a scan. At another size and without dotted leaders, OCR makes other mistakes."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from PIL import Image

from agentx.document import Box, Line, Page, read

_MAX_SIDE = 4500
_INK = 140


def reread(page: Page, line_height: int, languages: str | None) -> Sequence[Line]:
    """The page's rows, read from a picture whose lines are `line_height` pixels high."""
    side = max(page.width, page.height)
    pixels = min(_MAX_SIDE, round(side * line_height / median(row.box.height for row in page.rows)))
    image = Image.open(io.BytesIO(page.image(pixels))).convert("L")
    zoom = max(image.size) / side
    for row in page.rows:
        _erase_leaders(image, _scaled(row.box, zoom))
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    rows = read(png.getvalue(), languages=languages).pages[0].rows
    return [Line(tuple(replace(word, box=_scaled(word.box, 1 / zoom)) for word in row.words)) for row in rows]


def _erase_leaders(image: Image.Image, row: Box) -> None:
    """Dots that lead to a value come out as letters. They are where a row's upper half is blank for long."""
    left, top, right, bottom = map(round, row)
    if (height := bottom - top) < 8 or right <= left:
        return
    upper = image.crop((left, top, right, top + height * 11 // 20)).point(lambda gray: 255 * (gray < _INK))
    inked = bytes(upper.getprojection()[0])
    paper = round(median(image.crop((left, top, right, bottom)).tobytes()))
    for blank in re.finditer(b"\0{%d,}" % (2 * height), inked):
        # The margin on the right spares a minus sign.
        image.paste(paper, (left + blank.start() + height // 6, top, left + blank.end() - height // 2, bottom + 2))


def _scaled(box: Box, zoom: float) -> Box:
    return Box(*(zoom * edge for edge in box))
