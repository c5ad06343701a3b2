"""`@tool`: a function or method as a tool."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial, update_wrapper
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, get_args, overload

from agentx.core import InvalidArgument

from .hints import remember_locals
from .signatures import Signature, signature_of
from .tools import Access, Target, ToolContext, ToolOutput, ToolSpec, output

P = ParamSpec("P")
R = TypeVar("R")
MAX_THREADS = 256


class ToolOptions(TypedDict, total=False):
    """See `ToolSpec`. `touches` takes the validated arguments as a dict and names what permission rules match."""

    name: str
    description: str
    access: Access | None
    idempotent: bool
    approval: bool
    timeout: float | None
    direct: bool | Callable[[ToolOutput], bool]
    background: bool
    source: str | None
    touches: Callable[[dict[str, Any]], Sequence[Target | str]]


@cache
def _threads() -> ThreadPoolExecutor:
    # The loop's default pool is small and also resolves host names, so slow tools would stall requests.
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="agentx-tool")


async def in_thread(function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """Run blocking code without stalling the event loop. Context variables reach it."""
    context = contextvars.copy_context()

    def call() -> R:
        try:
            return context.run(function, *args, **kwargs)
        except StopIteration as error:  # a future cannot carry it, and would never finish
            raise RuntimeError("The function raised StopIteration") from error

    return await asyncio.get_running_loop().run_in_executor(_threads(), call)


class FunctionTool(Generic[P, R]):
    """A tool made by `@tool`. It can still be called as the function it wraps."""

    def __init__(self, function: Callable[P, R], **options: Unpack[ToolOptions]) -> None:
        if unknown := options.keys() - ToolOptions.__annotations__.keys():
            raise InvalidArgument(f"@tool has no option {min(unknown)!r}.")
        if options.get("access") not in (None, *get_args(Access)):
            raise InvalidArgument('A tool\'s access is "read", "write" or "execute".')
        update_wrapper(self, function, updated=())
        remember_locals(function)
        self._function: Callable[..., Any] = function
        self._options = options
        self._is_async = inspect.iscoroutinefunction(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._function(*args, **kwargs)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> "FunctionTool[..., R]":
        return self if instance is None else FunctionTool(self._function.__get__(instance, owner), **self._options)

    @cached_property
    def _signature(self) -> Signature:
        return signature_of(self._function)

    @cached_property
    def spec(self) -> ToolSpec:
        named = getattr(self._function, "func", self._function)
        fields: dict[str, Any] = {
            "name": getattr(named, "__name__", type(named).__name__),
            "description": self._signature.description,
            **self._options,
        }
        fields.pop("touches", None)
        return ToolSpec(parameters=self._signature.schema, **fields)

    def touches(self, arguments: Mapping[str, Any]) -> Sequence[Target]:
        values = self._signature.validate(arguments)
        targets = self._options["touches"](values) if "touches" in self._options else ()
        return [Target(target) if isinstance(target, str) else target for target in targets]

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolOutput:
        return output(await self.invoke(arguments, context))

    async def invoke(self, arguments: Mapping[str, Any], context: ToolContext) -> Any:
        """Like `call`, but gives the function's own return value."""
        values = self._signature.validate(arguments)
        if name := self._signature.context_parameter:
            values[name] = context
        value = self._function(**values) if self._is_async else await in_thread(self._function, **values)
        return await value if inspect.isawaitable(value) else value


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> FunctionTool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a tool from a sync or async function or method. The schema comes from its hints and docstring."""
    if isinstance(function, FunctionTool):
        return FunctionTool(function._function, **(function._options | options))
    return partial(tool, **options) if function is None else FunctionTool(function, **options)
