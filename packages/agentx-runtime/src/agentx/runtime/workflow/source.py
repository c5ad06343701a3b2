"""A YAML or JSON file as plain data, with the line of every key."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path as FilePath
from typing import Any, NoReturn

import yaml

from .problems import InvalidWorkflow, Path, Problem

MAX_FILE_BYTES = 2**20
MAX_VALUES = 200_000
MAX_DEPTH = 64
# Not YAML 1.1's guesses, by which `on` and `no` are booleans, `010` is 8 and `1:30` is 90.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")


class Source:
    def __init__(self, file: FilePath) -> None:
        self._file, self._count, self.is_json = file, 0, file.suffix.lower() == ".json"
        self._lines: dict[Path, int] = {}
        try:
            with file.open("rb") as stream:
                self._bytes = stream.read(MAX_FILE_BYTES + 1)
            if len(self._bytes) > MAX_FILE_BYTES:
                self._refuse(None, f"It is over {MAX_FILE_BYTES >> 20} MiB. Pass large data as input.")
            self.data = self._json() if self.is_json else self._yaml(self._bytes)
        except OSError as error:
            self._refuse(None, f"It cannot be read: {error.strerror}.")
        except (UnicodeError, yaml.reader.ReaderError):
            self._refuse(None, "It is not UTF-8 text, or holds a control character. Save it as UTF-8.")
        except json.JSONDecodeError as error:
            self._refuse(error.lineno, f"It is not valid JSON at column {error.colno}: {error.msg}.")
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            hint = " Inside { } or [ ], put ${...} in quotes." if "got '{'" in str(error.problem) else ""
            self._refuse(line, f"It is not valid YAML: {error.problem}.{hint}")
        except RecursionError:
            self._refuse(None, f"It is nested more than {MAX_DEPTH} deep.")

    def located(self, problems: Sequence[Problem]) -> list[Problem]:
        """The problems with their places, in the file's order."""
        self._index_json()

        def line(path: Path) -> int:
            return self._lines.get(path) or (line(path[:-1]) if path else 1)

        ordered = sorted(problems, key=lambda problem: line(problem.path))
        return [replace(problem, place=f"{self._file}:{line(problem.path)}") for problem in ordered]

    def _refuse(self, line: int | None, message: str) -> NoReturn:
        raise InvalidWorkflow([Problem((), message, f"{self._file}:{line}" if line else str(self._file))]) from None

    def _json(self) -> Any:
        def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(found := dict(pairs)) < len(pairs):
                self._index_json()
                self._refuse(None, f"A key is given twice among {', '.join(list(found)[:10])}.")
            return found

        def constant(name: str) -> NoReturn:
            self._refuse(self._bytes.partition(name.encode())[0].count(b"\n") + 1, f"{name} is not a JSON value.")

        data = json.loads(self._bytes, object_pairs_hook=mapping, parse_constant=constant)
        level = [data]
        for _ in range(MAX_DEPTH):
            nested = (value for value in level if isinstance(value, dict | list))
            level = [item for value in nested for item in (value.values() if isinstance(value, dict) else value)]
        if level:
            raise RecursionError
        return data

    def _index_json(self) -> None:
        """JSON's parser keeps no lines, but nearly all JSON is also YAML."""
        if not self._lines:
            with suppress(yaml.YAMLError):
                self._yaml(self._bytes.replace(b"\t", b" "))

    def _yaml(self, text: bytes) -> Any:
        root = yaml.compose(text, yaml.BaseLoader)
        return self._value(root, ()) if root else None

    def _value(self, node: yaml.Node, path: Path) -> Any:
        line, self._count = node.start_mark.line + 1, self._count + 1
        self._lines.setdefault(path, line)
        if len(path) >= MAX_DEPTH or self._count > MAX_VALUES:
            self._refuse(line, f"It is nested more than {MAX_DEPTH} deep, or expands to over {MAX_VALUES} values.")
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            self._refuse(line, f"The tag {node.tag} is not supported: a workflow is plain data.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, number)) for number, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            text = node.value
            if node.style:
                return text
            return json.loads(text) if _NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)
        found: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key.value, str):
                self._refuse(key.start_mark.line + 1, "A key must be text. To bind a value, write ${name}.")
            if key.value in found:
                self._refuse(key.start_mark.line + 1, f"The key {key.value!r} is given twice.")
            self._lines[(*path, key.value)] = key.start_mark.line + 1
            found[key.value] = self._value(item, (*path, key.value))
        merged = found.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                self._refuse(line, "Only mappings can be merged with <<.")
            found |= {key: value for key, value in base.items() if key not in found}
        return found
