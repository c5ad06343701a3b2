"""Files that leave the browser. They stay in one folder and never replace a file."""

import itertools
import re
import tempfile
from functools import cached_property
from pathlib import Path

from agentx.components import ToolError

from .options import Settings


class Downloads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _folder(self) -> Path:
        chosen = self._settings.options.get("downloads") or tempfile.mkdtemp(prefix="agentx-downloads-")
        return Path(chosen).expanduser().resolve()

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
