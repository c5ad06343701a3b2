"""The google-genai client. The request goes in `extra_body`, which skips the SDK's slow conversion."""

import base64
import re
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from enum import Enum
from typing import Any

import aiohttp
import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import errors, types
from pydantic import BaseModel
from pydantic_core import from_json

from agentx.components import clean, dump_json

from ..endpoint import Endpoint
from ..failures import ServiceError, Unreachable, Unusable
from ..protocols.codec import Codec, Decoder
from .pool import open_pool

_ONCE = types.HttpRetryOptions(attempts=1)
_PLACEHOLDER = types.Content(role="user", parts=[types.Part(text="replaced by extra_body")])


class GenaiConnection:
    def __init__(self, client: genai.Client, codec: Codec) -> None:
        self._models, self._codec = client.aio.models, codec
        self._client = client  # it closes its connections when collected

    async def exchange(self, body: bytes, stream: bool, decoder: Decoder, alive: Callable[[], None]) -> None:
        options = {"extra_body": from_json(body), "headers": dict(self._codec.settings.headers)}
        config: Any = {
            "http_options": options | ({"retry_options": _ONCE} if self._codec.hosted else {}),
            "automatic_function_calling": {"disable": True},
        }
        request: dict[str, Any] = {"model": self._codec.name, "contents": _PLACEHOLDER, "config": config}
        try:
            if not stream:
                return decoder.whole(_plain(await self._models.generate_content(**request)))
            chunks: Any = await self._models.generate_content_stream(**request)
            async with aclosing(chunks):
                async for chunk in chunks:
                    alive()
                    decoder.event(_plain(chunk))
        except errors.APIError as error:
            headers = getattr(error.response, "headers", None)
            raise ServiceError(dump_json(error.details).decode(), error.code or 500, headers) from None
        except GoogleAuthError as error:  # from the credentials of a Vertex client
            raise ServiceError(str(error), 503 if isinstance(error, TransportError) else 401) from None
        except errors.UnknownApiResponseError as error:
            raise Unusable(str(error)) from None
        except (httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"{type(error).__name__}: {error}") from None


def _plain(value: Any) -> Any:
    """The SDK's objects as the JSON that they came from. Its own dump would respell signatures."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        given = ((name, getattr(value, name)) for name in value.model_fields_set - {"sdk_http_response"})
        return {fields[name].alias or name: _plain(item) for name, item in given if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Enum):
        return value.value
    return clean(value) if isinstance(value, str) else value


@asynccontextmanager
async def connect(endpoint: Endpoint, codec: Codec, sdk_name: str) -> AsyncIterator[GenaiConnection]:
    if endpoint.client is not None:
        yield GenaiConnection(endpoint.client, codec)
        return
    url, version = re.fullmatch(r"(.*?)(?:/(v1\w*))?", endpoint.url).groups("v1beta")  # type: ignore[union-attr]
    async with open_pool(url) as pool:
        options = types.HttpOptions(base_url=url, api_version=version, httpx_async_client=pool)
        yield GenaiConnection(genai.Client(vertexai=False, api_key=endpoint.key or "none", http_options=options), codec)
