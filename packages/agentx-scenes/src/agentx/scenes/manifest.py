"""What a scene promises, and what it needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from pydantic import BaseModel

from agentx.components import Access
from agentx.core import InvalidArgument


@dataclass(frozen=True)
class Port:
    """Something from outside that the host supplies, such as a clock, a database or a model."""

    description: str
    optional: bool = False


@dataclass(frozen=True)
class Case:
    """One job. `access` and `idempotent` mean what they do for a tool."""

    description: str
    input: type[BaseModel]
    output: type[BaseModel]
    _: KW_ONLY
    checks: Sequence[str] = ()
    needs: Sequence[str] = ()
    """Optional ports without which this case cannot run."""
    access: Access = "execute"
    idempotent: bool = False


@dataclass(frozen=True)
class Manifest:
    """Change `version` whenever equal input could give other output, since digests include it."""

    name: str
    version: str
    description: str
    cases: Mapping[str, Case]
    ports: Mapping[str, Port] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.cases and self.version):
            raise InvalidArgument(f"The scene {self.name!r} needs a version and at least one case.")
        for name in (self.name, *self.cases):
            if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
                raise InvalidArgument(f"{name!r} cannot name a scene or case. Use letters, digits, - and _.")
        for name, case in self.cases.items():
            if unknown := set(case.needs) - self.ports.keys():
                raise InvalidArgument(f"The case {name!r} needs the port {min(unknown)!r}. Declare it in ports.")
