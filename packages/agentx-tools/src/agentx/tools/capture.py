"""A child process's output, in bounded memory."""

import codecs
import threading
from collections.abc import Callable
from io import BufferedReader


class Capture:
    """Keeps the first and last characters of a stream, and counts the rest."""

    def __init__(self, head: int, tail: int) -> None:
        self._sizes = head, tail
        self._head = self._tail = ""
        self._unread = 0
        self._lock = threading.Lock()

    def drain(
        self, stream: BufferedReader, limit: float = float("inf"), flooded: Callable[[], None] | None = None
    ) -> None:
        """Read to the end, or call `flooded` once `limit` bytes have come. Blocks, so give it a thread."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with stream:
            while chunk := stream.read1(2**16):
                self._add(decoder.decode(chunk))
                if (limit := limit - len(chunk)) < 0 and flooded:
                    flooded()
                    break
        self._add(decoder.decode(b"", final=True))

    def take(self, *, keep: bool = False) -> tuple[str, int, str]:
        """The head, the number of characters left out, and the tail of what came since the last take."""
        with self._lock:
            taken = self._head, self._unread - len(self._head) - len(self._tail), self._tail
            if not keep:
                self._head, self._unread, self._tail = "", 0, ""
        return taken

    def _add(self, text: str) -> None:
        with self._lock:
            room = self._sizes[0] - len(self._head)
            self._head += text[:room]
            self._tail = (self._tail + text[room:])[-self._sizes[1] :]
            self._unread += len(text)
