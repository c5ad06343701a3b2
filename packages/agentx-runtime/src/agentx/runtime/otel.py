"""OpenTelemetry spans under the GenAI conventions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from agentx.components import (
    Message,
    ModelRequest,
    Part,
    Reply,
    RunContext,
    Text,
    ToolCall,
    ToolOutput,
    ToolResult,
    dump_json,
)
from agentx.core import InvalidArgument

from .execution.run import Run
from .hooks import Hook

try:
    from opentelemetry import trace
except ImportError as error:
    raise InvalidArgument("Tracing needs OpenTelemetry. Install agentx-runtime with the otel extra.") from error

__all__ = ["Tracing"]
_PROVIDERS = {
    "openai-chat": "openai",
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "xai": "x_ai",
    "mistral": "mistral_ai",
}


class Tracing(Hook):
    """A span for each run, model call and tool call. Prompts, arguments and results are left out unless `content`."""

    def __init__(self, tracer_provider: trace.TracerProvider | None = None, *, content: bool = False) -> None:
        self._tracer, self._content = trace.get_tracer("agentx", tracer_provider=tracer_provider), content

    @contextmanager
    def around(self, context: RunContext, subject: ModelRequest | ToolCall | None) -> Iterator[None]:
        assert isinstance(context, Run)
        provider, _, model = context.agent.model.name.partition(":")
        attributes = {"conversation.id": context.session_id}
        if isinstance(subject, ToolCall):
            operation, target = "execute_tool", subject.name
            attributes |= {"tool.name": subject.name, "tool.call.id": subject.id}
            attributes |= {"tool.call.arguments": _json(subject.arguments)} if self._content else {}
        else:
            operation, target = ("chat", model or provider) if subject else ("invoke_agent", context.agent.name)
            attributes |= {"provider.name": _PROVIDERS.get(provider, provider), "request.model": model or provider}
            attributes |= {"agent.name": context.agent.name}
            if subject and self._content:
                attributes["system_instructions"] = _json([_part(Text(subject.instructions))])
                attributes["input.messages"] = _json(_messages(subject.messages))
        with self._tracer.start_as_current_span(
            f"{operation} {target}",
            kind=trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL,
            attributes={f"gen_ai.{key}": value for key, value in (attributes | {"operation.name": operation}).items()},
            record_exception=False,  # an exception's text may hold secrets
            set_status_on_exception=False,
        ) as span:
            try:
                yield
            except Exception as error:
                _fail(span, error)
                raise
            if subject is None:
                usage = context.record.usage
                span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
                span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)

    def after_model(self, context: RunContext, reply: Reply) -> None:
        span, usage = trace.get_current_span(), reply.usage
        finish = "tool_call" if reply.message.calls and reply.finish == "stop" else reply.finish
        span.set_attributes(
            {
                "gen_ai.response.finish_reasons": [finish],
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
            }
        )
        if self._content:
            span.set_attribute(
                "gen_ai.output.messages", _json([_messages([reply.message])[0] | {"finish_reason": finish}])
            )

    def after_tool(self, context: RunContext, call: ToolCall, output: ToolOutput) -> None:
        if self._content:
            trace.get_current_span().set_attribute("gen_ai.tool.call.result", output.text)

    def tool_failure(self, context: RunContext, call: ToolCall, error: Exception) -> None:
        _fail(trace.get_current_span(), error)


def _fail(span: trace.Span, error: Exception) -> None:
    span.set_attribute("error.type", type(error).__name__)
    span.set_status(trace.StatusCode.ERROR)


def _json(value: Any) -> str:
    return dump_json(value).decode()


def _messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [{"role": message.role, "parts": [_part(part) for part in message.parts]} for message in messages]


def _part(part: Part) -> dict[str, Any]:
    if isinstance(part, ToolCall):
        return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": part.arguments}
    if isinstance(part, ToolResult):
        return {"type": "tool_call_response", "id": part.call_id, "response": part.text}
    if part.type == "text" or part.type == "reasoning":
        return {"type": part.type, "content": part.text}
    return {"type": part.type, "mime_type": part.media_type}
