"""Errors from models and tools.

AgentXError
└── ModelError
    ├── ModelUnavailable       retryable: no connection, a timeout, overload, a cut or empty stream
    ├── RateLimited            retryable
    ├── QuotaExceeded
    ├── AuthenticationFailed
    ├── ContextOverflow
    ├── RequestRejected
    └── ModelRefused
ToolError                      not a failure of the run: its text goes to the model
"""

from agentx.core import AgentXError


class ModelError(AgentXError):
    """A model gave no usable reply."""

    retry_after: float | None = None
    """Seconds that the server asked us to wait."""


class ModelUnavailable(ModelError):
    """The model could not be reached, or its reply broke off."""

    retryable = True


class RateLimited(ModelError):
    """Too many requests for now."""

    retryable = True


class QuotaExceeded(ModelError):
    """Credit or a daily quota is used up, so waiting briefly will not help."""


class AuthenticationFailed(ModelError):
    """The key is missing, wrong or not allowed to do this."""


class ContextOverflow(ModelError):
    """The request is larger than the model's context window."""


class RequestRejected(ModelError):
    """The service refused the request as invalid."""


class ModelRefused(ModelError):
    """The model declined to answer, or a safety filter stopped it."""


class ToolError(Exception):
    """Raise it in a tool to tell the model what went wrong. Other exceptions show only their type."""
