"""Who is asking, and what they may do."""

import hmac
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from starlette.requests import Request

from agentx.core import InvalidArgument

from ..hooks import Returns
from .errors import Refused
from .settings import Settings

Right = Literal["read", "chat", "approve"]


@dataclass(frozen=True)
class Caller:
    """Sees only the sessions of `owner`. No right implies another."""

    owner: str | None
    rights: Collection[Right] = ("read", "chat")
    name: str | None = None
    """Recorded with its decisions. The default is the owner."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Stored with the sessions that it creates, for the `deps` factory."""

    def __post_init__(self) -> None:
        if isinstance(self.rights, str) or not set(self.rights) <= set(get_args(Right)):
            raise InvalidArgument(f"rights takes a list of {', '.join(get_args(Right))}, not {self.rights!r}.")

    def require(self, right: Right) -> None:
        if right not in self.rights:
            raise Refused(403, f"This caller lacks the right to {right}.")


Authenticate = Callable[[Request], Returns[Caller | None]]


def by_token(settings: Settings) -> Authenticate:
    """The default: the settings' two tokens, which share the sessions that have no owner."""
    callers = {
        settings.token: Caller(None, name="token"),
        settings.approver_token: Caller(None, get_args(Right), name="approver_token"),
    }
    if not any(callers):
        raise InvalidArgument("A host must know its callers. Pass Settings(token=...) or authenticate=.")

    def authenticate(request: Request) -> Caller | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        for token, caller in callers.items():
            if token and scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()):
                return caller
        return None

    return authenticate
