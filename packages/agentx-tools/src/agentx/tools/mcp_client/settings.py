"""How to reach one server."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from agentx.core import AgentXError, InvalidArgument


class McpUnavailable(AgentXError):
    """An MCP server could not be started or reached."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings:
    name: str
    command: Sequence[str] | None
    url: str | None
    env: Mapping[str, str]
    cwd: str | os.PathLike[str] | None
    headers: Mapping[str, str]
    auth: Any
    trusted: bool
    timeout: float
    connect_timeout: float

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise InvalidArgument(f"MCP server {self.name!r}: {problem}.")

    def _problem(self) -> str | None:
        if not re.fullmatch(r"[\w.-]+", self.name):
            return "its name starts its tools' names, so use only letters, digits, '_', '.' and '-'"
        if bool(self.command) == bool(self.url):
            return "give either command or url"
        if isinstance(self.command, str):
            return 'command is a list, such as ["npx", "-y", "server"]'
        if self.url and (self.env or self.cwd):
            return "env and cwd go with command, not url"
        if self.command and (self.headers or self.auth):
            return "headers and auth go with url, not command"
        if self.url and urlsplit(self.url).scheme not in ("http", "https"):
            return "url must start with http:// or https://"
        return None if min(self.timeout, self.connect_timeout) > 0 else "timeouts must be above 0"

    def redact(self, text: str) -> str:
        """Errors reach models and logs, and a failing server may print what it was given."""
        for secret in (*self.env.values(), *self.headers.values(), self.auth):
            if isinstance(secret, str) and len(secret) >= 8:
                text = text.replace(secret, "***")
        return text
