"""Putting the terminal's agent together from the settings, the folder and the user's choices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agentx.components import Model
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Hook, Permissions, Store

from .choices import Choices
from .config import read_text
from .devlog import DevLog
from .home import home
from .models import ModelEntry, find_model, listed_models, saved_keys
from .safeguards import TerminalPermissions
from .settings import Project
from .shortlist import Shortlist, default_tools
from .toolkit import Toolkit

INSTRUCTIONS = "You are AgentX, an assistant that works in the user's folder. Read a file before you speak of it."
PLANNING = "Plan mode is on: read what you need, change nothing, and answer with a plan."


class Workbench:
    """Everything that agents in one folder share. Close it with `aclose()`."""

    def __init__(self, folder: str, store: Store, *, dev: bool = False) -> None:
        if not Path(folder).is_dir():
            raise InvalidArgument(f"This session works in {folder}, which is gone. Put that folder back first.")
        self.project, self.store, self.dev = Project(Path(folder).resolve()), store, dev
        self.models: dict[ModelEntry, Model] = {}
        self.toolkit = Toolkit(self.project, partial(subagent_model, self.project))
        self.log = DevLog(lambda: saved_keys().values())

    def agent(self, choices: Choices) -> Agent[Any, str]:
        model, permissions = self.model(choices), self.permissions(choices)
        hooks: list[Hook] = [self.log] if self.dev else []
        patterns: Sequence[str] | None = self.project.settings().tools if choices.tools is None else choices.tools
        if patterns is None:
            patterns = default_tools(model, permissions, attended=choices.short_files is None)
            if choices.short_files is not None and patterns != ["*"]:
                hooks.insert(0, Shortlist(permissions, choices.short_files))
        planning = [PLANNING] if permissions.mode == "plan" else []
        return Agent(
            model,
            instructions="\n\n".join([INSTRUCTIONS, *instruction_texts(self.project), *planning]),
            tools=self.toolkit.offering(patterns),
            permissions=permissions,
            store=self.store,
            hooks=hooks,
        )

    def pinned(self, choices: Choices) -> Choices:
        """With the default model named, so that the session keeps it if the default changes."""
        return replace(choices, model=choices.model or self.project.settings().model)

    def model(self, choices: Choices) -> Model:
        overrides = {name: getattr(choices, name) for name in ("base_url", "context_window", "temperature")}
        entry = find_model(self.project, choices.model, **overrides)
        if entry not in self.models:
            self.models[entry] = entry.open()
        return self.models[entry]

    def permissions(self, choices: Choices) -> Permissions:
        saved = self.project.settings().permissions
        return TerminalPermissions(
            mode=choices.mode or saved.mode or "default",
            allow=saved.allow + (choices.allow or []),
            ask=saved.ask + (choices.ask or []),
            deny=saved.deny + (choices.deny or []),
        )

    async def aclose(self) -> None:
        await self.toolkit.aclose()
        for model in self.models.values():
            await model.aclose()


def instruction_texts(project: Project) -> list[str]:
    files = [home() / "SOUL.md", home() / "AGENT.md", *filter(project.holds, [project.folder / "AGENTS.md"])]
    return [text for path in files if (text := read_text(path).strip())]


def subagent_model(project: Project, name: str) -> Model:
    """An agent file may be a stranger's, so it cannot choose where the user's files and keys are sent."""
    if name not in listed_models(project):
        raise InvalidArgument(f"its model {name!r} is not in your models.json. Add it with /model")
    return find_model(project, name).open()
