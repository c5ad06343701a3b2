"""A scene's case as an agent's tool."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agentx.components import (
    Emit,
    Model,
    ModelRequest,
    Reply,
    Target,
    Tool,
    ToolContext,
    ToolError,
    ToolOutput,
    ToolSpec,
    dump_json,
    output,
    untrusted,
)
from agentx.core import InvalidArgument

if TYPE_CHECKING:
    from .scene import Scene

_MAX_SHOWN = 40_000


class _Counted(Model):
    """A scene's model, called through the run that uses the scene, so that its calls are limited and recorded."""

    def __init__(self, model: Model, context: ToolContext) -> None:
        self._model, self._context = model, context

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def context_window(self) -> int | None:
        return self._model.context_window

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        return await self._context.generate(request, self._model)


class CaseTool(Tool):
    def __init__(self, scene: "Scene", name: str, ports: Mapping[str, Any]) -> None:
        self._scene, self._name, self._ports = scene, name, ports
        case, source = scene.manifest.cases[name], scene.manifest.name
        self._spec = ToolSpec(
            name=f"{source}_{name}",
            description=case.description,
            parameters=case.input.model_json_schema(),
            access=case.access,
            idempotent=case.idempotent,
            source=source,
        )

    @property
    def spec(self) -> ToolSpec:
        return self._spec

    def touches(self, arguments: Mapping[str, Any]) -> Sequence[Target]:
        try:
            self._scene.validate(self._name, arguments)
        except InvalidArgument as error:
            raise ToolError(str(error)) from None
        return ()

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        models = {name: _Counted(port, context) for name, port in self._ports.items() if hasattr(port, "respond")}
        try:
            outcome = await self._scene.run(self._name, arguments, progress=context.progress, **models)
        except InvalidArgument as error:
            raise ToolError(str(error)) from None
        text = dump_json(outcome.output).decode()
        notes = [f"Check {name} failed: {reason}" for name, reason in outcome.failures.items()]
        cut = f"\nCut at {_MAX_SHOWN} of {len(text)} characters. Ask for less at a time." * (len(text) > _MAX_SHOWN)
        shown = untrusted("\n".join([*notes, text[:_MAX_SHOWN]]), self._spec.name) + cut
        return output(shown, data=outcome, is_error=not outcome.ok)
