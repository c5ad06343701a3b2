"""OpenTelemetry spans for a run. Needs the runtime's otel extra, and opentelemetry-sdk."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from agentx.components.testing import ScriptedModel, call
from agentx.runtime import Agent
from agentx.runtime.otel import Tracing


def stock(item: str) -> int:
    """Count an item."""
    return 3


provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=lambda span: f"{span.name}\n")))
model = ScriptedModel([call("stock", item="tea"), "We have 3."])
Agent(model, tools=[stock], hooks=[Tracing(provider)]).run_sync("Is there tea?")
