"""What the host decides about a browser."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlsplit

from agentx.components import AddressPolicy, PathPolicy, ToolError
from agentx.core import InvalidArgument

from .secrets import Secret, Secrets

Location = str | os.PathLike[str]
_CREDENTIAL = re.compile("auth|cookie|key|token|secret", re.IGNORECASE)


class BrowserOptions(TypedDict, total=False):
    """The options of `browser()`."""

    allow_hosts: Iterable[str] | None
    """The only hosts that pages may reach: names, `*.example.com` or addresses. Default: any public host."""
    allow_private: bool
    """Also reach private addresses that `allow_hosts` does not name."""
    allow_files: Location | None
    """A folder whose files may be opened by `file:` URL."""
    uploads: Location | None
    """The folder that files may be uploaded from. Without it there is no upload tool."""
    downloads: Location | None
    """Where downloads and PDFs go. Default: a new temporary folder for each session that needs one."""
    secrets: Mapping[str, Secret]
    javascript: bool
    """Give the model a tool that runs JavaScript."""
    executable: Location | None
    """Default: `AGENTX_CHROMIUM`, then Playwright's own Chromium, then one on PATH."""
    cdp_url: str | None
    """Attach to a browser that is running on this machine, instead of starting one."""
    headless: bool
    viewport: tuple[int, int] | None
    device: str | None
    """One of Playwright's device names, such as `Pixel 7`."""
    locale: str | None
    headers: Mapping[str, str]
    """Sent with every request, to every allowed host."""
    storage_state: Location | None
    """A file from `BrowserSession.save_login`, which every session starts from."""
    traces: Location | None
    """A folder that gets a Playwright trace of each session when it closes."""
    timeout: float
    """Seconds that one action may take. Default: 30."""
    page_size: int
    """Characters in one page of a snapshot. Default: 8,000."""
    max_sessions: int
    """Sessions kept open at once; past it the least recently used is closed. Default: 32."""


class Settings:
    """The options, checked, with the policies that they make."""

    def __init__(self, options: BrowserOptions) -> None:
        if unknown := options.keys() - BrowserOptions.__annotations__.keys():
            known = ", ".join(BrowserOptions.__annotations__)
            raise InvalidArgument(f"browser() has no option {min(unknown)!r}. It has {known}.")
        self.options = options
        self.addresses = AddressPolicy(options.get("allow_hosts"), allow_private=options.get("allow_private", False))
        self.files = PathPolicy(folder) if (folder := options.get("allow_files")) else None
        self.uploads = PathPolicy(folder) if (folder := options.get("uploads")) else None
        self.secrets = Secrets(options.get("secrets", {}))
        self.timeout = options.get("timeout", 30)
        self.page_size = options.get("page_size", 8000)
        self.max_sessions = options.get("max_sessions", 32)
        if self.timeout <= 0 or self.page_size < 500 or self.max_sessions < 1:
            raise InvalidArgument("timeout and max_sessions must be positive, and page_size at least 500.")
        if options.get("javascript") and self.secrets.named:
            raise InvalidArgument("A script could read a typed secret. Use javascript=True or secrets, not both.")
        if self.addresses.allow_hosts is None and any(map(_CREDENTIAL.search, options.get("headers", {}))):
            raise InvalidArgument("Headers go to every host, so set allow_hosts when they hold credentials.")

    def files_to_upload(self, paths: Iterable[str]) -> list[Path]:
        if not self.uploads:
            raise ToolError("The host has not allowed uploads.")
        files = [self.uploads.resolve(path) for path in paths]
        if missing := [file for file in files if not file.is_file()]:
            raise ToolError(f"There is no file {self.uploads.display(missing[0])!r} in the uploads folder.")
        return files

    def check_url(self, url: str) -> None:
        """Raise `ToolError` unless this address may be opened. The proxy checks again as it connects."""
        try:
            parts = urlsplit(url)
        except ValueError:
            raise ToolError(f"{url[:200]!r} is not a URL.") from None
        if parts.scheme in ("http", "https") and parts.hostname:
            self.addresses.check_host(parts.hostname)
        elif parts.scheme == "file" and self.files and not parts.netloc:
            from urllib.request import url2pathname

            self.files.resolve(url2pathname(parts.path))
        elif url != "about:blank":
            raise ToolError(f"{url[:200]!r} is not allowed. Give a URL that starts with http:// or https://.")
