"""Running an agent whenever its sources change."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import Any, Self, Unpack

from agentx.components import Content, File, Image, Message, RunContext, Text, ToolResult, dump_json, to_content
from agentx.core import InvalidArgument

from ..agent import Agent, RunOptions
from ..history import importable
from ..hooks import resolved
from ..inputs import new_input
from ..internals import (
    current_state,
    in_listener,
    journal_of,
    send_alone,
)
from ..journal.entries import Input
from ..response import Response
from ..result import Result
from .contract import Source
from .merge import Merged, paired
from .toolset import SourceTools

_SEEN = "agentx.sources"
_CHANGED = (Text("The sources have changed."),)


class Driver:
    """Use it with `async with`. All its runs are turns of one session, so they never overlap.

    The callbacks may be sync or async. `on_error` gets a source's name (None if a run failed) and the error.
    """

    def __init__(
        self,
        agent: Agent[Any, Any],
        sources: Sequence[Source],
        *,
        session_id: str | None = None,
        debounce: float = 0.3,
        max_wait: float = 2,
        tool_timeout: float = 30,
        on_reply: Callable[[Message], object] | None = None,
        on_tool_result: Callable[[ToolResult], object] | None = None,
        on_result: Callable[[Result[Any]], object] | None = None,
        on_error: Callable[[str | None, Exception], object] | None = None,
        **options: Unpack[RunOptions[Any]],
    ) -> None:
        if len({source.name for source in sources}) != len(sources):
            raise InvalidArgument("Two sources have the same name. Give each its own.")
        self._agent, self._sources, self._debounce, self._max_wait = agent, tuple(sources), debounce, max_wait
        self._on_reply, self._on_tool_result, self._on_result, self._on_error = (
            on_reply,
            on_tool_result,
            on_result,
            on_error,
        )
        self._tools = SourceTools(self._sources, tool_timeout, self._report)
        self._merged = Merged("", {}, ())
        reactive = agent.replace(tools=[*agent.tools, self._tools], instructions=self._instructions, live=self._live)
        self.session = reactive.session(session_id, **options)
        """For approving, answering and inspecting."""
        self._stack = AsyncExitStack()
        self._turn = asyncio.Lock()
        self._updated, self._active = asyncio.Event(), asyncio.Event()
        self._active.set()

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()

        def changed() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._updated.set)

        await self._stack.enter_async_context(self.session)
        watching = asyncio.create_task(self._watch())
        self._stack.push_async_callback(asyncio.wait, [watching])
        self._stack.callback(watching.cancel)
        for source in self._sources:
            try:
                self._stack.callback(source.subscribe(changed))
            except Exception as error:
                await self._report(source.name, error)
        return self

    async def __aexit__(self, *exception: Any) -> None:
        self._refuse_in_callback("aclose")
        self.pause()
        try:
            if exception[0] is None:
                async with self._turn:
                    pass
        finally:
            await self._stack.__aexit__(*exception)

    async def aclose(self) -> None:
        """Let the run under way finish, then unsubscribe and close the session."""
        await self.__aexit__(None, None, None)

    def pause(self) -> None:
        """Start no runs for updates until `resume()`. A run under way finishes."""
        self._active.clear()

    def resume(self) -> None:
        """React to updates again, including any that came while paused."""
        self._active.set()

    async def trigger(self) -> Result[Any] | None:
        """Run now, after any run under way. Returns None if there is nothing new to act on, and raises on failure."""
        self._refuse_in_callback("trigger")
        async with self._turn:
            self._merged = await self._tools.read()
            state = await current_state(self.session)
            status, decided = self.session.status, any(call.decided for call in state.unfinished())
            if decided or any(item.kind != "unknown_outcome" for item in state.pending.values()):
                # News waits, since it would void what a person has been asked.
                result = await self._finish(await self.session.resume()) if decided else None
                if result and result.status == "completed":
                    self._updated.set()
                return result
            if news := self._news():
                return await self._finish(await send_alone(self.session, news))
            if status in ("failed", "running") or state.queue:
                return await self._finish(await self.session.resume())
            return None

    def _refuse_in_callback(self, method: str) -> None:
        if in_listener(self.session):
            raise InvalidArgument(f"The run waits for its callbacks, so use asyncio.create_task(driver.{method}()).")

    def _news(self) -> Input | None:
        """What the agent has not seen, as input. It is marked as seen in the same commit."""
        journal, merged = journal_of(self.session), self._merged
        state, seen = journal.state, journal.values(_SEEN)
        fresh = {key: message for key, message in merged.events.items() if key not in seen}
        own = {id(message) for message in state.messages} if fresh else set()  # replies that a source has kept
        messages = paired((message for message in fresh.values() if id(message) not in own), state.call_ids)
        live_changed = seen.get("live") != _digest(merged.live)
        static_changed = seen.get("static", "") != merged.static
        if not (messages or live_changed or static_changed):
            return None
        seen.update(dict.fromkeys(fresh, True))
        if static_changed:
            seen["static"] = merged.static
        content: list[Content] = []
        while messages and messages[-1].role == "user":
            content[:0] = [part for part in messages.pop().parts if isinstance(part, Text | Image | File)]
        return replace(new_input(content or _CHANGED), history=importable(messages, state.call_ids))

    async def _finish(self, response: Response[Any]) -> Result[Any]:
        if on_reply := self._on_reply:
            response.on("replied", lambda entry: on_reply(entry.message))
        if on_tool_result := self._on_tool_result:
            response.on("tool_finished", lambda entry: on_tool_result(entry.result))
        if on_result := self._on_result:
            response.on("finished", lambda event: on_result(event.result))
        return await response.result()

    async def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._updated.wait():
            deadline = loop.time() + self._max_wait
            while self._updated.is_set() and loop.time() < deadline:
                self._updated.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(loop.time() + self._debounce, deadline)):
                        await self._updated.wait()
            await self._active.wait()
            try:
                await self.trigger()
            except Exception as error:
                await self._report(None, error)

    async def _instructions(self, context: RunContext) -> str:
        own = self._agent.instructions
        return "\n\n".join(
            filter(None, [own if isinstance(own, str) else await resolved(own(context)), self._merged.static])
        )

    async def _live(self, context: RunContext) -> list[Content]:
        live = (await self._tools.read()).live
        if context.state_of(_SEEN).get("live") != (digest := _digest(live)):
            context.state_of(_SEEN)["live"] = digest
        own = await resolved(self._agent.live(context)) if self._agent.live else None
        return [*(to_content(own) if own else ()), *live]

    async def _report(self, source: str | None, error: Exception) -> None:
        log = logging.getLogger("agentx")
        if self._on_error is None:
            log.error("%s failed", f"Source {source}" if source else "A run", exc_info=error)
            return
        try:
            await resolved(self._on_error(source, error))
        except Exception:
            log.exception("on_error failed")


def _digest(live: Sequence[Content]) -> str | None:
    return hashlib.sha256(dump_json(live)).hexdigest() if live else None
