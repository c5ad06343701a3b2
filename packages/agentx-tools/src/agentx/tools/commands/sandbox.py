"""The bubblewrap sandbox: writes only in the roots, no network, and no sight of other processes."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from agentx.components import SECRET_NAMES
from agentx.core import InvalidArgument


def find_bubblewrap() -> str:
    if program := shutil.which("bwrap"):
        return program
    raise InvalidArgument("sandbox=True needs bubblewrap, which is Linux-only. Install it: apt-get install bubblewrap.")


def confine(bubblewrap: str, roots: Sequence[Path]) -> list[str]:
    """The words to put before a command. Later mounts cover earlier ones."""
    words = [bubblewrap, "--unshare-all", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"]
    words += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]  # root could write there without capabilities
    # These hold sockets, such as Docker's, and a read-only mount does not stop a connection.
    for folder in filter(Path.is_dir, (Path("/tmp"), Path("/run"))):
        words += ["--tmpfs", str(folder)]
    for root in roots:
        words += ["--bind", str(root), str(root)]
    for secret in filter(Path.exists, (Path.home() / name for name in SECRET_NAMES)):
        words += ["--tmpfs"] if secret.is_dir() else ["--ro-bind", "/dev/null"]
        words.append(str(secret.resolve()))
    return [*words, "--chdir", str(roots[0]), "--"]
