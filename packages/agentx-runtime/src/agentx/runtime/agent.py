"""What an agent is made of, and the ways to run one."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Generic, Self, TypedDict, Unpack

from typing_extensions import TypeForm, TypeVar

from agentx.components import Model, Prompt, RunContext, Tool, ToolGroup, Toolset, tool
from agentx.core import Client, ExecutionProfile, InvalidArgument

from .compaction import Compaction
from .execution.toolbox import by_name, require_price
from .history import History
from .hooks import Approver, Hook, Returns
from .inputs import new_input
from .limits import Limits
from .names import keyed_session_id
from .output import OutputType
from .permissions import Permissions
from .result import Output, Result
from .session import Session
from .stores.contract import Store
from .stores.memory import MemoryStore
from .stream import Stream
from .tasks import close_all

Deps = TypeVar("Deps", default=Any)


class RunOptions(TypedDict, Generic[Deps], total=False):
    """`deps` reaches tools and is never stored; `metadata` is stored; `owner` scopes the session in the store."""

    deps: Deps
    owner: str | None
    metadata: Mapping[str, Any] | None
    history: History | None


@dataclass(frozen=True, eq=False)
class Agent(Generic[Deps, Output]):
    """Immutable, cheap, and safe to share among any number of concurrent runs."""

    model: Model
    _: KW_ONLY
    instructions: str | Callable[[RunContext[Deps]], Returns[str]] = ""
    """A function is called once each time a run starts or resumes."""
    tools: Sequence["Callable[..., Any] | Tool | Toolset | Agent[Any, Any]"] = ()
    output: TypeForm[Output] | None = None
    store: Store = field(default_factory=lambda: MemoryStore(keep_unnamed=False))
    limits: Limits = field(default_factory=Limits)
    permissions: Permissions | None = None
    """None is the default mode; in a subagent, it is whatever its parent allows."""
    approver: Approver | None = None
    """Decides approvals and answers questions in this process. Without one, the run blocks."""
    hooks: Sequence[Hook] = ()
    live: Callable[[RunContext[Deps]], Returns[Prompt | None]] | None = None
    """Called before every step for volatile content, such as the time, which goes last in the request."""
    compaction: Compaction | None = field(default_factory=Compaction)
    handoffs: Sequence["Agent[Any, Any]"] = ()
    """Named agents that may be given the conversation."""
    name: str = "agent"
    description: str = ""
    """Tells another agent when to use this one."""

    def __post_init__(self) -> None:
        if not hasattr(self.model, "respond"):
            raise InvalidArgument('An agent needs a Model. Make one with agentx.providers.model("provider:name").')
        for name in ("tools", "hooks", "handoffs"):
            if not isinstance(getattr(self, name), list | tuple):
                raise InvalidArgument(f"{name}= takes a list.")
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not all(isinstance(hook, Hook) for hook in self.hooks):
            raise InvalidArgument("hooks= takes instances of Hook subclasses.")
        by_name(tool for group in self.toolsets if isinstance(group, ToolGroup) for tool in group.members)
        if self.limits.cost is not None:
            require_price(self)
        self.output_type, self.handoffs and self.team  # noqa: B018  (so that a mistake shows here)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. It shares the store, so it can continue this agent's sessions."""
        return replace(self, **changes)

    def session(self, session_id: str | None = None, **options: Unpack[RunOptions[Deps]]) -> Session[Output]:
        """A conversation, for `async with`: a new one, or the stored one of that id."""
        return Session(self, session_id, **options)

    async def run(
        self,
        prompt: Prompt,
        *,
        session_id: str | None = None,
        key: str | None = None,
        **options: Unpack[RunOptions[Deps]],
    ) -> Result[Output]:
        """Run until the agent answers or is blocked. With `key`, a repeat returns that result or resumes that run."""
        async with self.stream(prompt, session_id=session_id, key=key, **options) as response:
            pass
        return await response.result()

    def run_sync(
        self,
        prompt: Prompt,
        *,
        session_id: str | None = None,
        key: str | None = None,
        **options: Unpack[RunOptions[Deps]],
    ) -> Result[Output]:
        """`run` for sync code. It works from any thread, and inside a running event loop."""
        from .blocking import block_on

        return block_on(self.run(prompt, session_id=session_id, key=key, **options))

    def stream(
        self,
        prompt: Prompt,
        *,
        session_id: str | None = None,
        key: str | None = None,
        **options: Unpack[RunOptions[Deps]],
    ) -> Stream[Output]:
        """`run` as events: use `async for`, or `async with` to get the `Response`."""
        item = new_input(prompt, "next", key)
        if session_id is None and key is not None:
            session_id = keyed_session_id(options.get("owner"), key)
        return Stream(self.session(session_id, **options), item)

    async def resume(
        self,
        session_id: str,
        *,
        deps: Deps | None = None,
        owner: str | None = None,
        limits: Limits | None = None,
        takeover: bool = False,
    ) -> Result[Output]:
        """Continue a session's last run after a block, a crash, a failure or a cancellation."""
        async with Session(self, session_id, deps=deps, owner=owner) as session:
            response = await session.resume(limits=limits, takeover=takeover)
        return await response.result()

    def client(
        self, profile: ExecutionProfile | None = None, *, deps: Deps | None = None, owner: str | None = None
    ) -> Client:
        """This agent behind the core contract."""
        from .adapter import AgentAdapter

        return Client(AgentAdapter(self, deps, owner), profile)

    async def release(self, session_id: str) -> None:
        """Free what toolsets hold for a session, such as a browser context. Its journal stays."""
        for member in self._members():
            for toolset in member.toolsets:
                await toolset.release(session_id)

    async def aclose(self) -> None:
        """Close the connections and processes of models and toolsets. They reopen if the agent is used again."""
        owned = ((each.model, each.compaction and each.compaction.model, *each.toolsets) for each in self._members())
        await close_all(part for parts in owned for part in parts if part)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @cached_property
    def toolsets(self) -> tuple[Toolset, ...]:
        return to_toolsets(self.tools)

    @cached_property
    def all_hooks(self) -> tuple[Hook, ...]:
        """`hooks`, and then those that toolsets bring in a `hooks` attribute."""
        return (*self.hooks, *(hook for toolset in self.toolsets for hook in getattr(toolset, "hooks", ())))

    @cached_property
    def output_type(self) -> OutputType | None:
        return None if self.output in (None, str) else OutputType(self.output)

    @cached_property
    def team(self) -> dict[str, "Agent[Any, Any]"]:
        """The agents that handoffs can reach, by name."""
        team: dict[str, Agent[Any, Any]] = {}
        for member in (each for target in self.handoffs for each in target._members()):
            if member.name == self.name or team.setdefault(member.name, member) is not member:
                raise InvalidArgument(f"Two agents are named {member.name!r}. Give each handoff its own name=.")
        return team

    @cached_property
    def _closing(self) -> dict[str, asyncio.Event]:
        """The sessions of streams that were left early, until they have closed."""
        return {}

    def _members(self) -> tuple["Agent[Any, Any]", ...]:
        return (self, *self.team.values()) if self.handoffs else (self,)


def to_toolsets(tools: Sequence[Any]) -> tuple[Toolset, ...]:
    """Functions, tools, toolsets and agents as toolsets, in the order given."""
    found: list[Toolset] = []
    items: list[Any] = list(map(_as_tool, tools))
    for single, group in groupby(items, lambda item: not hasattr(item, "tools")):
        members = list(group)
        found += [ToolGroup(members)] if single else members
    return tuple(found)


def _as_tool(item: Any) -> Tool | Toolset:
    if isinstance(item, Agent):
        from .composition.subagents import subagent

        return subagent(item)
    if hasattr(item, "tools") or hasattr(item, "spec"):
        found: Tool | Toolset = item
        return found
    if callable(item):
        return tool(item)
    raise InvalidArgument(f"tools= takes functions, tools, toolsets and agents, not {type(item).__name__}.")
