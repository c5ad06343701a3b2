"""Messages, events, and the contracts for models, tools and toolsets."""

from .encoding import clean, dump_json, jsonable
from .errors import (
    AuthenticationFailed,
    ContextOverflow,
    ModelError,
    ModelRefused,
    ModelUnavailable,
    QuotaExceeded,
    RateLimited,
    RequestRejected,
    ToolError,
)
from .events import Emit, ModelEvent, PartialOutput, Progress, ReasoningDelta, Reset, TextDelta
from .functions import FunctionTool, in_thread, tool
from .history import data_url, from_openai, parse_call, to_openai
from .messages import Content, File, Image, Message, Part, Prompt, Reasoning, Text, ToolCall, ToolResult, to_content
from .model import Finish, Model, ModelRequest, Reply
from .policy import SECRET_NAMES, AddressPolicy, PathPolicy, untrusted
from .resources import PerLoop
from .signatures import describe_errors
from .tools import Access, RunContext, Target, Tool, ToolContext, ToolGroup, ToolOutput, Toolset, ToolSpec, output
from .usage import NO_USAGE, Usage

__all__ = [
    "NO_USAGE",
    "SECRET_NAMES",
    "Access",
    "AddressPolicy",
    "AuthenticationFailed",
    "Content",
    "ContextOverflow",
    "Emit",
    "File",
    "Finish",
    "FunctionTool",
    "Image",
    "Message",
    "Model",
    "ModelError",
    "ModelEvent",
    "ModelRefused",
    "ModelRequest",
    "ModelUnavailable",
    "Part",
    "PartialOutput",
    "PathPolicy",
    "PerLoop",
    "Progress",
    "Prompt",
    "QuotaExceeded",
    "RateLimited",
    "Reasoning",
    "ReasoningDelta",
    "Reply",
    "RequestRejected",
    "Reset",
    "RunContext",
    "Target",
    "Text",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolGroup",
    "ToolOutput",
    "ToolResult",
    "ToolSpec",
    "Toolset",
    "Usage",
    "clean",
    "data_url",
    "describe_errors",
    "dump_json",
    "from_openai",
    "in_thread",
    "jsonable",
    "output",
    "parse_call",
    "to_content",
    "to_openai",
    "tool",
    "untrusted",
]
