"""What AgentX knows about each service, as data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal, get_args

from agentx.core import InvalidArgument

Wire = Literal["chat", "responses", "anthropic", "gemini", "local"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Preset:
    """A service: where it is, which protocol it speaks, and how it differs from others that speak it.

    Fields named `*_models` are regular expressions, searched for in the model's name.
    """

    name: str
    protocol: Wire = "chat"
    base_url: str | None = None
    url_variable: str | None = None
    """An environment variable that replaces `base_url`. The key variable then goes with it."""
    url_suffix: str = ""
    """Added to an address that has no path."""
    key_variable: str | None = None
    needs_key: bool = True
    catalog: str | None = None
    """Its provider id in genai-prices."""
    accepts: tuple[str, ...] = ("image/", "application/pdf")
    """Prefixes of the media types that it reads. Text files are always sent as text."""
    schema_models: str | None = None
    """Models that can enforce an output schema while they have tools."""
    toolless_schema_models: str | None = None
    """Models that can enforce one only without tools."""
    responses_models: str | None = None
    """Models that it serves only through the Responses API."""
    echo_reasoning: bool = True
    """Send a model's reasoning text back to it (Chat Completions)."""
    requires_reasoning: bool = False
    """Every turn with calls needs `reasoning_content`, even one that another model wrote."""
    call_ids: str | None = None
    """A regular expression for the call ids that it takes, if stricter than the protocol's."""
    user_after_tool: bool = True
    """A user message may directly follow a tool message."""
    stream_options: bool = True
    """It takes `stream_options`, without which most servers report no usage."""
    max_tokens_field: str = "max_tokens"


OPENAI_MODELS = r"^(gpt-\d|chatgpt-|o\d|codex-)"
_BARE_NAMES = {OPENAI_MODELS: "openai", "^claude-": "anthropic", "^gemini-": "google", "^grok-": "xai"}
_OPENAI = Preset(
    name="openai",
    protocol="responses",
    base_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    catalog="openai",
    schema_models=r"^(gpt-(4o(?!-2024-05)|4\.\d|[5-9])|o1(?!-mini|-preview)|o[3-9]|codex-)",
)
_SELF_HOSTED = Preset(name="", needs_key=False, accepts=("image/",), toolless_schema_models=".", url_suffix="/v1")
_BUILT_IN = (
    _OPENAI,
    replace(_OPENAI, name="openai-chat", protocol="chat", responses_models="codex"),
    Preset(
        name="azure",
        url_variable="AZURE_OPENAI_ENDPOINT",
        url_suffix="/openai/v1",
        key_variable="AZURE_OPENAI_API_KEY",
        catalog="azure",
        schema_models=_OPENAI.schema_models,
        responses_models="codex",
        max_tokens_field="max_completion_tokens",
    ),
    Preset(
        name="anthropic",
        protocol="anthropic",
        base_url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        catalog="anthropic",
        schema_models=r"^claude-[a-z]+-(4-[5-9]|[5-9])",
    ),
    Preset(
        name="google",
        protocol="gemini",
        base_url="https://generativelanguage.googleapis.com",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variable="GEMINI_API_KEY",
        catalog="google",
        accepts=("image/", "application/pdf", "audio/", "video/"),
        schema_models="gemini-[3-9]",
        toolless_schema_models="gemini",
    ),
    Preset(
        name="xai",
        protocol="responses",
        base_url="https://api.x.ai/v1",
        key_variable="XAI_API_KEY",
        catalog="x-ai",
        schema_models="grok-[4-9]",
    ),
    Preset(
        name="deepseek",
        base_url="https://api.deepseek.com",
        key_variable="DEEPSEEK_API_KEY",
        catalog="deepseek",
        accepts=(),
        requires_reasoning=True,
    ),
    Preset(
        name="openrouter",
        base_url="https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
        catalog="openrouter",
    ),
    Preset(name="ark", base_url="https://ark.cn-beijing.volces.com/api/v3", key_variable="ARK_API_KEY"),
    Preset(
        name="groq",
        base_url="https://api.groq.com/openai/v1",
        key_variable="GROQ_API_KEY",
        catalog="groq",
        accepts=("image/",),
        echo_reasoning=False,
    ),
    Preset(
        name="mistral",
        base_url="https://api.mistral.ai/v1",
        key_variable="MISTRAL_API_KEY",
        catalog="mistral",
        accepts=("image/",),
        toolless_schema_models=".",
        echo_reasoning=False,
        call_ids="[A-Za-z0-9]{9}",
        user_after_tool=False,
        stream_options=False,
    ),
    replace(_SELF_HOSTED, name="ollama", base_url="http://localhost:11434/v1"),
    replace(_SELF_HOSTED, name="llamacpp", base_url="http://localhost:8080/v1"),
    replace(_SELF_HOSTED, name="vllm", base_url="http://localhost:8000/v1"),
    replace(_SELF_HOSTED, name="lmstudio", base_url="http://localhost:1234/v1"),
    Preset(name="local", protocol="local", needs_key=False, accepts=()),
)
_presets = {preset.name: preset for preset in _BUILT_IN}


def presets() -> Mapping[str, Preset]:
    """Every provider that `model()` knows, by name."""
    return MappingProxyType(_presets)


def register(preset: Preset) -> None:
    """Make `model("<preset.name>:...")` work in this process. It replaces any preset of that name."""
    if not re.fullmatch(r"[a-z0-9_-]+", preset.name):
        raise InvalidArgument(f"{preset.name!r} cannot name a provider. Use lower-case letters, digits, - and _.")
    if preset.protocol not in get_args(Wire):
        raise InvalidArgument(f"Unknown protocol {preset.protocol!r}. Use one of: {', '.join(get_args(Wire))}.")
    _presets[preset.name] = preset


def matches(pattern: str | None, model_name: str) -> bool:
    return pattern is not None and re.search(pattern, model_name) is not None


def parse(label: str) -> tuple[Preset, str]:
    """The preset and the model's own name in `provider:name`, or in a bare name of a well-known family."""
    provider, colon, name = label.strip().partition(":")
    if not colon:
        name, provider = provider, next((p for family, p in _BARE_NAMES.items() if matches(family, provider)), "")
    if (preset := _presets.get(provider.lower())) is None:
        problem = f"Unknown provider {provider!r}" if colon else f"The model {name!r} names no provider"
        raise InvalidArgument(f"{problem}. Write provider:name, with one of: {', '.join(sorted(_presets))}.")
    if not name.strip():
        raise InvalidArgument(f"{label!r} names no model. Write {preset.name}:<model name>.")
    return preset, name.strip()


def preset_of(label: str) -> Preset:
    """The preset that `model(label)` would use."""
    return parse(label)[0]
