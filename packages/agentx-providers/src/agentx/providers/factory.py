"""From a name to a model."""

import inspect
from importlib.util import find_spec
from typing import Any

from agentx.components import Model
from agentx.core import InvalidArgument

from .catalog import Listing, Price
from .endpoint import locate
from .protocols.anthropic import AnthropicCodec
from .protocols.chat import ChatCodec
from .protocols.codec import Codec
from .protocols.gemini import GeminiCodec
from .protocols.responses import ResponsesCodec
from .remote import Delivery, RemoteModel
from .services import OPENAI_MODELS, matches, parse
from .settings import Settings, require_positive
from .throttle import RateLimit

# For each protocol: its codec, its SDK, and the extra that installs that.
_PROTOCOLS: dict[str, tuple[type[Codec], str, str]] = {
    "chat": (ChatCodec, "openai", "openai"),
    "responses": (ResponsesCodec, "openai", "openai"),
    "anthropic": (AnthropicCodec, "anthropic", "anthropic"),
    "gemini": (GeminiCodec, "google.genai", "google"),
}


def model(
    name: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    client: Any = None,
    settings: Settings | None = None,
    context_window: int | None = None,
    price: Price | None = None,
    max_retries: int = 3,
    timeout: float | None = 1800,
    idle_timeout: float | None = 300,
    stream: bool = True,
    rate_limit: RateLimit | None = None,
) -> Model:
    """A model from `provider:name`, or from a bare name such as `claude-sonnet-4-5`. Nothing is opened yet.

    Args:
        name: See `presets()` for the providers.
        base_url: Another address for the provider's protocol. It is never sent a key from the environment.
        api_key: Used in place of the provider's key variable.
        client: The host's own async SDK client, for Azure AD, Bedrock or Vertex. The host closes it.
        settings: Temperature, reasoning effort, tool choice and anything else for the request.
        context_window: Replaces the catalogue's figure.
        price: Replaces the catalogue's prices.
        max_retries: Further attempts after a failure that may pass.
        timeout: Seconds for one attempt.
        idle_timeout: Seconds that a stream may be silent.
        stream: False asks for each reply in one piece.
        rate_limit: Limits across all the runs that share this model.
    """
    preset, name = parse(name)
    settings = settings or Settings()
    require_positive(context_window=context_window, timeout=timeout, idle_timeout=idle_timeout)
    if not isinstance(max_retries, int) or max_retries < 0:
        raise InvalidArgument(f"max_retries must be a whole number from zero up, not {max_retries!r}.")
    if preset.protocol == "local":
        if base_url or api_key or client or rate_limit or price:
            raise InvalidArgument("A local: model runs on this machine, so it takes only settings and context_window.")
        _require("local", "mistralrs", "huggingface_hub")
        from .local.model import LocalModel

        return LocalModel(name, settings, context_window)
    _, sdk, extra = _PROTOCOLS[preset.protocol]
    _require(extra, sdk, "aiohttp")
    if client is not None and not _is_async_client(client, sdk):
        raise InvalidArgument(f"client= must be an async client of the {sdk} package, not {type(client).__name__}.")
    endpoint = locate(preset, base_url, api_key, client)
    # Any server may answer to this name, and only OpenAI's own models are sure to behave and cost as listed.
    stranger = preset.name == "openai-chat" and not endpoint.home
    protocol = "responses" if matches(preset.responses_models, name) and not stranger else preset.protocol
    origin = f"{protocol} {endpoint.address} {name}"
    codec = _PROTOCOLS[protocol][0](name, preset, settings, origin, hosted=client is not None)
    catalog = None if stranger and not matches(OPENAI_MODELS, name) else preset.catalog
    catalog = "aws" if "Bedrock" in type(client).__name__ else catalog
    listing = Listing(catalog, name, context_window, price, settings.extra.get("service_tier"))
    delivery = Delivery(stream, max_retries, timeout, idle_timeout, rate_limit or RateLimit())
    return RemoteModel(endpoint, codec, sdk, listing, delivery)


def _is_async_client(client: object, sdk: str) -> bool:
    is_async = hasattr(client, "aio") or inspect.iscoroutinefunction(getattr(client, "post", None))
    return is_async and any(kind.__module__.startswith(sdk) for kind in type(client).__mro__)


def _require(extra: str, *modules: str) -> None:
    for module in modules:
        try:
            found = find_spec(module) is not None
        except ModuleNotFoundError:  # its parent package is missing too
            found = False
        if not found:
            raise InvalidArgument(f"This provider needs {module}. Install agentx-providers with its [{extra}] extra.")
