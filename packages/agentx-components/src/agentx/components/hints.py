"""Type hints that were written as text, as under `from __future__ import annotations`."""

import inspect
import re
import typing
from collections.abc import Callable
from types import SimpleNamespace, UnionType
from typing import Any
from weakref import WeakKeyDictionary

from .tools import ToolContext

_local_names: WeakKeyDictionary[Callable[..., Any], dict[str, Any]] = WeakKeyDictionary()


def remember_locals(function: Callable[..., Any]) -> None:
    """Keep what a nested function's hints name in the functions around it, which may return before they are read."""
    plain = _plain(function)
    if not inspect.isfunction(plain) or "<locals>" not in plain.__qualname__ or plain in _local_names:
        return
    wanted = set(re.findall(r"\w+", str(list(plain.__annotations__.values()))))
    found: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals is plain.__globals__ and plain.__qualname__.startswith(f"{frame.f_code.co_qualname}."):
            found = {name: value for name, value in frame.f_locals.items() if name in wanted} | found
        frame = frame.f_back
    _local_names[plain] = found


def resolve(hint: Any, function: Callable[..., Any]) -> Any:
    """One hint of a function as a type. The others may name things that only a type checker imports."""
    plain = _plain(function)
    module = inspect.getmodule(plain)
    names = getattr(plain, "__globals__", vars(module) if module else {})
    nearby = _local_names.get(plain, {}) if inspect.isfunction(plain) else {}
    holder = SimpleNamespace(__annotations__={"hint": hint})
    return typing.get_type_hints(holder, names, nearby, include_extras=True)["hint"]


def is_context(hint: Any) -> bool:
    """Whether a hint, resolved or not, is `ToolContext`: with any dependencies, and optional or not."""
    if isinstance(hint, str):
        return bool(re.match(r"['\"]?(\w+\.)*ToolContext\b", hint))
    origin = typing.get_origin(hint)
    if origin in (typing.Union, UnionType):
        return any(map(is_context, typing.get_args(hint)))
    return (origin or hint) is ToolContext


def _plain(function: Callable[..., Any]) -> Any:
    source = inspect.unwrap(getattr(function, "func", function))
    return getattr(source, "__func__", source)
