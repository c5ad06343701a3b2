"""Finding the user's own objects by `module:name`."""

import os
import sys
from importlib import import_module
from typing import Any

from agentx.core import InvalidArgument


def load_object(reference: str) -> Any:
    """Import `module:name`, looking in the current folder first."""
    module_name, _, name = reference.partition(":")
    if not module_name or not name:
        raise InvalidArgument(f"Expected module:name, such as app:agent, not {reference!r}.")
    sys.path.insert(0, os.getcwd())
    try:
        module = import_module(module_name.removesuffix(".py").replace("/", "."))
    except ModuleNotFoundError as error:
        raise InvalidArgument(f"Cannot import {module_name}: {error}. Run this from your project's folder.") from error
    if not hasattr(module, name):
        raise InvalidArgument(f"{module_name} has nothing named {name!r}.")
    return getattr(module, name)
