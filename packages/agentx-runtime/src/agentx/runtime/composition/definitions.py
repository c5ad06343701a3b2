"""Markdown files with YAML front matter, which define skills and subagents."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from agentx.core import AgentXError

from ..permissions import Permissions

T = TypeVar("T")
MAX_FILE_BYTES = 2**20
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_PROSE = re.compile(r"^(description|argument.hint|when.to.use):(.*(?:\n+[ \t].*)*)", re.MULTILINE | re.IGNORECASE)
# The names that shared skills and agent files use for the common tools.
_TOOL_NAMES = {
    "Bash": "shell",
    "Read": "read_file",
    "Write": "write_file",
    "Edit": "edit_file",
    "Glob": "glob",
    "Grep": "grep",
}


@dataclass(frozen=True)
class Definition:
    path: Path
    name: str
    description: str
    body: str
    fields: dict[str, Any]

    def choice(self, key: str, *allowed: str) -> str:
        """A field with a fixed set of values, of which the first is the default."""
        value = str(self.fields.get(key) or allowed[0]).lower()
        if value not in allowed:
            raise ValueError(f"{key} must be {' or '.join(allowed)}")
        return value

    def rules(self, key: str) -> tuple[str, ...] | None:
        """A list of tools as permission rules, or None if the field is absent."""
        if (value := self.fields.get(key)) is None:
            return None
        if not isinstance(value, str | list):
            raise ValueError(f"{key} must be a list of tools")
        rules: list[str] = []
        for item in re.findall(r"[^\s,(]+(?:\([^)]*\)?)?", value) if isinstance(value, str) else map(str, value):
            name, bracket, pattern = item.partition("(")
            rule = _TOOL_NAMES.get(name, name) + bracket + pattern
            rules += [f"{rule[:-3]})", f"{rule[:-3]} *)"] if rule.endswith(":*)") else [rule]
        return tuple(Permissions(allow=rules).allow)


def load(
    folders: Iterable[str | Path], patterns: Sequence[str], build: Callable[[Definition], T]
) -> tuple[dict[str, T], list[str]]:
    """Everything that loads, by name, and a "file: reason" line for each thing that does not."""
    loaded: dict[str, T] = {}
    problems: list[str] = []
    for folder in (Path(folder).expanduser() for folder in folders):
        if not folder.is_dir():
            problems.append(f"{folder}: there is no such folder")
        for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
            try:
                definition = _read(path)
                if definition.name in loaded:
                    raise ValueError(f"the name {definition.name!r} is taken by an earlier file")
                loaded[definition.name] = build(definition)
            except (OSError, ValueError, AgentXError) as error:
                problems.append(f"{path}: {'it is not UTF-8 text' if isinstance(error, UnicodeError) else error}")
    for problem in problems:
        logging.getLogger("agentx").warning("Not loaded: %s", problem)
    return loaded, problems


def _quoted(field: re.Match[str]) -> str:
    """People write these fields as prose, with colons and brackets that YAML would refuse or misread."""
    import yaml

    text = " ".join(field[2].split())
    if not text or text[0] in "|>":
        return field[0]
    with suppress(yaml.YAMLError):
        if field[2][0].isspace() and isinstance(yaml.load(field[0], yaml.BaseLoader)[field[1]], str):
            return field[0]
    return f"{field[1]}: {json.dumps(text, ensure_ascii=False)}" + "\n" * field[2].count("\n")


def _read(path: Path) -> Definition:
    import yaml

    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over {MAX_FILE_BYTES >> 20} MiB")
    if not (found := _FRONT_MATTER.match(path.read_text(encoding="utf-8-sig"))):
        raise ValueError("it must start with front matter between two --- lines")
    try:
        # Every value stays text, so that a name such as `no` or `1.10` is read as written.
        fields = yaml.load(_PROSE.sub(_quoted, found[1]), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 2}" if error.problem_mark else ""
        raise ValueError(f"its front matter is not valid YAML{line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError("its front matter is not valid YAML") from error
    if not isinstance(fields, dict):
        raise ValueError("its front matter must have a name and a description")
    fields = {key.lower().replace("_", "-"): value for key, value in fields.items()}
    name = fields.get("name") or (path.parent.name if path.stem.upper() == "SKILL" else path.stem)
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,63}", name)):
        raise ValueError("its name must be up to 64 letters, digits and hyphens")
    description = fields.get("description")
    if not (isinstance(description, str) and 0 < len(description.strip()) <= 1024):
        raise ValueError("it needs a description of up to 1,024 characters")
    return Definition(path, name, " ".join(description.split()), found[2].strip(), fields)
