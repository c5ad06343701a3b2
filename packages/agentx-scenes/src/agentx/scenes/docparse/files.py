"""The files of a batch."""

from pathlib import Path

from agentx.components import PathPolicy, ToolError
from agentx.core import InvalidArgument

MAX_BYTES = 200 * 2**20
_CLUTTER = ("thumbs.db", "desktop.ini")
_OUTPUTS = (".csv", ".json")


class Files:
    """The `files` port, on disk and inside the roots."""

    def __init__(self, policy: PathPolicy) -> None:
        self._policy = policy

    def list(self, path: str) -> dict[str, str]:
        """The path of each file under `path`, by the name that the table shows."""
        try:
            real = self._policy.resolve(path)
        except ToolError as error:
            raise InvalidArgument(str(error)) from None
        if real.is_file():
            return {real.name: str(real)}
        if not real.is_dir():
            raise InvalidArgument(f"There is no folder or file {path!r}.")
        found = {file.relative_to(real): file for file in real.rglob("*") if file.is_file() or not file.exists()}
        shown = {name.as_posix(): str(file) for name, file in found.items() if _counts(name)}
        if not shown:
            raise InvalidArgument(f"The folder {path!r} has no files to read.")
        return shown

    def read(self, path: str) -> bytes:
        real = self._policy.resolve(path)
        if real.stat().st_size > MAX_BYTES:
            raise InvalidArgument(f"The file is larger than {MAX_BYTES >> 20} MB.")
        return real.read_bytes()


def _counts(name: Path) -> bool:
    hidden = any(part.startswith(".") for part in name.parts)
    return not (hidden or name.name.lower() in _CLUTTER or name.suffix.lower() in _OUTPUTS)
