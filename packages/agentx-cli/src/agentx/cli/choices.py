"""What the user chose for one session. It is stored with the session, so that a resume gets the same agent."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self, get_args

from .home import add_store_option

Mode = Literal["default", "accept-edits", "plan", "bypass"]
_KEY = "agentx.cli"


@dataclass(frozen=True)
class Choices:
    """None leaves a choice to the settings."""

    folder: str = field(default_factory=os.getcwd)
    model: str | None = None
    base_url: str | None = None
    context_window: int | None = None
    temperature: float | None = None
    mode: Mode | None = None
    allow: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    tools: list[str] | None = None
    steps: int | None = None
    short_files: list[str] | None = None
    """Those that a script's prompt names. None in the chat."""

    @classmethod
    def stored_in(cls, metadata: Mapping[str, Any]) -> Self | None:
        """None for a session that another program made. A stored null means the default."""
        if _KEY not in metadata:
            return None
        return cls(**{name: value for name, value in metadata[_KEY].items() if value is not None})

    @property
    def metadata(self) -> dict[str, Any]:
        return {_KEY: asdict(self)}

    def with_model(self, name: str) -> Self:
        return replace(self, model=name, base_url=None, context_window=None, temperature=None)

    def with_flags(self, args: argparse.Namespace) -> Self:
        """A flag replaces the earlier choice, except that rules add up."""
        given = {each.name: getattr(args, each.name, None) for each in fields(self)}
        for kind in ("allow", "ask", "deny"):
            given[kind] = list(dict.fromkeys([*getattr(self, kind), *(given[kind] or [])]))
        base = self.with_model(args.model) if args.model not in (None, self.model) and self.model else self
        return replace(base, **{name: value for name, value in given.items() if value is not None})


def add_agent_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-m", "--model", help="provider:name, or a name from models.json")
    add("--base-url", metavar="URL", help="the address of the model's server")
    add("--context-window", type=int, metavar="TOKENS", help="the model's context window, if it is not known")
    add("--temperature", type=float, help="the model's sampling temperature")
    add("--permission-mode", dest="mode", choices=get_args(Mode), help="what runs without asking")
    add("--allow", action="append", metavar="RULE", help="run these calls without asking: 'shell(git status*)'")
    add("--ask", action="append", metavar="RULE", help="ask before these calls")
    add("--deny", action="append", metavar="RULE", help="refuse these calls")
    add("--tools", type=_names, metavar="NAMES", help="the built-in tools to offer: 'read_file,shell*', or '*'")
    add("--steps", type=int, metavar="N", help="the most model calls in one run (default: 100)")
    add("--dev", action="store_true", help="log every request, response and call to ~/.agentx/dev.log")
    add_store_option(parser)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()
