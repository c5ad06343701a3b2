"""Call tools without a runtime."""

from collections import defaultdict
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from ..errors import ToolError
from ..messages import Message
from ..model import Model, ModelRequest, Reply
from ..tools import ToolOutput, Toolset


@dataclass(kw_only=True)
class FakeContext:
    """A `ToolContext` that keeps its state in memory, records `reports` of progress, and gives set `answers`."""

    session_id: str = "session"
    run_id: str = "run"
    call_id: str = "call"
    deps: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    owner: str | None = None
    model: Model | None = None
    answers: list[str] = field(default_factory=list)
    reports: list[str] = field(default_factory=list)
    source: str = ""
    states: defaultdict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def idempotency_key(self) -> str:
        return f"{self.session_id}:{self.call_id}"

    @property
    def state(self) -> MutableMapping[str, Any]:
        return self.states[self.source]

    def state_of(self, source: str) -> MutableMapping[str, Any]:
        return self.states[source]

    def progress(self, text: str, fraction: float | None = None) -> None:
        self.reports.append(text)

    async def ask(self, question: str) -> str:
        assert self.answers, f"The tool asked {question!r}. Give FakeContext an answer."
        return self.answers.pop(0)

    async def generate(self, request: ModelRequest | str, model: Model | None = None) -> Reply:
        model = model or self.model
        assert model, "The tool called a model. Give FakeContext one."
        request = ModelRequest(messages=[Message.user(request)]) if isinstance(request, str) else request
        return await model.respond(request, lambda event: None)

    async def call(self, toolset: Toolset, name: str, /, **arguments: Any) -> ToolOutput:
        """Run one of a toolset's tools in this session. A `ToolError` is raised, not turned into a result."""
        for tool in await toolset.tools(self):
            if tool.spec.name == name:
                return await tool.call(arguments, replace(self, call_id=uuid4().hex, source=tool.spec.source or name))
        raise ToolError(f"There is no tool named {name!r}.")
