"""Images and files in a form that the service reads. The same part always gives the same result."""

import io

from agentx.components import Content, File, Image, Text

LONGEST_SIDE = 2000
"""Anthropic's limit once a request has over 20 images. Keeping to it from the first, no earlier image has to change."""
LARGEST_IMAGE = 3_750_000
"""5 MB as base64."""
_TEXT_TYPES = ("json", "xml", "yaml", "toml", "javascript", "x-sh", "sql")


def fit(part: Image | File, accepts: tuple[str, ...]) -> Content:
    """The part to send. One that cannot be read becomes a note, since an error would recur at every later step."""
    kind, name = part.media_type.partition(";")[0].strip().lower(), getattr(part, "name", "An image")
    if kind.startswith("text/") or kind.endswith(_TEXT_TYPES):
        return Text(f"[File: {name}]\n{part.data.decode('utf-8-sig', 'replace')}")
    if not kind.startswith(accepts):
        return Text(f"[{name} ({kind}) was left out: this model cannot read it.]")
    if not kind.startswith("image/"):
        return File(part.data, kind, name)
    from PIL.Image import DecompressionBombError

    try:
        return _clamped(part.data)
    except (OSError, ValueError, SyntaxError, DecompressionBombError):
        return Text(f"[{name} ({kind}) was left out: it is damaged, too large or in an unknown format.]")


def _clamped(data: bytes) -> Image:
    from PIL import ImageOps
    from PIL.Image import open as open_image

    with open_image(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"]) as original:
        kind = original.format
        if kind in ("PNG", "JPEG", "WEBP") and max(original.size) <= LONGEST_SIDE and len(data) <= LARGEST_IMAGE:
            return Image(data, f"image/{kind.lower()}")
        picture = ImageOps.exif_transpose(original).convert("RGBA" if original.has_transparency_data else "RGB")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if kind not in ("JPEG", "MPO"):
        picture.save(out := io.BytesIO(), "PNG", compress_level=3)
        if out.tell() <= LARGEST_IMAGE:
            return Image(out.getvalue(), "image/png")
    picture.convert("RGB").save(out := io.BytesIO(), "JPEG", quality=85)
    return Image(out.getvalue(), "image/jpeg")
