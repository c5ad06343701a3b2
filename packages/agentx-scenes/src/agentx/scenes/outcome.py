"""What running a case gives."""

import hashlib
import json
from collections.abc import Set
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, SerializeAsAny, computed_field
from pydantic_core import to_jsonable_python

Output = TypeVar("Output", bound=BaseModel)


class Evidence(BaseModel):
    """Where something in the output came from. `source` is a file or an address."""

    model_config = ConfigDict(frozen=True)

    source: str
    about: str = ""
    quote: str = ""
    page: int | None = None
    box: tuple[float, float, float, float] | None = None


class Outcome(BaseModel, Generic[Output]):
    """`failures` has the reason for each check that did not pass."""

    model_config = ConfigDict(frozen=True)

    scene: str
    version: str
    case: str
    output: SerializeAsAny[Output]
    evidence: tuple[Evidence, ...]
    failures: dict[str, str]
    digest: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.failures


def digest(*values: Any) -> str:
    """A SHA-256 that ignores the order of keys and of sets."""
    return hashlib.sha256(json.dumps(_canonical(values), sort_keys=True).encode()).hexdigest()


def _canonical(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return _canonical(value.model_dump())
    if isinstance(value, dict):
        return {str(key): _canonical(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(map(_canonical, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    return to_jsonable_python(value, bytes_mode="base64")
