"""An agent as an `ExecutionAdapter`."""

import asyncio
from typing import Any

from agentx.core import AdapterResult, AgentXError, RunRequest

from .agent import Agent
from .inputs import new_input
from .names import new_session_id
from .session import Session
from .stream import Stream


class AgentAdapter:
    def __init__(self, agent: Agent[Any, Any], deps: Any, owner: str | None) -> None:
        self._agent, self._deps, self._owner = agent, deps, owner
        self._session: Session[Any] | None = None
        self._closing = False
        self._idle = asyncio.Event()
        self._idle.set()

    async def run(self, request: RunRequest) -> AdapterResult:
        # Always a named session, since the caller only gets its id back.
        session = self._agent.session(request.session_id or new_session_id(), deps=self._deps, owner=self._owner)
        self._idle.clear()
        try:
            async with Stream(session, new_input(request.input)) as response:
                self._session = session
                if self._closing:
                    await session.abort()
                result = await response.result()
                self._session = None
        finally:
            self._session = None
            self._idle.set()
        return AdapterResult(
            status=result.status,
            reply=result.text,
            run_id=result.run_id,
            session_id=result.session_id,
            blockers=result.blockers,
            next_action=result.next_action,
        )

    async def shutdown(self) -> None:
        """Abort the run under way, then close the agent."""
        self._closing = True
        if self._session:
            await self._session.abort()
        await self._idle.wait()
        await self._agent.aclose()

    def classify_error(self, error: Exception) -> AgentXError | None:
        return error if isinstance(error, AgentXError) else None
