"""What a host hands to a session, checked and in the form in which it is stored."""

import secrets
from collections.abc import Mapping
from typing import Any, get_args

from agentx.components import Content, Prompt, Text, jsonable, to_content
from agentx.core import InvalidArgument

from .journal.entries import Input, Priority
from .names import check_name

MAX_INPUT_BYTES = 64 * 2**20


def without_blanks(prompt: Prompt) -> tuple[Content, ...]:
    """Providers refuse blank text, and it would stay in every later request."""
    return tuple(part for part in to_content(prompt) if not isinstance(part, Text) or part.text.strip())


def new_input(prompt: Prompt, priority: Priority = "next", key: str | None = None) -> Input:
    content = without_blanks(prompt)
    if not content:
        raise InvalidArgument("The prompt is blank. Say what the agent should do.")
    if sum(len(part.text if isinstance(part, Text) else part.data) for part in content) > MAX_INPUT_BYTES:
        raise InvalidArgument(f"The input is over {MAX_INPUT_BYTES >> 20} MiB. Give the agent a tool to read it.")
    if priority not in get_args(Priority):
        raise InvalidArgument(f'A priority is "now", "next" or "later", not {priority!r}.')
    if key is not None:
        check_name("A key", key)
    return Input(id=key or f"in_{secrets.token_hex(8)}", content=content, priority=priority)


def stored_metadata(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = jsonable(dict(metadata or {}))
    except TypeError as error:
        raise InvalidArgument("metadata= is stored, so it must be JSON. Pass live objects as deps=.") from error
    return stored
