"""What a run came to."""

from dataclasses import dataclass, field
from typing import Generic, cast

from typing_extensions import TypeVar

from agentx.components import Message, ToolCall, ToolResult, Usage
from agentx.core import AgentXError, Status

from .errors import RunIncomplete
from .journal.entries import Pending
from .journal.records import RunRecord
from .journal.state import State
from .output import OutputType

Output = TypeVar("Output", default=str)


@dataclass(frozen=True, kw_only=True)
class Result(Generic[Output]):
    """A run's outcome. Figures cover all its resumes and subagents."""

    status: Status
    text: str
    """The final answer, or else the last thing that the model said in this run."""
    session_id: str
    run_id: str
    usage: Usage
    steps: int
    duration: float
    """Seconds of work, without waiting."""
    compacted: bool
    blockers: tuple[str, ...] = ()
    pending: tuple[Pending, ...] = ()
    next_action: str = ""
    messages: list[Message] = field(repr=False)
    """The whole conversation up to this run's end."""
    new_messages: list[Message] = field(repr=False)
    _output_type: OutputType | None = field(default=None, repr=False, compare=False)
    _anchor: object = field(default=None, repr=False, compare=False)

    @property
    def output(self) -> Output:
        """The final answer. Raises unless the run completed."""
        self.raise_unless_completed()
        return cast(Output, self._output_type.parse(self.text) if self._output_type else self.text)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for message in self.new_messages for call in message.calls]

    @property
    def tool_results(self) -> list[ToolResult]:
        return [result for message in self.new_messages for result in message.results]

    def raise_unless_completed(self) -> None:
        if self.status != "completed":
            why = f" ({', '.join(self.blockers)})" if self.blockers else ""
            message = f"The run is {self.status}{why}, so it has no answer. {self.next_action}".strip()
            error: AgentXError = RunIncomplete(message, code="canceled" if self.status == "canceled" else None)
            error.result = self
            raise error


def result_of(
    state: State, run: RunRecord, session_id: str, output_type: OutputType | None = None, anchor: object = None
) -> Result[Output]:
    """The result of a run as the journal has it. One that never stopped counts as failed."""
    messages, stop = state.messages[: run.end], run.stop
    new = messages[run.start :]
    said = (message.text for message in reversed(new) if message.role == "assistant" and message.text)
    return Result(
        status=stop.status if stop else "failed",
        text=stop.text if stop and stop.status == "completed" else next(said, ""),
        session_id=session_id,
        run_id=run.id,
        usage=run.usage,
        steps=run.steps,
        duration=run.elapsed,
        compacted=run.compacted,
        blockers=stop.blockers if stop else (),
        pending=tuple(state.pending.values()) if run is state.run else (),
        next_action=stop.next_action if stop else "Resume the session.",
        messages=messages,
        new_messages=new,
        _output_type=output_type,
        _anchor=anchor,
    )
