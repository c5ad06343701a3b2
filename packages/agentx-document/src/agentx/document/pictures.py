"""PNG, JPEG and TIFF files as pages."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageOps

from .errors import DamagedDocument, LimitExceeded
from .source import Source


class Pictures:
    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as image:
            self.page_count: int = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1

    @contextmanager
    def _open(self) -> Iterator[Image.Image]:
        try:
            with self.source.open() as file, Image.open(file, formats=("PNG", "JPEG", "TIFF")) as image:
                yield image
        except Image.DecompressionBombError as error:
            raise LimitExceeded(f"{self.source.name} has too many pixels to decode safely. Scale it down.") from error
        except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
            raise DamagedDocument(f"{self.source.name} is a damaged or cut-off image. Get a new copy.") from error

    def close(self) -> None:
        """Nothing stays open."""

    def render(self, number: int, scale: float, *, gray: bool = False) -> Image.Image:
        """The page as a viewer shows it: turned as its camera said, on white, with square pixels."""
        with self._open() as file:
            if number > 1:
                file.seek(number - 1)
            self.source.limits.check("pixels", file.width * file.height, f"Page {number} of {self.source.name}")
            across, down = file.info.get("dpi", (1, 1))
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):
            image = image.convert("I").point(lambda value: value / 256)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        stretch = 2 if down and 1.8 < across / down < 2.2 else 1  # a fax in standard mode
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale * stretch))
        return image.convert("L" if gray else "RGB").resize(size)
