"""Values that the model may have typed, on one site, but never sees."""

import base64
import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlsplit

from agentx.components import ToolError
from agentx.core import InvalidArgument

T = TypeVar("T")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, slots=True)
class Secret:
    """A value and the site that it is for: `example.com`, `*.example.com` or an origin such as `http://nas:8080`.

    A site without a scheme must be reached over HTTPS, unless it is on loopback.
    """

    value: str = field(repr=False)
    site: str

    def __post_init__(self) -> None:
        if not (isinstance(self.value, str) and self.value.strip() and self.site):
            raise InvalidArgument("A secret needs a value and a site, both as text.")

    def belongs_on(self, url: str) -> bool:
        page, site = urlsplit(url), urlsplit(self.site if "://" in self.site else f"//{self.site}")
        schemes = [site.scheme] if site.scheme else ["https", "http"] if page.hostname in LOOPBACK else ["https"]
        usual = 443 if page.scheme == "https" else 80
        same_port = not (site.port or site.scheme) or (site.port or usual) == (page.port or usual)
        return page.scheme in schemes and same_port and fnmatchcase(page.hostname or "", site.hostname or "")


class Secrets:
    """Hands a secret out for its own site, and takes every secret out of what leaves the browser."""

    def __init__(self, secrets: Mapping[str, Secret]) -> None:
        if not all(isinstance(secret, Secret) for secret in secrets.values()):
            raise InvalidArgument('Tie each secret to its site: secrets={"name": Secret(value, site="example.com")}.')
        self.named = dict(secrets)
        self._longest_first = sorted(secrets, key=lambda name: -len(secrets[name].value))
        self._pattern = re.compile("|".join(f"({_spellings(secrets[n].value)})" for n in self._longest_first), re.I)

    def value_for(self, name: str, url: str) -> str:
        if name not in self.named:
            raise ToolError(f"There is no secret named {name!r}. Secrets: {', '.join(self.named) or 'none'}.")
        if not self.named[name].belongs_on(url):
            raise ToolError(f"The secret {name!r} is only for {self.named[name].site}, and this field is not there.")
        return self.named[name].value

    def redact(self, value: T) -> T:
        """Text, or JSON data, with each secret replaced by its name."""
        return cast(T, self._redact(value)) if self.named else value

    def _redact(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._pattern.sub(lambda found: f"[secret:{self._longest_first[(found.lastindex or 1) - 1]}]", value)
        if isinstance(value, dict):
            return {key: self._redact(item) for key, item in value.items()}
        return [self._redact(item) for item in value] if isinstance(value, list) else value


def _spellings(value: str) -> str:
    """A pattern for the value as pages echo it. Encoders differ in what they escape, so each character has a choice."""

    def character(char: str) -> str:
        percent = "".join(f"%{byte:02x}" for byte in char.encode())
        forms = {char, percent, quote(percent), html.escape(char), json.dumps(char)[1:-1]}
        return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"

    words = ["".join(map(character, word)) for word in value.split()]
    encoded = base64.b64encode(value.encode()).decode().rstrip("=")
    return r"(?:\s|\+|%20|%0a|%0d|\\n)+".join(words) + "|" + re.escape(encoded)
