"""The openai and anthropic clients, through `post`: their typed methods rewalk the history at every request."""

import asyncio
import importlib
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import httpx2
from pydantic_core import from_json

from ..endpoint import Endpoint
from ..failures import ServiceError, Unreachable
from ..protocols.codec import Codec, Decoder
from .events import EventReader
from .pool import open_pool


class RawConnection:
    def __init__(self, sdk: Any, client: Any, codec: Codec) -> None:
        self._sdk, self._client, self._codec = sdk, client, codec
        # Joining the two at every request costs the SDK a tenth of a step. Cloud clients route by the bare path.
        self._url = codec.path if codec.hosted else str(client.base_url).rstrip("/") + codec.path
        self._options = {"headers": dict(codec.settings.headers)} if codec.settings.headers else {}

    async def exchange(self, body: bytes, stream: bool, decoder: Decoder, alive: Callable[[], None]) -> None:
        try:
            if stream and type(self._client).__name__ == "AsyncAnthropicBedrock":
                await self._binary_events(body, decoder, alive)
            else:
                await self._text_events(body, decoder, alive)
        except self._sdk.APIStatusError as error:
            try:
                text = error.response.text
            except httpx2.ResponseNotRead:
                text = error.message
            status = error.status_code if error.status_code >= 300 else 500
            raise ServiceError(text, status, error.response.headers) from None
        except (self._sdk.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            cause = error.__cause__ or error
            raise Unreachable(f"{type(cause).__name__}: {cause}") from None

    async def _text_events(self, body: bytes, decoder: Decoder, alive: Callable[[], None]) -> None:
        # Cloud clients move the model's name from the body to the URL, so they need a dict.
        payload = {"body": from_json(body)} if self._codec.hosted else {"content": body}
        response = await self._client.post(
            self._url, **payload, options=self._options, stream=True, cast_to=httpx2.Response
        )
        try:
            reader = EventReader(decoder)
            # Our pool's body needs none of the three generators that httpx would pass each delta through.
            chunks = aiter(response.extensions.get("decoded_body") or response.aiter_bytes())
            async for chunk in chunks:
                alive()
                reader.feed(chunk)
                if decoder.ended:
                    break
            else:
                return reader.close()
            with suppress(Exception):  # a connection can be reused only after its last byte
                async with asyncio.timeout(0.2):
                    async for _ in chunks:
                        pass
        finally:
            await response.aclose()

    async def _binary_events(self, body: bytes, decoder: Decoder, alive: Callable[[], None]) -> None:
        """Bedrock frames its stream in a format of its own, which only the typed method reads."""
        fields = from_json(body)
        required = {key: fields.pop(key) for key in ("model", "max_tokens", "messages", "stream")}
        headers = self._options.get("headers")
        async with await self._client.messages.create(**required, extra_body=fields, extra_headers=headers) as events:
            async for event in events:
                alive()
                decoder.event(event.to_dict(mode="json", warnings=False))


@asynccontextmanager
async def connect(endpoint: Endpoint, codec: Codec, sdk_name: str) -> AsyncIterator[RawConnection]:
    sdk = importlib.import_module(sdk_name)
    if endpoint.client is not None:
        yield RawConnection(sdk, endpoint.client.with_options(max_retries=0), codec)
        return
    url, _, query = endpoint.url.partition("?")
    key = endpoint.key or "none"  # without one, the SDK would look in the environment
    async with open_pool(url) as pool:
        options = {"api_key": key, "max_retries": 0, "timeout": None, "http_client": pool}
        options["default_query"] = dict(httpx2.QueryParams(query))
        if not (endpoint.home and codec.preset.catalog == sdk_name):
            options["default_headers"] = _without_ambient_headers(sdk, key)
        if sdk_name == "openai":
            # It never retries. Without a listener it would load anyio's backend to look for a deadline, at every start.
            client = sdk.AsyncOpenAI(base_url=url, admin_api_key="", on_retry=lambda event: None, **options)
        else:
            client = sdk.AsyncAnthropic(base_url=url.removesuffix("/v1"), **options)
        yield RawConnection(sdk, client, codec)


def _without_ambient_headers(sdk: Any, key: str) -> Mapping[str, Any]:
    """The SDKs add headers from the environment. Those are meant for their own vendor alone."""
    lines = os.environ.get(f"{sdk.__name__.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in lines)]
    return {name: f"Bearer {key}" if name.lower() == "authorization" else sdk.omit for name in names}
