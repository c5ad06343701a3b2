"""The root folders that a toolset is given."""

import os
from collections.abc import Iterable

from agentx.components import PathPolicy
from agentx.core import InvalidArgument

Roots = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def existing(policy: PathPolicy) -> PathPolicy:
    """Tell the host about a mistyped root now, not the model later."""
    for root in policy.roots:
        if not root.is_dir():
            raise InvalidArgument(f"{root} is not a folder. Create it, or give another root.")
    return policy
