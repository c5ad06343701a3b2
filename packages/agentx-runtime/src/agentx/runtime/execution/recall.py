"""The tool that fetches a shortened result back from the journal."""

from functools import cache
from typing import Any

from agentx.components import Text, Tool, ToolContext, ToolError, tool

from ..journal.context import RECALL_TOOL


@cache
def recall_tool() -> Tool:
    @tool(name=RECALL_TOOL, access="read")
    async def recall(context: ToolContext, call_id: str, offset: int = 0) -> Any:
        """Get the full result of an earlier call that was shortened, from a character offset."""
        from .call_context import CallContext

        assert isinstance(context, CallContext)
        result = context.run.journal.state.results.get(call_id)
        if result is None:
            raise ToolError(f"No result has the id {call_id!r}. Use the id from the note in the shortened result.")
        # About a tenth of the window, so that the page is not itself shortened on arrival.
        start, page = max(offset, 0), min(40_000, (context.run.agent.model.context_window or 40_000) * 3 // 10)
        text = result.text[start : start + page]
        if start + page < len(result.text):
            text += f"\n[{len(result.text)} characters in all. Go on with offset={start + page}.]"
        return [Text(text), *(part for part in result.content if not isinstance(part, Text) and not start)]

    return recall
