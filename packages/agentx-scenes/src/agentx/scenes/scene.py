"""A manifest with its handlers, ports and checks: runnable alone, as a toolset, or as a workflow's node."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from agentx.components import ToolGroup, describe_errors, in_thread
from agentx.core import AgentXError, InvalidArgument

from .manifest import Manifest
from .outcome import Evidence, Outcome, digest
from .tooling import CaseTool

if TYPE_CHECKING:
    from agentx.runtime.workflow import Call

Progress = Callable[[str, float | None], None]
Handler = Callable[[Any, "CaseContext"], Any]
Check = Callable[[Any], str | None]
"""Takes a case's output, and returns what is wrong with it, or None."""


@dataclass
class CaseContext:
    """A handler reaches the outside only through `ports`, so that equal answers give an equal digest."""

    ports: Mapping[str, Any]
    progress: Progress
    evidence: list[Evidence] = field(default_factory=list)


class Scene(ToolGroup):
    """A handler takes its case's input and a `CaseContext`. It may be sync or async."""

    def __init__(
        self,
        manifest: Manifest,
        *,
        handlers: Mapping[str, Handler],
        ports: Mapping[str, Any] | None = None,
        checks: Mapping[str, Check] | None = None,
    ) -> None:
        self.manifest, self._handlers, self._checks = manifest, dict(handlers), dict(checks or {})
        self._ports: dict[str, Any] = dict.fromkeys(manifest.ports) | dict(ports or {})
        declared_checks = {name for case in manifest.cases.values() for name in case.checks}
        supplied = {name for name, value in self._ports.items() if value is not None}
        required = {name for name, port in manifest.ports.items() if not port.optional}
        problems = [
            f"the {kind} {name!r} is {fault}"
            for kind, needed, given, declared, named in (
                ("handler", manifest.cases.keys(), self._handlers.keys(), manifest.cases.keys(), self._handlers.keys()),
                ("port", required, supplied, manifest.ports.keys(), self._ports.keys()),
                ("check", declared_checks, self._checks.keys(), declared_checks, self._checks.keys()),
            )
            for names, fault in ((needed - given, "missing"), (named - declared, "not declared"))
            for name in sorted(names)
        ]
        if problems:
            raise InvalidArgument(f"The scene {manifest.name!r} cannot be built: {'; '.join(problems)}.")
        self.cases = tuple(name for name, case in manifest.cases.items() if set(case.needs) <= supplied)
        """The cases that the supplied ports allow."""
        super().__init__([CaseTool(self, name, self._ports) for name in self.cases])

    async def run(
        self, case: str, input: BaseModel | Mapping[str, Any], *, progress: Progress | None = None, **ports: Any
    ) -> Outcome[Any]:
        """Run one case and its checks. Keyword arguments replace ports for this run."""
        given, manifest = self.validate(case, input), self.manifest
        if unknown := ports.keys() - manifest.ports.keys():
            raise InvalidArgument(f"The scene {manifest.name!r} has no port {min(unknown)!r}.")
        context = CaseContext(self._ports | ports, progress or (lambda text, fraction: None))
        handler, declared = self._handlers[case], manifest.cases[case]
        value = (
            handler(given, context)
            if inspect.iscoroutinefunction(handler)
            else await in_thread(handler, given, context)
        )
        try:
            made = declared.output.model_validate(await value if inspect.isawaitable(value) else value)
        except ValidationError as error:
            raise AgentXError(f"The handler of {case!r} gave invalid output: {describe_errors(error)}.") from error
        failures = {name: reason for name in declared.checks if (reason := self._checks[name](made))}
        about = {"scene": manifest.name, "version": manifest.version, "case": case}
        signed = digest(about, given, made, context.evidence, failures)
        return Outcome(**about, output=made, evidence=tuple(context.evidence), failures=failures, digest=signed)

    def run_sync(self, case: str, input: BaseModel | Mapping[str, Any], **options: Any) -> Outcome[Any]:
        """`run` for sync code, also inside a running event loop."""
        from agentx.runtime.blocking import block_on

        return block_on(self.run(case, input, **options))

    def node(self, case: str, arguments: Mapping[str, Any], **options: Any) -> "Call":
        """A case as a workflow's node. Its output is the outcome as JSON, and a failed check fails the node."""
        from agentx.runtime.workflow import Call

        return Call(self.members[self.cases.index(self._available(case))], arguments, **options)

    def validate(self, case: str, input: BaseModel | Mapping[str, Any]) -> BaseModel:
        kind = self.manifest.cases[self._available(case)].input
        try:
            return kind.model_validate(input, extra="forbid" if kind.model_config.get("extra") is None else None)
        except ValidationError as error:
            raise InvalidArgument(f"Invalid input for {self.manifest.name} {case}: {describe_errors(error)}.") from None

    async def aclose(self) -> None:
        """Close the ports that are models or toolsets. They reopen if they are used again."""
        for port in self._ports.values():
            if hasattr(port, "respond") or hasattr(port, "tools"):
                await port.aclose()

    def _available(self, case: str) -> str:
        if case not in self.manifest.cases:
            raise InvalidArgument(
                f"{self.manifest.name} has no case {case!r}. It has: {', '.join(self.manifest.cases)}."
            )
        if case not in self.cases:
            raise InvalidArgument(
                f"The case {case!r} needs: {', '.join(self.manifest.cases[case].needs)}. Supply that."
            )
        return case
