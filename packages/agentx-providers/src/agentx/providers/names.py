"""Stand-ins for tool names and call ids that a service would refuse. Each depends on its original alone."""

import base64
import hashlib
import re

_VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


def digest(text: str) -> str:
    """Nine letters and digits, which every service takes as a call id."""
    return base64.b32encode(hashlib.sha256(text.encode(errors="replace")).digest())[:9].decode().lower()


def alias(name: str) -> str:
    if _VALID_NAME.fullmatch(name):
        return name
    return re.sub(r"[^A-Za-z0-9_-]|^(?=[\d-])", "_", name)[:54] + "_" + digest(name)
