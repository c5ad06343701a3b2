"""Reading and writing the JSON files that people edit by hand."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from agentx.core import InvalidArgument

T = TypeVar("T")
MAX_BYTES = 2**20


class Strict(BaseModel):
    """A misspelt name is a mistake, not something to skip."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, defer_build=True)


def read_text(path: Path) -> str:
    """The file's text, or "" if there is none."""
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > MAX_BYTES:
            raise InvalidArgument(f"{path} is over {MAX_BYTES >> 20} MiB. Shorten it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidArgument(f"{path}:{line}: this is not UTF-8. Save the file as UTF-8.") from None
    except OSError as error:
        raise InvalidArgument(f"Cannot read {path}: {error.strerror}.") from error


def read_json(path: Path, shape: type[T]) -> T:
    """A missing or empty file counts as `{}`. A mistake is named by its line, and never quoted: it may be a key."""
    text = read_text(path)

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in pairs:
            if name in found:
                raise InvalidArgument(f"{path}:{line_of(text, [name, name])}: {name!r} is given twice. Keep one.")
            found[name] = value
        return found

    try:
        return TypeAdapter(shape).validate_python(json.loads(text, object_pairs_hook=unique) if text.strip() else {})
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON, which has no comments or trailing commas ({error.msg})"
        raise InvalidArgument(f"{path}:{error.lineno}: {problem}.") from None
    except RecursionError:
        raise InvalidArgument(f"{path}:1: this is nested too deeply.") from None
    except ValidationError as error:
        first = error.errors()[0]
        names = [name for name in first["loc"] if isinstance(name, str)]
        in_list = first["loc"] and isinstance(first["loc"][-1], int)
        line = line_of(text, [*names, first["input"]] if in_list else names)
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        problem = problem.removeprefix("Value error, ").rstrip(".")
        raise InvalidArgument(f"{path}:{line}: {'.'.join(names) or 'the file'}: {problem}.") from None


def update_json(path: Path, changes: dict[str, Any]) -> None:
    """Set some names, or remove those set to None. The file is replaced whole, and only its owner can read it."""
    merged = {name: value for name, value in (read_json(path, dict[str, Any]) | changes).items() if value is not None}
    path = path.resolve()  # a link into someone's dotfiles stays a link
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
            file.write(json.dumps(merged, indent=2, ensure_ascii=False) + "\n")
        os.replace(file.name, path)
    except OSError as error:
        raise InvalidArgument(f"Cannot write {path}: {error.strerror}.") from error


def line_of(text: str, trail: list[Any]) -> int:
    """Where the last of these values is, looking for each after the one before it."""
    position = -1
    for value in trail:
        position = max(position, text.find(json.dumps(value, ensure_ascii=False), position + 1))
    return text.count("\n", 0, max(position, 0)) + 1
