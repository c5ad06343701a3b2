"""The contracts between the loop and what a model can call."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from typing_extensions import TypeVar

from .encoding import dump_json
from .errors import ToolError
from .messages import Content, File, Image, Prompt, Text, to_content

if TYPE_CHECKING:
    from .model import Model, ModelRequest, Reply

Access = Literal["read", "write", "execute"]
Deps_co = TypeVar("Deps_co", covariant=True, default=Any)


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolOutput:
    """What a tool gives back: `content` for the model, and JSON-compatible `data` for the host."""

    content: tuple[Content, ...]
    data: Any = None
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if isinstance(part, Text))


def output(value: Any, *, data: Any = None, is_error: bool = False) -> ToolOutput:
    """Make a tool's output. Text, images and files stay as they are; anything else is shown as JSON."""
    if isinstance(value, ToolOutput):
        return value
    items = value if isinstance(value, list | tuple) else (value,)
    if isinstance(value, str):
        prompt: Prompt = value
    elif any(isinstance(item, Text | Image | File) for item in items):
        prompt = [item if isinstance(item, str | Text | Image | File) else _shown(item) for item in items]
    else:
        prompt = "Done." if value is None else _shown(value)
    return ToolOutput(content=to_content(prompt), data=data, is_error=is_error)


def _shown(value: Any) -> str:
    try:
        return dump_json(value).decode()
    except (TypeError, ValueError) as error:  # the tool has acted, so a plain failure would invite a repeat
        raise ToolError(f"The call ran, but its result ({type(value).__name__}) cannot be written as JSON.") from error


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolSpec:
    """How a tool appears to the model (the first three fields) and how the loop must treat it."""

    name: str
    description: str
    parameters: dict[str, Any]
    access: Access | None = None
    idempotent: bool = False
    """Safe to run again after being cut off. Reading always is."""
    approval: bool = False
    """Ask a person before every call, in every mode."""
    timeout: float | None = None
    direct: bool | Callable[[ToolOutput], bool] = False
    """End the run with this tool's answer: always, or when the check passes."""
    background: bool = False
    """Let the model go on while the call runs. Its result arrives as a later message."""
    source: str | None = None
    """The toolset that it belongs to. Tools with one source share their journaled state."""
    listed: bool = True
    """False leaves it out of the model's list of tools. A call to it is still handled as any other."""

    @property
    def repeatable(self) -> bool:
        return self.idempotent or self.access == "read"


@dataclass(frozen=True, slots=True)
class Target:
    """One thing that a call touches, in the form that permission rules match."""

    text: str
    path: bool = False
    """A `/`-separated path, so in a rule `*` stays within one folder and `**` crosses them."""
    certain: bool = True
    """False if the real target is only known when the call runs. No pattern allows such a target."""
    aliases: tuple[str, ...] = ()
    """Other spellings that deny and ask rules also match, such as `rm x` for `/bin/rm x`."""


class RunContext(Protocol[Deps_co]):
    """The run that instructions, toolsets and hooks are serving."""

    @property
    def session_id(self) -> str: ...

    @property
    def run_id(self) -> str: ...

    @property
    def deps(self) -> Deps_co:
        """The host's objects. Never stored."""

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The host's stored data about the session."""

    @property
    def owner(self) -> str | None: ...

    def state_of(self, source: str) -> MutableMapping[str, Any]:
        """The session's journaled JSON values for one tool source. Assign to a key to change it."""


class ToolContext(RunContext[Deps_co], Protocol[Deps_co]):
    """Annotate a tool's parameter with this to receive it. The model never sees that parameter."""

    @property
    def call_id(self) -> str: ...

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt at this call, and for no other call."""

    @property
    def state(self) -> MutableMapping[str, Any]:
        """This tool's journaled values, saved no later than its result."""

    def progress(self, text: str, fraction: float | None = None) -> None:
        """Tell readers how the call is going. Safe from any thread."""

    async def ask(self, question: str) -> str:
        """Get a person's answer. If it comes later the tool starts again from the top, so ask before acting."""

    async def generate(self, request: "ModelRequest | str", model: "Model | None" = None) -> "Reply":
        """Call a model, the agent's by default. It counts toward limits, and a rerun gets the recorded reply."""


class Tool(Protocol):
    """Something that a model can call. `@tool` makes one from a function."""

    @property
    def spec(self) -> ToolSpec: ...

    def touches(self, arguments: Mapping[str, Any]) -> Sequence[Target]:
        """Say what a call would touch, without acting. Raise `ToolError` if the arguments are invalid."""
        return ()

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        """Validate the arguments and run."""


class Toolset(Protocol):
    """Tools that share resources or change over time. Subclass it to get the defaults."""

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        """Asked before every step. Return the same tools in the same order for as long as nothing has changed."""

    async def instructions(self, context: RunContext) -> str:
        """Text to add to the agent's instructions. Asked once a run."""
        return ""

    async def release(self, session_id: str) -> None:
        """Free what one session held. A named one may come back, so only `agent.release` does that for it."""
        return

    async def aclose(self) -> None:
        """Close everything. The next use opens it again."""
        return


class ToolGroup(Toolset):
    """A fixed list of tools as a toolset."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.members = tuple(tools)

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        return self.members
