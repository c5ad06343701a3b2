"""The seam at which a recording stands in for models, tools and people."""

from typing import TYPE_CHECKING

from agentx.components import Emit, Model, ModelRequest, Reply

if TYPE_CHECKING:
    from ..journal.entries import Pending
    from .gate import Launch
    from .run import Run


class Understudy:
    """Serves a session and its subagents. These defaults change nothing."""

    replaying = False
    """Replies and compactions come from a record, so they have been through the hooks already."""

    async def respond(self, run: "Run", model: Model, request: ModelRequest, emit: Emit) -> Reply | None:
        """Answer a request. To stop the run instead, set `run.halt` and return None."""
        return await model.respond(request, emit)

    def admit(self, run: "Run", launch: "Launch") -> "Launch | Pending | None":
        """Have the last word on a call that may run."""
        return launch

    async def safe_point(self, run: "Run") -> None:
        """Calls have gone as far as they can, and input would be taken now."""

    def withholds(self, run: "Run", call_id: str) -> bool:
        """Whether it is too early to tell the model of a background call's result."""
        return False
