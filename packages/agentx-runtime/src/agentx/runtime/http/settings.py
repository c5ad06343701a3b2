"""What a host listens on, shows and puts up with."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args

from agentx.core import InvalidArgument

Detail = Literal["reasoning", "tool_results", "host_data", "instructions", "provider_state"]
MIN_TOKEN = 16
_PREFIX = "AGENTX_HTTP_"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Sizes are in bytes and times in seconds."""

    token: str | None = field(default=None, repr=False)
    """A bearer token that may read and chat."""
    approver_token: str | None = field(default=None, repr=False)
    """A bearer token that may also approve."""
    host: str = "127.0.0.1"
    port: int = 8000
    expose: Collection[Detail] = ()
    """What streams include that they otherwise leave out."""
    max_body: int = 8 * 2**20
    max_runs: int = 1000
    """Sessions that execute at once."""
    max_streams: int = 4000
    """Open event streams and waiting requests."""
    max_per_owner: int = 1000
    """One owner's share of each of those two."""
    client_timeout: float = 30.0
    """How long a client may take to send its body, or to accept one event."""
    keepalive: float = 15.0
    grace: float = 30.0
    """How long shutdown waits for calls that cannot be repeated."""

    def __post_init__(self) -> None:
        if isinstance(self.expose, str) or not set(self.expose) <= set(get_args(Detail)):
            raise InvalidArgument(f"expose takes a list of {', '.join(get_args(Detail))}, not {self.expose!r}.")
        for name in ("max_body", "max_runs", "max_streams", "max_per_owner", "client_timeout", "keepalive", "grace"):
            if not getattr(self, name) > 0:
                raise InvalidArgument(f"The setting {name} must be above 0.")
        if not 0 <= self.port <= 65535:
            raise InvalidArgument(f"A port is 0 to 65535, not {self.port}.")
        for token in (self.token, self.approver_token):
            if token is not None and (len(token) < MIN_TOKEN or not all("!" <= letter <= "~" for letter in token)):
                raise InvalidArgument(f"A token is at least {MIN_TOKEN} ASCII characters, without spaces.")
        if self.token and self.token == self.approver_token:
            raise InvalidArgument("token and approver_token are the same. Give them different values, or set only one.")

    @classmethod
    def from_env(cls, environ: Mapping[str, str] | None = None) -> Self:
        """Read `AGENTX_HTTP_TOKEN`, `AGENTX_HTTP_PORT` and so on. Nothing else here looks at the environment."""
        defaults = {each.name: each.default for each in fields(cls)}
        values: dict[str, Any] = {}
        for variable, given in (os.environ if environ is None else environ).items():
            if not (variable.startswith(_PREFIX) and (text := given.strip())):
                continue
            name = variable.removeprefix(_PREFIX).lower()
            if name not in defaults:
                raise InvalidArgument(f"{variable} is not a setting. They are: {', '.join(defaults).upper()}.")
            kind: Any = type(defaults[name])
            try:
                values[name] = kind(text) if kind in (int, float) else text
            except ValueError:
                raise InvalidArgument(f"{variable} must be a{' whole' * (kind is int)} number, not {text!r}.") from None
        values["expose"] = tuple(values.get("expose", "").replace(",", " ").split())
        return cls(**values)
