"""Read a page's text layer as cheaply as it allows, and say whether the page needs OCR."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, cast

from .characters import is_implausible, is_unmapped, rejoin, tidy
from .layout import blocks_of
from .page import Page, text_of

if TYPE_CHECKING:
    from .pdf import Pdf
    from .pictures import Pictures
    from .textlayer import TextLayer

PRINT_SCALE = 300 / 72
SPARSE_TEXT = 600
"""A page that images cover wholly is taken for a scan with a stamp on it if it has fewer characters than this."""


@dataclass(frozen=True, slots=True)
class Need:
    """What OCR is to do: read the page, add to its text layer, or verify a layer set in `fonts`."""

    job: Literal["read", "add", "verify"]
    reason: str
    scale: float
    fonts: frozenset[bytes] = frozenset()


def first_look(file: "Pdf | Pictures", number: int, *, always: bool) -> tuple[Page, Need | None]:
    page = Page(number=number, method="unread", _file=file)
    if not file.source.is_pdf:
        return page, Need("read", "It is an image.", 1)
    with cast("Pdf", file).layer(number) as layer:
        page = replace(page, width=layer.size[0], height=layer.size[1], rotation=layer.rotation)
        raw = layer.characters
        if not raw.strip() and not layer.count_shapes():
            return replace(page, method="blank"), None
        if not raw.strip():
            return page, Need("read", "It has no text layer.", _scale(layer))
        if always or is_unmapped(raw):
            return page, Need("read", "OCR was asked for." if always else "Its text layer is garbled.", PRINT_SCALE)
        page = _in_order(page, layer)
        if is_implausible(raw):
            return page, Need("verify", "Its text layer may be garbled.", PRINT_SCALE, layer.fonts())
        if len(raw) < SPARSE_TEXT:
            covered = min(1, sum(box.width * box.height for box, _ in layer.images) / math.prod(layer.size))
            if covered > 0.25 and len(raw) < SPARSE_TEXT * covered:
                return page, Need("add", "It is largely an image, which may hold more text.", _scale(layer))
        return page, None


def _in_order(page: Page, layer: "TextLayer") -> Page:
    if (shuffled := layer.jumps_back()) or layer.crosses_gutter():
        blocks = blocks_of(layer.words(), layer.rules)
        if shuffled or len(blocks) > 1:
            return replace(page, method="layout", text=text_of(blocks, layer.rules))
    text = tidy(layer.characters.replace(" \r\n", "\n").replace("\r", ""))
    return replace(page, method="text", text=rejoin(text).strip())


def _scale(layer: "TextLayer") -> float:
    """The resolution of the scan itself, since more adds only time. Anything else gets that of print."""
    box, pixels = max(layer.images, key=lambda image: image[0].width * image[0].height, default=(None, 0))
    if box is None or box.width * box.height < 0.25 * math.prod(layer.size):
        return PRINT_SCALE
    return min(math.sqrt(pixels / (box.width * box.height)), max(PRINT_SCALE, 3500 / max(layer.size)))
