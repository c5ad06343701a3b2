"""Putting the terminal's agent together from the settings, the folder and the user's choices."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agentx.components import Model, Toolset
from agentx.core import InvalidArgument
from agentx.runtime import Agent, Limits, Permissions, Store

from .choices import Choices
from .config import read_text
from .devlog import DevLog
from .home import home
from .models import ModelEntry, find_model, listed_models, saved_keys
from .safeguards import TerminalPermissions
from .settings import Project
from .shortlist import Shortlist, default_tools
from .toolkit import Toolkit, WarnOfUnmatched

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
        model, permissions, toolkit = self.model(choices), self.permissions(choices), self.toolkit
        planning = [PLANNING] if permissions.mode == "plan" else []
        chosen = self.project.settings().tools if choices.tools is None else choices.tools
        built_in = self._by_default(choices, model, permissions) if chosen is None else toolkit.built_in(chosen)
        spelling = [WarnOfUnmatched(built_in, chosen)] if chosen else []
        return Agent(
            model,
            instructions="\n\n".join([INSTRUCTIONS, *instruction_texts(self.project), *planning]),
            tools=[built_in, toolkit.skills, toolkit.subagents, toolkit.mcp],
            permissions=permissions,
            limits=Limits() if choices.steps is None else Limits(steps=choices.steps),
            store=self.store,
            hooks=[*spelling, self.log] if self.dev else spelling,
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
            allow=saved.allow + choices.allow,
            ask=saved.ask + choices.ask,
            deny=saved.deny + choices.deny,
        )

    async def aclose(self) -> None:
        await self.toolkit.aclose()
        for model in self.models.values():
            await model.aclose()

    def _by_default(self, choices: Choices, model: Model, permissions: Permissions) -> Toolset:
        patterns = default_tools(model, permissions, attended=choices.short_files is None)
        if choices.short_files is None or patterns == ["*"]:
            return self.toolkit.built_in(patterns)
        return Shortlist(self.toolkit.built_in(patterns), permissions, choices.short_files)


def instruction_texts(project: Project) -> list[str]:
    files = [home() / "SOUL.md", home() / "AGENT.md", *filter(project.holds, [project.folder / "AGENTS.md"])]
    return [text for path in files if (text := read_text(path).strip())]


def subagent_model(project: Project, name: str) -> Model:
    """An agent file may be a stranger's, so it cannot choose where the user's files and keys are sent."""
    if name not in listed_models(project):
        raise InvalidArgument(f"its model {name!r} is not in your models.json. Add it with /model")
    return find_model(project, name).open()
