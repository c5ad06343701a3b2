"""Reading the sources, so that one that fails or hangs does not stop the others."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from agentx.components import RunContext, Tool, ToolCall, ToolContext, ToolOutput, Toolset, ToolSpec, output
from agentx.core import InvalidArgument

from .contract import Source, SourceMessage
from .merge import Merged, merge

T = TypeVar("T")


@dataclass(frozen=True)
class _Routed(Tool):
    declared: ToolSpec
    source: Source = field(compare=False)

    @property
    def spec(self) -> ToolSpec:
        return self.declared

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        return output(await self.source.execute(ToolCall(context.call_id, self.spec.name, dict(arguments))))


class SourceTools(Toolset):
    def __init__(
        self, sources: Sequence[Source], timeout: float, report: Callable[[str, Exception], Awaitable[None]]
    ) -> None:
        self._sources, self._timeout, self._report = sources, timeout, report
        self._static: dict[str, list[SourceMessage]] = {source.name: [] for source in sources}
        self._clashes: set[tuple[str, str]] = set()

    async def read(self) -> Merged:
        """A source that fails keeps its static text, and its live state says that it is unavailable."""
        listed: dict[str, Sequence[SourceMessage]] = {}
        answers = await asyncio.gather(*(self._ask(source, _checked_messages) for source in self._sources))
        for source, messages in zip(self._sources, answers, strict=True):
            if messages is None:
                messages = [*self._static[source.name], SourceMessage("Unavailable.", kind="live")]
            self._static[source.name] = [message for message in messages if message.kind == "static"]
            listed[source.name] = messages
        return merge(listed)

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        routed: dict[str, _Routed] = {}
        answers = await asyncio.gather(*(self._ask(source, _checked_tools) for source in self._sources))
        for source, specs in zip(self._sources, answers, strict=True):
            for spec in specs or ():
                if spec.name not in routed:
                    timeout = min(spec.timeout or self._timeout, self._timeout)
                    routed[spec.name] = _Routed(replace(spec, timeout=timeout, source=source.name), source)
                elif (source.name, spec.name) not in self._clashes:
                    self._clashes.add((source.name, spec.name))
                    clash = f"{routed[spec.name].source.name} has a tool named {spec.name!r} already. Rename one."
                    await self._report(source.name, InvalidArgument(clash))
        return list(routed.values())

    async def _ask(self, source: Source, question: Callable[[Source], Awaitable[T]]) -> T | None:
        try:
            async with asyncio.timeout(self._timeout):
                return await question(source)
        except Exception as error:
            await self._report(source.name, error)
            return None


async def _checked_messages(source: Source) -> list[SourceMessage]:
    messages = list(await source.messages())
    if not all(isinstance(message, SourceMessage) for message in messages):
        raise InvalidArgument(f"{source.name}.messages() must return SourceMessages.")
    return messages


async def _checked_tools(source: Source) -> list[ToolSpec]:
    specs = list(await source.tools())
    if not all(isinstance(spec, ToolSpec) for spec in specs):
        raise InvalidArgument(f"{source.name}.tools() must return ToolSpecs.")
    return specs
