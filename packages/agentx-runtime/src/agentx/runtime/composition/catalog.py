"""A filtered view of many tools, most of which can stay out of the prompt until the model searches for them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from agentx.components import RunContext, Tool, ToolContext, Toolset, tool

from ..agent import to_toolsets
from ..execution.toolbox import by_name
from ..tasks import close_all

_SOURCE = "agentx.catalog"
_FOUND = 5
_Patterns = Iterable[str] | None


class Catalog(Toolset):
    def __init__(
        self, tools: Sequence[Any], sources: _Patterns, allow: _Patterns, deny: _Patterns, defer: _Patterns
    ) -> None:
        self._toolsets = to_toolsets(tools)
        self._sources, self._allow, self._deny, self._defer = (
            None if given is None else [given] if isinstance(given, str) else list(given)
            for given in (sources, allow, deny, defer)
        )
        self.hooks = tuple(hook for toolset in self._toolsets for hook in getattr(toolset, "hooks", ()))
        self._search = self.search_tools
        self._sorted: tuple[list[Tool], list[Tool], dict[str, Tool]] = [], [], {}

    async def tools(self, context: RunContext) -> Sequence[Tool]:
        shown, deferred = await self._split(context)
        if not deferred:
            return shown
        # In the order found, so that each search only adds to the end.
        return [*shown, self._search, *(deferred[name] for name in context.state_of(_SOURCE) if name in deferred)]

    async def instructions(self, context: RunContext) -> str:
        """Those of the toolsets that still have a tool on offer."""
        texts = []
        for toolset in self._toolsets:
            if any(map(self._passes, await toolset.tools(context))):
                texts.append(await toolset.instructions(context))
        return "\n\n".join(filter(None, texts))

    async def release(self, session_id: str) -> None:
        for toolset in self._toolsets:
            await toolset.release(session_id)

    async def aclose(self) -> None:
        await close_all(self._toolsets)

    @tool(access="read", source=_SOURCE)
    async def search_tools(self, context: ToolContext, query: str) -> str:
        """There are more tools than are listed. Search them by keywords or name; those found become callable."""
        deferred = (await self._split(context))[1]
        terms = {name: _terms(f"{name} {name} {found.spec.description}") for name, found in deferred.items()}
        wanted = _terms(query)
        rarity = {term: math.log(1 + len(terms) / (1 + sum(term in own for own in terms.values()))) for term in wanted}
        scores = {name: sum(rarity[t] * min(own[t], 3) ** 0.5 for t in wanted) for name, own in terms.items()}
        best = sorted(
            (name for name in scores if scores[name]), key=lambda name: (name not in query.split(), -scores[name])
        )
        for name in best[:_FOUND]:
            if name not in context.state:
                context.state[name] = True
        lines = [f"{name}: {deferred[name].spec.description[:100]}" for name in best[:_FOUND]]
        return "\n".join(["You can now call:", *lines]) if lines else "No tool matches. Try other words."

    def _passes(self, candidate: Tool) -> bool:
        spec = candidate.spec
        return (
            (self._sources is None or _any(self._sources, spec.source or ""))
            and (self._allow is None or _any(self._allow, spec.name))
            and not _any(self._deny, spec.name)
        )

    async def _split(self, context: RunContext) -> tuple[list[Tool], dict[str, Tool]]:
        offered = [each for toolset in self._toolsets for each in await toolset.tools(context)]
        if offered != (cached := self._sorted)[0]:
            kept = by_name(filter(self._passes, offered))
            deferred = {name: each for name, each in kept.items() if _any(self._defer, name)}
            self._sorted = cached = offered, [each for name, each in kept.items() if name not in deferred], deferred
        return cached[1], cached[2]


def catalog(
    tools: Sequence[Any],
    *,
    sources: Iterable[str] | None = None,
    allow: Iterable[str] | None = None,
    deny: Iterable[str] = (),
    defer: Iterable[str] | bool = False,
) -> Toolset:
    """Filter tools by patterns for their source and name. Deferred ones (True for all) are found by `search_tools`."""
    return Catalog(tools, sources, allow, deny, ["*"] if defer is True else defer or ())


def _any(patterns: _Patterns, name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns or ())


def _terms(text: str) -> Counter[str]:
    """Words, with camelCase split and plurals folded; other scripts count by the character."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\da-zA-Z_]", text)
    return Counter(word.lower().removesuffix("s") for word in words)
