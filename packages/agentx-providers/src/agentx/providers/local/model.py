"""`local:` models."""

import asyncio
import json
import os
import re
import threading
import weakref
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from agentx.components import (
    ContextOverflow,
    Emit,
    File,
    Image,
    Message,
    Model,
    ModelError,
    ModelEvent,
    ModelRequest,
    ModelUnavailable,
    Part,
    Progress,
    Reasoning,
    Reply,
    RequestRejected,
    Text,
    TextDelta,
    ToolResult,
)
from agentx.core import InvalidArgument

from ..failures import ServiceError
from ..media import fit
from ..protocols.chat_reply import ChatDecoder
from ..protocols.codec import Json, present
from ..schemas import ask_for
from ..settings import Settings
from . import prompting
from .engine import Engine


class LocalModel(Model):
    def __init__(self, source: str, settings: Settings, context_window: int | None) -> None:
        self._label, self._settings, self._window = f"local:{source}", settings, context_window
        self._source = os.path.abspath(folder) if os.path.isdir(folder := os.path.expanduser(source)) else source
        if not os.path.isdir(self._source) and not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
            raise InvalidArgument(f"{source!r} is neither a folder nor a Hugging Face model such as owner/name.")
        if settings.tool_choice not in (None, "auto", "none") or settings.parallel_tool_calls is False:
            raise InvalidArgument("A local: model cannot be held to a number of calls. Leave that setting out.")
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        return self._label

    @property
    def context_window(self) -> int | None:
        """Unknown until the model has been downloaded."""
        if self._window is None:
            config: object = Path(self._source, "config.json")
            if not os.path.isdir(self._source):
                from huggingface_hub import try_to_load_from_cache

                with suppress(ValueError):
                    config = try_to_load_from_cache(self._source, "config.json")
            with suppress(OSError, ValueError):
                self._window = json.loads(Path(str(config)).read_bytes()).get("max_position_embeddings")
        return self._window

    @property
    def priced(self) -> bool:
        return True

    async def aclose(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            await asyncio.to_thread(engine.stop)

    async def respond(self, request: ModelRequest, emit: Emit) -> Reply:
        request = replace(request, tools=()) if self._settings.tool_choice == "none" else request
        written = shown = ""

        def show(event: ModelEvent, *, final: bool = False) -> None:
            nonlocal written, shown
            if not isinstance(event, TextDelta):
                return emit(event)
            written += event.text
            text = prompting.visible(written, final=final) if request.tools else written
            if text.strip() and len(text) > len(shown):
                emit(TextDelta(text[len(shown) :]))
                shown = text
            return None

        decoder = ChatDecoder(show, 0)
        try:
            async with aclosing(self._started().exchange(partial(self._encode, request))) as stream:
                async for news in stream:
                    if "error" in news:
                        raise self._failure(news) from ServiceError(news["error"])
                    if "progress" in news:
                        emit(Progress(news["progress"], fraction=news.get("fraction")))
                    else:
                        decoder.event(news["event"])
            parts, finish = decoder.result()
        except ServiceError as failure:
            raise ModelUnavailable(f"{self._label} gave no reply. Rephrase the request.") from failure
        calls = Message("assistant", tuple(parts)).calls  # those that the engine recognised
        show(TextDelta(""), final=not calls)
        thoughts: list[Part] = [Reasoning(part.text) for part in parts if isinstance(part, Reasoning)]
        calls = calls or (prompting.read_calls(written) if request.tools else [])
        if not (shown or calls) and finish == "stop":
            raise ModelUnavailable(f"{self._label} gave no reply. Rephrase the request.")
        message = Message("assistant", (*thoughts, *([Text(shown)] if shown else ()), *calls), self._label)
        return Reply(message, replace(decoder.usage(), cost=0.0), finish)

    def _started(self) -> Engine:
        with self._lock:
            if self._engine is None or self._engine.ended:
                self._engine = Engine(self._source)
                weakref.finalize(self, self._engine.stop)
            return self._engine

    def _encode(self, request: ModelRequest, loaded: Json) -> Json:
        settings, instructions, schema = self._settings, request.instructions, request.output_schema
        messages = [Message(message.role, tuple(map(_as_text, message.parts))) for message in request.messages]
        # As text whatever the template, because the engine drops calls from the history.
        turns = prompting.write_turns(messages, remind=not loaded["takes_tools"] and schema is None)
        fields: Json = {}
        if request.tools and loaded["takes_tools"]:
            functions = [
                {"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools
            ]
            fields["tool_schemas"] = [json.dumps({"type": "function", "function": function}) for function in functions]
        elif request.tools:
            instructions = f"{instructions}\n\n{prompting.describe(request.tools)}"
        if schema is not None:
            instructions = ask_for(schema, instructions)
            fields |= {} if request.tools else {"grammar_type": "json_schema", "grammar": json.dumps(schema)}
        fields |= {
            "messages": [{"role": "system", "content": instructions.strip()}, *turns] if instructions else turns,
            "temperature": settings.temperature or 0,
            "top_p": settings.top_p,
            "max_tokens": settings.max_tokens or 2048,
            "stop_seqs": list(settings.stop) or None,
            "reasoning_effort": settings.reasoning and settings.reasoning.replace("minimal", "low"),
        }
        return present(fields | dict(settings.extra))

    def _failure(self, news: Json) -> ModelError:
        if "sequence length is greater" in news["error"]:
            return ContextOverflow(f"The request is too large for {self._label}. Send less.")
        if news["stage"] == "download":
            advice = "Check its name, the network, free disk space, and HF_TOKEN if it is gated"
            return ModelUnavailable(f"{self._label} could not be downloaded. {advice}.")
        if news["stage"] == "load":
            advice = "It needs safetensors weights, a chat template and an architecture that mistral.rs supports"
            return RequestRejected(f"{self._label} could not be loaded. {advice}.")
        if news["stage"] == "exit":
            return ModelUnavailable(f"The process for {self._label} ended. Check that it has enough memory.")
        return RequestRejected(f"{self._label} rejected the request. Check its settings and tools.")


def _as_text(part: Part) -> Part:
    if isinstance(part, ToolResult):
        return replace(part, content=tuple(item if isinstance(item, Text) else fit(item, ()) for item in part.content))
    return fit(part, ()) if isinstance(part, Image | File) else part
