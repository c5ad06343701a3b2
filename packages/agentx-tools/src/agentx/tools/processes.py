"""Child processes that end with the host, and their output in bounded memory."""

import codecs
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from io import BufferedReader

# An allowlist, since secrets go by any name.
_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*", "XDG_*_HOME"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "NVM_DIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
# The session too, for children such as `timeout` that start a group of their own.
_WATCH = 'read _; kill -s KILL -- "-$0"; pkill -KILL -s "$0"'


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    """What a child needs of the host's variables, plus `extra`."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in _INHERITED) or (name.upper() in _PROXIES and "@" not in value)
    } | dict(extra)


class Lifeline:
    """Kills all that a session leader started, at `cut()` or when the host dies, however it dies. POSIX only.

    A small shell waits on a pipe that only the host holds open.
    """

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, str(leader)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    def signal(self, number: int) -> bool:
        """Signal the group, and say whether anything is left of it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader, number)
            return True
        return False

    def cut(self) -> bool:
        """Kill, and say whether there was anything to kill."""
        found = self.signal(signal.SIGKILL)
        threading.Thread(target=self._watcher.communicate, args=(b"\n",), daemon=True).start()
        return found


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
