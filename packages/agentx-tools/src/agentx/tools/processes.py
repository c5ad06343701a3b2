"""Child processes that get none of the host's secrets, and end with it."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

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

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader, number)

    def cut(self) -> None:
        self.signal(signal.SIGKILL)
        threading.Thread(target=self._watcher.communicate, args=(b"\n",), daemon=True).start()
