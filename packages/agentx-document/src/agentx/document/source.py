"""A file's bytes, its true format, and the limits on both."""

import io
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from agentx.core import InvalidArgument

from .errors import DocumentError, LimitExceeded, UnsupportedFormat

KEPT_IN_MEMORY = 32 * 2**20
_IMAGES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OTHERS = {b"PK\x03\x04": "a ZIP archive or an Office file", b"\xd0\xcf\x11\xe0": "an Office file", b"<": "HTML or XML"}

Readable = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadLimits:
    """The most that is read: bytes in the file, pages in one call, and pixels in one image."""

    bytes: int = 2**30
    pages: int = 20_000
    pixels: int = 150_000_000

    def check(self, what: str, count: int, subject: str) -> None:
        if count > (most := getattr(self, what)):
            advice = "Choose fewer pages, or raise" if what == "pages" else "Raise"
            raise LimitExceeded(f"{subject} has {count:,} {what}; the limit is {most:,}. {advice} ReadLimits({what}=).")


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """Changes whenever the file does."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Source:
    """Small files are held in memory, so that words and tables can be asked for after the file is gone."""

    def __init__(self, given: Readable, limits: ReadLimits) -> None:
        self.limits = limits
        self._content: bytes | Path
        if isinstance(given, bytes | bytearray | memoryview):
            self.name = "document"
            limits.check("bytes", len(given), "The document")
            self._content = bytes(given)
        elif isinstance(given, str | os.PathLike):
            self._load(Path(given))
        else:
            raise InvalidArgument(f"Expected a path or bytes, not {type(given).__name__}.")
        with self.open() as file:
            head = file.read(1024)
        self.is_pdf = not head.startswith(_IMAGES)
        if not head:
            raise UnsupportedFormat(f"{self.name} is empty (0 bytes).")
        if self.is_pdf and (b"%PDF-" not in head or head.startswith(b"PK")):
            kind = next((f" It looks like {k}." for start, k in _OTHERS.items() if head.lstrip().startswith(start)), "")
            raise UnsupportedFormat(f"{self.name} is not a PDF, PNG, JPEG or TIFF file.{kind}")

    def _load(self, path: Path) -> None:
        self.name = path.name.encode(errors="replace").decode()
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise DocumentError(f"{path} is not a file.")
            self.limits.check("bytes", status.st_size, self.name)
            self._stamp = stamp(status)
            self._content = path.read_bytes() if status.st_size <= KEPT_IN_MEMORY else path.resolve()
            self.open().close()
        except (OSError, ValueError) as error:
            raise DocumentError(f"Cannot open {path}: {getattr(error, 'strerror', error)}.") from error

    @property
    def content(self) -> bytes | Path:
        path = self._content
        if isinstance(path, Path) and not (path.exists() and stamp(path.stat()) == self._stamp):
            raise DocumentError(f"{self.name} has changed since it was read. Read it again.")
        return path

    def open(self) -> BinaryIO:
        content = self.content
        return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
