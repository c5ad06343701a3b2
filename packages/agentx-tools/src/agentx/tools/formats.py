"""What some bytes hold."""

import json
import re

_IMAGE = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL)


def encoding_of(data: bytes) -> str:
    """UTF-8, unless a byte order mark says otherwise."""
    return json.detect_encoding(data)


def image_type(data: bytes) -> str | None:
    """By content, since one mislabelled image makes a provider refuse every later request."""
    match = _IMAGE.match(data)
    return match and f"image/{match.lastgroup}"


def text_of(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")
