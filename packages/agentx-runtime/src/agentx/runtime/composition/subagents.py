"""Any agent as a tool. A child runs through the same loop, in a session of its own under its parent's."""

from typing import Any, Literal

from agentx.components import Prompt, Tool, ToolContext, ToolError, ToolGroup, ToolOutput, Toolset, output, tool
from agentx.core import AgentXError, InvalidArgument

from ..agent import Agent
from ..errors import OwnershipLost, StoreError
from ..events import Event, Nested
from ..execution.call_context import CallContext, Suspended
from ..execution.guards import over_limit
from ..hooks import Hook
from ..names import child_id
from ..result import Result
from ..session import Session


def subagent(
    agent: Agent[Any, Any],
    *,
    name: str | None = None,
    description: str | None = None,
    context: Literal["clean", "fork"] = "clean",
    background: bool = False,
) -> Toolset:
    """A tool that gives `agent` a task and returns only its conclusion. With "fork" it sees the conversation so far."""
    if context not in ("clean", "fork"):
        raise InvalidArgument(f'A subagent\'s context is "clean" or "fork", not {context!r}.')
    agent = agent.replace(name=name) if name else agent
    about = description or agent.description or f"Give a task to {agent.name}, and get its conclusion."

    # Reading, since each of the child's own calls is checked. Rerunning it resumes the child.
    @tool(name=agent.name, description=about, access="read", background=background)
    async def run(call: ToolContext, task: str) -> ToolOutput:
        return await delegate(call, agent, task, fork=context == "fork")

    return _Subagent(run, agent)


class _Subagent(ToolGroup):
    def __init__(self, member: Tool, agent: Agent[Any, Any]) -> None:
        super().__init__([member])
        self.agent = agent

    async def aclose(self) -> None:
        await self.agent.aclose()


class _Forward(Hook):
    def __init__(self, call: CallContext, name: str) -> None:
        self._call, self._name = call, name

    def event(self, context: object, event: Event) -> None:
        self._call.run.emit(Nested(self._call.call_id, self._name, event))


async def delegate(call: ToolContext, agent: Agent[Any, Any], task: Prompt, *, fork: bool = False) -> ToolOutput:
    """Run an agent as the child of a tool call, once per call. The tool must be idempotent or only read.

    The child shares the parent's limits, dependencies and store, and passes the parent's permissions as well as its
    own. Its approvals surface in the parent.
    """
    if not isinstance(call, CallContext):
        raise InvalidArgument("delegate() needs the ToolContext of a running agent.")
    run, state = call.run, call.run.journal.state
    if any(above >= each.limits.depth for above, each in enumerate(run.lineage())):
        raise ToolError("Subagents are nested as deeply as allowed. Do the task yourself.")
    call.window.soft = False  # the child knows better which of its calls may be cut
    call.window.arm()
    session_id = child_id(run.session_id, call.idempotency_key)
    # A crash can leave the child created but still empty.
    begun = fork and (info := await run.journal.store.info(session_id, owner=run.owner)) and info.head
    history = state.context.messages[:] if fork and not begun else []
    if history and history[-1].calls:
        history.pop()
    watched = agent.replace(hooks=[*agent.hooks, _Forward(call, agent.name)])
    options: Any = {"deps": run.deps, "owner": run.owner, "metadata": run.metadata, "history": history}
    try:
        async with Session(watched, session_id, parent=run, **options) as child:
            while True:
                for pending in child.pending:
                    if decision := state.decisions.get(pending.id):
                        await child.decide(decision)
                # The parent's owner is the only rightful owner of the child.
                response = await (
                    child.resume(takeover=True)
                    if child.queue or child.status != "new"
                    else child.send(task, key="task")
                )
                result = await response.result()
                if result.status != "blocked" or not result.pending:
                    break
                await call.wait_for_child(result.pending)
    except (OwnershipLost, StoreError):
        raise
    except AgentXError as error:
        raise ToolError(f"{agent.name} failed: {error}") from error
    return _conclusion(call, agent.name, result)


def _conclusion(call: CallContext, name: str, result: Result[Any]) -> ToolOutput:
    data = {"session_id": result.session_id}
    if result.status == "completed":
        return output(result.text, data=data)
    shared = over_limit(call.run, calls=True)
    if call.run.interruption() or (shared and set(shared.blockers) & set(result.blockers)):
        raise Suspended  # the parent stops for the same reason, and resuming it resumes the child
    why = ", ".join(result.blockers) or result.status
    return output(f"{name} stopped before it finished ({why}). Its last words: {result.text}", data=data, is_error=True)
