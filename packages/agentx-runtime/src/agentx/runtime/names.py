"""The ids of sessions, and the names that hosts may give."""

import hashlib
import secrets

from agentx.core import InvalidArgument

MAX_ID_LENGTH = 256


def check_name(what: str, name: str) -> None:
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_ID_LENGTH and name.isprintable()):
        raise InvalidArgument(f"{what} must be 1 to {MAX_ID_LENGTH} printable characters.")


def new_session_id(prefix: str = "s_") -> str:
    return prefix + secrets.token_hex(10)


def keyed_session_id(*scope: str | None) -> str:
    """The session of a run that was given a key and no id."""
    return "key_" + hashlib.sha256(repr(scope).encode()).hexdigest()[:24]


def child_id(session_id: str, key: str) -> str:
    """The id of the subagent's session that belongs to the call with this idempotency key."""
    return f"sub_{hashlib.sha256(f'{session_id} {key}'.encode()).hexdigest()[:24]}"
