"""Errors as responses."""

import logging
from http import HTTPStatus

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from agentx.components import clean, describe_errors
from agentx.core import AgentXError, Canceled, InvalidArgument

from ..errors import OwnershipLost, QueueFull, SessionBusy, SessionNotFound

log = logging.getLogger("agentx.http")
_STATUSES = (
    (SessionNotFound, 404),
    (InvalidArgument, 400),
    (QueueFull, 429),
    ((SessionBusy, OwnershipLost, Canceled), 409),
)
_CODES = {400: "invalid_argument", 413: "too_large", 503: "unavailable"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class Refused(HTTPException):
    """A status, with a message for the caller."""


def explain(error: Exception, request: Request) -> tuple[int, str]:
    """A status and a message. The text of the host's own faults, which may name paths or secrets, is only logged."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    for kind, status in _STATUSES:
        if isinstance(error, kind):
            return status, str(error)
    log.error("Request %s failed", request.state.request_id, exc_info=error)
    status = 503 if isinstance(error, AgentXError) and error.retryable else 500
    return status, "The host failed. Its log has the details under this request's id."


def invalid(error: ValidationError) -> Refused:
    return Refused(400, f"The request is invalid: {describe_errors(error)}"[:2000])


async def error_response(request: Request, error: Exception) -> JSONResponse:
    status, message = explain(error, request)
    code = _CODES.get(status) or HTTPStatus(status).name.lower()
    body = {"code": code, "message": clean(message), "request_id": request.state.request_id}
    return JSONResponse({"error": body}, status, getattr(error, "headers", None) or _HEADERS.get(status))
