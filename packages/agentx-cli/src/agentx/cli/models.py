"""The user's list of models, and their keys."""

import os
import stat
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from agentx import providers
from agentx.components import Model, describe_errors
from agentx.core import InvalidArgument

from .config import Strict, read_json, update_json
from .home import home
from .settings import Project


class ModelEntry(Strict):
    """One value of models.json."""

    model: str
    base_url: str | None = None
    context_window: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    @property
    def endpoint(self) -> str:
        """What a key is saved under, so that it only ever goes to the place that it was entered for."""
        return self.base_url.rstrip("/") if self.base_url else providers.preset_of(self.model).name

    def open(self, key: str | None = None) -> Model:
        return providers.model(
            self.model,
            base_url=self.base_url,
            api_key=key or saved_keys().get(self.endpoint),
            context_window=self.context_window,
            settings=providers.Settings(temperature=self.temperature),
        )


def listed_models(project: Project) -> dict[str, ModelEntry]:
    files = (read_json(path, dict[str, ModelEntry]) for path in project.sources("models.json"))
    return {name: entry for entries in files for name, entry in entries.items()}


def find_model(project: Project, name: str | None, **overrides: Any) -> ModelEntry:
    """A listed model, any `provider:name`, or (None) the default one."""
    if not (name := name or project.settings().model):
        raise InvalidArgument("No model is set. Pass --model provider:name, or run `agentx` to set one up.")
    entry = listed_models(project).get(name) or ModelEntry(model=name)
    return checked_entry(**entry.model_dump() | {key: value for key, value in overrides.items() if value is not None})


def checked_entry(**fields: Any) -> ModelEntry:
    try:
        return ModelEntry(**fields)
    except ValidationError as error:
        raise InvalidArgument(f"{describe_errors(error)}.") from None


def open_model(name: str | None = None, base_url: str | None = None) -> Model:
    """A model as the user's settings have it, with its saved key."""
    return find_model(Project(Path.cwd()), name, base_url=base_url).open()


def save_model(entry: ModelEntry, key: str | None) -> str:
    """Add a model to the user's list as the default, and return its name there."""
    listed = read_json(home() / "models.json", dict[str, ModelEntry]).get(entry.model, entry)
    name = entry.model if listed.endpoint == entry.endpoint else f"{entry.model}@{entry.endpoint}"
    if key:
        update_json(home() / "credentials.json", {entry.endpoint: key})
    update_json(home() / "models.json", {name: entry.model_dump(exclude_none=True)})
    update_json(home() / "settings.json", {"model": name})
    return name


def saved_keys() -> dict[str, str]:
    path = home() / "credentials.json"
    if os.name == "posix" and path.is_file() and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        try:
            path.chmod(0o600)
        except OSError as error:
            raise InvalidArgument(f"Other users can read {path}. Run chmod 600 on it.") from error
    return {place.rstrip("/"): key for place, key in read_json(path, dict[str, str]).items()}
