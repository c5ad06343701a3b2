"""Files that leave the browser. They stay in one folder and never replace a file."""

import asyncio
import itertools
import re
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from playwright.async_api import Download, Error

from agentx.components import ToolError

from .options import Settings

MAX_DOWNLOADS = 1000
DOWNLOAD_SECONDS = 600


class Downloads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._numbers = itertools.count(1)

    @cached_property
    def _folder(self) -> Path:
        chosen = self._settings.options.get("downloads") or tempfile.mkdtemp(prefix="agentx-downloads-")
        return Path(chosen).expanduser().resolve()

    async def save(self, download: Download) -> Path:
        """Wait for a download to finish, and copy it into the folder."""
        try:
            if next(self._numbers) > MAX_DOWNLOADS:
                raise ToolError(f"a session may download {MAX_DOWNLOADS} files.")
            if failure := await asyncio.wait_for(download.failure(), DOWNLOAD_SECONDS):
                raise ToolError(failure)
            path = self.reserve(download.suggested_filename)
            await download.save_as(path)
            return path
        finally:
            with suppress(Error):  # or the browser's own copy, even of a refused file, stays until the session ends
                await download.cancel()
                await download.delete()

    def reserve(self, suggested: str) -> Path:
        """A new, empty file with a name like the one that a page or a model suggested."""
        name = Path(re.sub(r"[^\w.,()+ -]", "_", self._settings.secrets.redact(suggested)).strip(". ") or "download")
        stem, suffix = name.stem[:50], name.suffix[:12]
        for number in itertools.count(1):
            path = self._folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}"
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
            except OSError as error:
                if path.exists() or path.is_symlink():
                    continue
                raise ToolError(f"The downloads folder cannot be written to: {error.strerror}.") from error
            break
        return path
