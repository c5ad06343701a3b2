"""Public names whose modules load at first use, which shortens every start."""

from collections.abc import Callable, Mapping
from importlib import import_module

__all__ = ["on_demand"]


def on_demand(package: str, modules: Mapping[str, list[str]]) -> Callable[[str], object]:
    """A package's `__getattr__`, given its relative modules and the names that each has."""

    def find(name: str) -> object:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(module, package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
