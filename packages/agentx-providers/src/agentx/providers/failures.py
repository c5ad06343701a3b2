"""From what a service said to a typed error. Its own words, less the key, stay in `__cause__`."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentx.components import (
    AuthenticationFailed,
    ContextOverflow,
    ModelError,
    ModelRefused,
    ModelUnavailable,
    QuotaExceeded,
    RateLimited,
    RequestRejected,
    dump_json,
)

from .endpoint import Endpoint
from .services import Preset

_OVERFLOW = (
    r"context[_ ]length[_ ]exceeded|prompt (is )?too long|input token count|maximum (context|prompt) length"
    r"|exceed_context_size|exceed\w* (the )?(\w+ ){0,2}context[_ ](window|size|length|limit)|context_window_exceeded"
    r"|input is too long|reduce the length of the messages|too much media|too many images|greater than the context"
)
_QUOTA = (
    r"insufficient[_ ](quota|balance|credits)|credit balance|billing_(error|hard_limit|not_active)|per[-_ ]?day"
    r"|daily (quota|limit)|spend(ing)? limit|api usage limits|overdue"
)
_STATUS_OF_WORDS = {
    r"rate[_ ]limit|resource_exhausted|too_many_requests": 429,
    r"authentication_error|permission_error|invalid_api_key": 401,
    r"server_error|overloaded": 500,
    r"invalid_request|invalid_prompt|invalid_argument": 400,
}


class ServiceError(Exception):
    """What a service or a connection reported. It is the `__cause__` of a `ModelError`, and not for display."""

    def __init__(self, text: str, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(text)
        self.text, self.status = text, status
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}


class Unreachable(ServiceError):
    """No connection, or one that broke."""


class Silent(ServiceError):
    """A timeout."""


class Unusable(ServiceError):
    """A reply that is cut, empty or malformed."""


class Declined(ServiceError):
    """A refusal or a safety stop."""


def reported(error: Any) -> ServiceError:
    """An error that arrived inside a 200, with the status that it stands for."""
    text = dump_json(error).decode()
    fields = error if isinstance(error, dict) else {}
    codes = [int(code) for key in ("status_code", "code") if re.fullmatch(r"[45]\d\d", code := str(fields.get(key)))]
    codes += [status for words, status in _STATUS_OF_WORDS.items() if re.search(words, text, re.I)]
    return ServiceError(text, codes[0] if codes else 500)


def cannot_stream(failure: ServiceError) -> bool:
    words = r"\bstream.{0,60}(not (yet |currently )?(support|implement|allow|avail)|unsupported|disabled)"
    inverse = r"(not support|unsupported|verified to|cannot|unknown|unrecognized).{0,40}\bstream"
    return failure.status in (400, 405, 422, 501) and bool(re.search(f"{words}|{inverse}", failure.text, re.I))


def classify(failure: ServiceError, label: str, preset: Preset, endpoint: Endpoint) -> ModelError:
    error = _typed(failure, label, preset, endpoint)
    error.retry_after = _hinted_wait(failure) if error.retryable else None
    # A new exception, because the SDK's holds the request and its headers.
    text = failure.text.replace(endpoint.key, "[key]") if endpoint.key else failure.text
    error.__cause__ = ServiceError(text[:4000], failure.status)
    return error


def _typed(failure: ServiceError, label: str, preset: Preset, endpoint: Endpoint) -> ModelError:
    text, status = failure.text[:20_000].lower(), failure.status or 0
    match failure:
        case Unreachable():
            problem = "Its certificate is not trusted: set SSL_CERT_FILE" if "certificate" in text else None
            advice = problem or "Check that the server is running and that the address is right"
            return ModelUnavailable(f"The connection to {endpoint.address} failed. {advice}.", retryable=not problem)
        case Silent():
            return ModelUnavailable(f"{label} timed out. Try again, or raise {failure.text}=.")
        case Unusable():
            return ModelUnavailable(f"The reply from {label} was cut off, empty or malformed. Try again.")
        case Declined():
            return ModelRefused(f"{label} declined to answer. Rephrase the request, or use another model.")
    if status == 402 or (status < 500 and re.search(_QUOTA, text)) or "insufficient_quota" in text:
        return QuotaExceeded(f"The credit or quota for {label} is used up. Check the account's billing and limits.")
    if status == 413 or (status != 429 and re.search(_OVERFLOW, text)):
        return ContextOverflow(f"The request is too large for {label}. Send less, or use a model with a larger window.")
    if status == 429:
        return RateLimited(f"{label} is limiting requests. Try again later, or set rate_limit=.")
    if re.search(r'"(content_filter|content_policy_violation)"', text):
        return ModelRefused(f"A content filter stopped the request to {label}. Rephrase it.")
    if status in (401, 403) or re.search(r"api_key_invalid|api key not valid|incorrect api key", text):
        if endpoint.key is None and endpoint.client is None:
            return AuthenticationFailed(f"{endpoint.address} needs a key. Pass api_key=.")
        source = preset.key_variable if endpoint.home and not endpoint.client else None
        return AuthenticationFailed(f"The key for {label} was refused (HTTP {status}). Check {source or 'the key'}.")
    if status == 404 or 300 <= status < 400:
        return RequestRejected(f"{endpoint.address} has no {label} (HTTP {status}). Check the name and the address.")
    if status in (408, 409, 498) or (status >= 500 and status != 501):
        return ModelUnavailable(f"{label} is unavailable (HTTP {status}). Try again later.")
    # The name of a field is the one thing that is safe to repeat.
    field = re.search(r'"param":\s*"([a-z_]{1,30})["\[.]', text)
    where = f", in {field[1]}" if field else ""
    return RequestRejected(f"{label} rejected the request (HTTP {status}{where}). Check its settings and tools.")


def _hinted_wait(failure: ServiceError) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    delay = re.search(r'"retryDelay":\s*"([\d.]+)s"', failure.text)
    after = failure.headers.get("retry-after", "")
    for value, unit in ((failure.headers.get("retry-after-ms", ""), 1e-3), (after, 1), (delay[1] if delay else "", 1)):
        with suppress(ValueError):
            if (seconds := float(value) * unit) >= 0:
                return seconds
    date = parsedate_tz(after)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
