"""Model adapters, one per wire protocol."""

from agentx.components import Model


def model(
    name: str, *, base_url: str | None = None, api_key: str | None = None, context_window: int | None = None
) -> Model:
    """A model from `provider:name`."""
    from .chat import ChatModel

    return ChatModel(name.removeprefix("openai-chat:"), base_url, api_key, context_window)


__all__ = ["model"]
