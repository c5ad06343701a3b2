"""OpenAI Chat Completions, and the servers that speak it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
import openai
from pydantic_core import from_json

from agentx.components import (
    Emit,
    Message,
    Model,
    ModelRequest,
    ModelUnavailable,
    Part,
    PerLoop,
    Reply,
    Text,
    TextDelta,
    Usage,
    dump_json,
    parse_call,
    to_openai,
)


@asynccontextmanager
async def _connect(base_url: str | None, api_key: str | None) -> AsyncIterator[openai.AsyncOpenAI]:
    transport = openai.DefaultAioHttpClient()
    async with openai.AsyncOpenAI(base_url=base_url, api_key=api_key, max_retries=0, http_client=transport) as client:
        yield client


class ChatModel(Model):
    def __init__(self, name: str, base_url: str | None, api_key: str | None, context_window: int | None) -> None:
        self._name, self._window = name, context_window
        self._client = PerLoop(partial(_connect, base_url, api_key))

    @property
    def name(self) -> str:
        return f"openai-chat:{self._name}"

    @property
    def context_window(self) -> int | None:
        return self._window

    async def aclose(self) -> None:
        await self._client.aclose()

    def _encode(self, request: ModelRequest) -> bytes:
        fixed, head, seen, pieces = request.memo.get(self) or (None, b"", [], [])
        if fixed != (request.instructions, request.tools) or request.messages[: len(seen)] != seen:
            body: dict[str, Any] = {"model": self._name, "stream": True, "stream_options": {"include_usage": True}}
            if request.tools:
                functions = [
                    {"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools
                ]
                body["tools"] = [{"type": "function", "function": function} for function in functions]
            system = [dump_json({"role": "system", "content": request.instructions})] if request.instructions else []
            head, seen, pieces = dump_json(body)[:-1] + b',"messages":[', [], system
        pieces += [dump_json(item) for item in to_openai(request.messages[len(seen) :])]
        request.memo[self] = (request.instructions, request.tools), head, request.messages, pieces
        return b"".join((head, b",".join(pieces), b"]}"))

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        client = await self._client.get()
        response = await client.post(
            "/chat/completions", content=self._encode(request), stream=True, cast_to=httpx2.Response
        )
        text: list[str] = []
        calls: list[dict[str, str]] = []
        usage: dict[str, int] = {}
        finish, rest = None, b""
        try:
            async for data in response.aiter_bytes():
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    if not line.startswith(b"data: {"):
                        continue
                    chunk = from_json(line[6:])
                    usage = chunk.get("usage") or usage
                    for choice in chunk["choices"]:
                        finish, delta = choice.get("finish_reason") or finish, choice["delta"]
                        if piece := delta.get("content"):
                            text.append(piece)
                            emit(TextDelta(piece))
                        for call in delta.get("tool_calls") or ():
                            if call.get("id"):
                                calls.append({"id": call["id"], "name": call["function"]["name"], "arguments": ""})
                            calls[-1]["arguments"] += call["function"].get("arguments") or ""
        finally:
            await response.aclose()
        if finish is None:
            raise ModelUnavailable("The reply broke off. Try again.")
        parts: list[Part] = [Text("".join(text))] if text else []
        parts += [parse_call(call["id"], call["name"], call["arguments"]) for call in calls]
        used = Usage(input_tokens=usage.get("prompt_tokens", 0), output_tokens=usage.get("completion_tokens", 0))
        return Reply(Message("assistant", tuple(parts)), used, "length" if finish == "length" else "stop")
