"""Flow files: YAML or JSON in which values stay text, so that 007, 1.10 and no are typed as written."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from agentx.core import InvalidArgument

MAX_BYTES = 2**20


def read_data(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
        if path.suffix.lower() == ".json":
            return json.loads(path.read_bytes(), object_pairs_hook=_mapping, parse_int=str, parse_float=str)
        return yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InvalidArgument(f"Could not read the flow {path}: {' '.join(str(error).split())}") from None


def write_data(path: Path, data: Any) -> None:
    as_json = path.suffix.lower() == ".json"
    text = json.dumps(data, indent=2) if as_json else yaml.safe_dump(data, sort_keys=False, allow_unicode=True)
    path.write_text(text, "utf-8")


def _mapping(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    """Both parsers would keep the last of two equal keys, and so drop steps or an expectation without a word."""
    found = {}
    for key, value in pairs:
        if not isinstance(key, str):
            raise ValueError("a key must be text")
        if key in found:
            raise ValueError(f"the key {key!r} is given twice")
        found[key] = value
    return found


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise ValueError("YAML aliases are not supported")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _mapping(self.construct_pairs(node, deep))
