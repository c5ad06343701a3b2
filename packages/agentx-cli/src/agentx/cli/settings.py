"""The user's settings, and as much of a project's as the user has trusted."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from agentx.components import PathPolicy, ToolError
from agentx.core import InvalidArgument
from agentx.runtime import Permissions

from .choices import Mode
from .config import Strict, read_json, read_text, update_json
from .home import home

NEEDS_TRUST = ("settings.json", "models.json", "mcp.json")


def _rule(text: str) -> str:
    if not text.isprintable():  # a deny rule pasted with a no-break space would never match
        raise ValueError(f"{text!r} holds an invisible character. Type it again")
    try:
        Permissions(allow=[text])
    except InvalidArgument as error:
        raise ValueError(str(error)) from None
    return text


Rules = list[Annotated[str, AfterValidator(_rule)]]


class PermissionSettings(Strict):
    mode: Mode | None = None
    allow: Rules = Field(default_factory=list)
    ask: Rules = Field(default_factory=list)
    deny: Rules = Field(default_factory=list)


class Settings(Strict):
    """settings.json."""

    model: str | None = None
    tools: list[str] | None = None
    permissions: PermissionSettings = Field(default_factory=PermissionSettings)


@dataclass(frozen=True)
class Project:
    """A folder that the agent works in. Its files may have been written by anyone."""

    folder: Path

    @property
    def config(self) -> Path:
        return self.folder / ".agentx"

    @property
    def hidden(self) -> list[Path]:
        """What no tool may touch: the user's keys, settings and sessions, if they lie in this folder."""
        return [home()] if home().is_relative_to(self.folder) else []

    def guarded_files(self) -> dict[str, str]:
        """The text of the files that only take full effect once trusted."""
        paths = filter(self.holds, (self.config / name for name in NEEDS_TRUST))
        return {path.name: text for path in paths if (text := read_text(path))}

    def holds(self, path: Path) -> bool:
        """Whether a path is the project's own, and not a secret or a link to the user's other files."""
        try:
            PathPolicy(self.folder, exclude=self.hidden).resolve(path)
        except ToolError:
            return False
        return True

    @property
    def trusted(self) -> bool:
        """Trust is for the files as they were when it was given, so no edit or `git pull` inherits it."""
        return read_json(home() / "trusted.json", dict[str, str]).get(str(self.folder)) == self._digest()

    @property
    def wants_trust(self) -> bool:
        return bool(self.guarded_files()) and not self.trusted

    def trust(self, trusted: bool = True) -> None:
        update_json(home() / "trusted.json", {str(self.folder): self._digest() if trusted else None})

    def sources(self, name: str) -> list[Path]:
        """The user's file of that name, then the project's if it is trusted."""
        return [home() / name, *([self.config / name] if name in self.guarded_files() and self.trusted else [])]

    def settings(self) -> Settings:
        """The project's settings over the user's. Untrusted ones can only tighten the permissions."""
        user = read_json(home() / "settings.json", Settings)
        if "settings.json" not in self.guarded_files():
            return user
        own = read_json(self.config / "settings.json", Settings)
        rules = own.permissions
        if not self.trusted:
            own = Settings()
            rules = PermissionSettings(mode="plan" if rules.mode == "plan" else None, ask=rules.ask, deny=rules.deny)
        lists: dict[str, Any] = {k: getattr(user.permissions, k) + getattr(rules, k) for k in ("allow", "ask", "deny")}
        return Settings(
            model=own.model or user.model,
            tools=user.tools if own.tools is None else own.tools,
            permissions=PermissionSettings(mode=rules.mode or user.permissions.mode, **lists),
        )

    def _digest(self) -> str:
        return hashlib.sha256(ascii(self.guarded_files()).encode()).hexdigest()
