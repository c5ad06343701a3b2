"""Where requests go, and with which key."""

import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from agentx.components import AuthenticationFailed
from agentx.core import InvalidArgument

from .services import Preset


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    client: Any = field(default=None, repr=False)
    """The host's own SDK client, which then decides the address and the credentials."""
    home: bool = True
    """The provider's usual address, as opposed to one passed as `base_url`."""

    @property
    def address(self) -> str:
        """The URL without credentials, safe to show and to store."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def locate(preset: Preset, base_url: str | None, api_key: str | None, client: Any) -> Endpoint:
    if client is not None:
        if base_url or api_key:
            raise InvalidArgument("client= brings its own address and key. Leave out base_url= and api_key=.")
        # google-genai does not tell its address.
        url = getattr(client, "base_url", f"client://{'vertex' if getattr(client, 'vertexai', False) else 'gemini'}")
        key = getattr(client, "api_key", None)
        return Endpoint(url=str(url), key=key if isinstance(key, str) else None, client=client)
    usual = _variable(preset.url_variable) or preset.base_url
    if not (url := base_url or usual):
        or_set = f", or set {preset.url_variable}" if preset.url_variable else ""
        raise InvalidArgument(f"{preset.name} has no default address. Pass base_url={or_set}.")
    url = _checked(url, preset)
    home = not base_url or (usual is not None and url == _checked(usual, preset))
    key = (api_key or "").strip() or (_variable(preset.key_variable) if home else None)
    if key is None and home and preset.needs_key:
        or_set = f"Set {preset.key_variable}, or pass" if preset.key_variable else "Pass"
        raise AuthenticationFailed(f"There is no key for {preset.name}. {or_set} api_key=.")
    if key and not (key.isascii() and key.isprintable()):
        raise AuthenticationFailed(
            f"The key for {preset.name} has a line break or a non-ASCII character. Copy it again."
        )
    return Endpoint(url=url, key=key, home=home)


def _variable(name: str | None) -> str | None:
    return os.environ.get(name, "").strip() or None if name else None


def _checked(url: str, preset: Preset) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        raise InvalidArgument(f"The address for {preset.name} is not a URL. Write it like http://localhost:8080/v1.")
    return url if parts.path or parts.query else url + preset.url_suffix
