"""`@path` in a message attaches that file."""

import mimetypes
import os
import re
from pathlib import Path

from agentx.components import Content, Image, PathPolicy, Text, ToolError
from agentx.core import InvalidArgument

MAX_TEXT_BYTES = 256 * 2**10
MAX_IMAGE_BYTES = 10 * 2**20
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_MENTION = re.compile(r'(?<![\w.])@(?:"([^"\n]+)"|(\S{1,300}))', re.ASCII)


def with_attachments(text: str, policy: PathPolicy) -> list[Content]:
    """The message, then each file that it mentions. Other words after an @, such as `@property`, are only words."""
    names = (found[1] or _file_at_start(found[2], policy.roots[0]) for found in _MENTION.finditer(text))
    files = [name for name in dict.fromkeys(names) if os.path.isfile(policy.roots[0] / name)]
    return [Text(text), *filter(None, (_attachment(name, policy) for name in files))]


def attachment_name(text: str) -> str | None:
    return found[1] if (found := re.match(r'<file path="(.+)">\n', text)) else None


def completions(prefix: str, policy: PathPolicy) -> list[str]:
    """Mentions that continue `@prefix`."""
    folder, slash, start = prefix.lstrip('"').rpartition("/")
    try:
        with os.scandir(policy.resolve(folder)) as listing:
            matching = (entry for entry in listing if entry.name.lower().startswith(start.lower()))
            names = [entry.name + "/" * entry.is_dir() for entry in matching if start or entry.name[0] != "."]
    except (OSError, ToolError):
        return []
    paths = [folder + slash + name for name in sorted(names) if name.isprintable() and not policy.is_secret(name)]
    return [f"@{path}" if " " not in path else f'@"{path}' + '"' * (path[-1] != "/") for path in paths]


def _file_at_start(word: str, root: Path) -> str:
    """A sentence may go on right after the name: `@notes.txt?`, `@notes.txt里写了什么`."""
    ends = [len(word), *reversed([found.start() for found in re.finditer(r"\W", word, re.ASCII)])]
    return next((word[:end] for end in ends if os.path.isfile(root / word[:end])), "")


def _attachment(name: str, policy: PathPolicy) -> Content | None:
    """None for a file that is neither text nor a picture, which is left to the agent's tools."""
    try:
        path = policy.resolve(name)
        is_image = mimetypes.guess_type(path)[0] in _IMAGES
        with path.open("rb") as file:
            data = file.read((limit := MAX_IMAGE_BYTES if is_image else MAX_TEXT_BYTES) + 1)
    except (OSError, ToolError) as error:
        raise InvalidArgument(f"Cannot attach {name}: {error}") from error
    if not is_image and (b"\0" in data or data.startswith(b"%PDF")):
        return None
    if len(data) > limit:
        raise InvalidArgument(f"{name} is over {limit >> 10} KiB. Leave out the @, and the agent reads what it needs.")
    if is_image:
        return Image.from_path(path)
    try:
        return Text(f'<file path="{name}">\n{data.decode("utf-8-sig")}\n</file>')
    except UnicodeDecodeError:
        return None
