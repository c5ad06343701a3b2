"""Skills in the SKILL.md format: instructions that stay out of the prompt until they are needed."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from agentx.components import (
    Content,
    PathPolicy,
    RunContext,
    Text,
    Tool,
    ToolCall,
    ToolContext,
    ToolError,
    ToolOutput,
    Toolset,
    output,
    tool,
)

from ..execution.run import Run
from ..hooks import Deny, Hook
from .definitions import Definition, load
from .narrowing import child_of, refuse_unlisted
from .subagents import delegate

_SOURCE = "agentx.skills"
_FILE = "[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"
_PAGE = 40_000


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    allowed_tools: tuple[str, ...] | None
    fork: bool
    user_only: bool

    def prompt(self, arguments: str) -> str:
        """The instructions with their arguments filled in, and the names of the bundled files."""
        words = arguments.split()

        def fill(found: re.Match[str]) -> str:
            return arguments if found[1] is None else "".join(words[int(found[1]) :][:1])

        text, filled = re.subn(r"\$ARGUMENTS(?:\[(\d+)\])?", fill, self.body)
        if arguments and not filled:
            text += f"\n\nArguments: {arguments}"
        names = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        listed = (name.as_posix() for name in names if not any(part.startswith(".") for part in name.parts))
        if files := sorted(name for name in islice(listed, 100) if name.upper() != "SKILL.MD"):
            text += f'\n\nFiles in {self.folder}, for skill_file("{self.name}", path): {", ".join(files)}'
        return text


def _skill(found: Definition) -> Skill:
    fork = found.choice("context", "inline", "fork") == "fork"
    user_only = found.choice("disable-model-invocation", "false", "true") == "true"
    body = found.body or found.description
    return Skill(found.name, found.description, body, found.path.parent, found.rules("allowed-tools"), fork, user_only)


class Skills(Toolset, Hook):
    """`skills` has those that loaded, and `problems` a line for each that did not."""

    def __init__(self, folders: Sequence[str | Path]) -> None:
        self.skills, self.problems = load(folders, [_FILE, f"*/{_FILE}"], _skill)
        self.hooks = (self,)
        self._tools = (self._use, self._read) if self.skills else ()

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        return self._tools

    async def instructions(self, context: RunContext) -> str:
        lines = [f"- {skill.name}: {skill.description}" for skill in self.skills.values() if not skill.user_only]
        return (
            "\n".join(["When one of these skills fits the task, load it with the skill tool first:", *lines])
            if lines
            else ""
        )

    def user_input(self, context: RunContext, content: tuple[Content, ...]) -> tuple[Content, ...] | None:
        """`/name arguments` uses a skill directly."""
        command = (
            re.match(r"/([\w-]+)(?:\s+(.*)|$)", content[0].text, re.DOTALL) if isinstance(content[0], Text) else None
        )
        if not command or not (skill := self.skills.get(command[1])):
            return None
        context.state_of(_SOURCE)[skill.name] = {"run": context.run_id, "restricts": not skill.fork}
        arguments = (command[2] or "").strip()
        ask = f"Call the skill tool with name {skill.name!r} and these arguments: {arguments}"
        return (Text(ask if skill.fork else skill.prompt(arguments)), *content[1:])

    def before_tool(self, context: RunContext, call: ToolCall) -> Deny | None:
        """A skill's list holds until its run ends, in subagents too. Loading another skill cannot widen it."""
        assert isinstance(context, Run)
        for run in context.lineage():
            for name, use in run.state_of(_SOURCE).items():
                rules = self.skills[name].allowed_tools if name in self.skills else None
                if rules is None or use != {"run": run.run_id, "restricts": True}:
                    continue
                if denial := refuse_unlisted(context, call, rules, f"The skill {name}"):
                    return denial
        return None

    @tool(name="skill", access="read", source=_SOURCE)
    async def _use(self, context: ToolContext, name: str, arguments: str = "") -> ToolOutput:
        """Load a skill's instructions, and follow them."""
        skill = self._find(context, name)
        if skill.fork:
            child = child_of(
                context, name, "Do the task, then report the outcome.", skill.allowed_tools, None, without="skill"
            )
            return await delegate(context, child, skill.prompt(arguments))
        context.state[name] = {"run": context.run_id, "restricts": True}
        return output(skill.prompt(arguments))

    @tool(name="skill_file", access="read", source=_SOURCE)
    async def _read(self, name: str, path: str, offset: int = 0) -> str:
        """Read a file that comes with a skill, from a byte offset."""
        if name not in self.skills:
            raise ToolError(f"There is no skill named {name!r}.")
        real = PathPolicy(self.skills[name].folder).resolve(path)
        if not real.is_file():
            raise ToolError(f"The skill has no file {path!r}.")
        with real.open("rb") as file:
            file.seek(max(offset, 0))
            data = file.read(_PAGE) + file.readline(1000)
            more = f"\n[Go on with offset={file.tell()}.]" if file.tell() < os.fstat(file.fileno()).st_size else ""
        if b"\0" in data:
            raise ToolError(f"{path!r} is not UTF-8 text.")
        return data.decode("utf-8-sig", "replace") + more

    def _find(self, context: ToolContext, name: str) -> Skill:
        skill = self.skills.get(name)
        if skill and (not skill.user_only or context.state.get(name, {}).get("run") == context.run_id):
            return skill
        names = ", ".join(skill.name for skill in self.skills.values() if not skill.user_only)
        raise ToolError(f"There is no skill named {name!r}. Available: {names}.")


def skills(*folders: str | Path) -> Skills:
    """These skills, or those inside: each is a folder with a SKILL.md. A bad one is reported, and the rest load."""
    return Skills(folders)
