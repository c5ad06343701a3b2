"""Anthropic's Messages API."""

import base64
from collections.abc import Iterable

from pydantic_core import from_json

from agentx.components import (
    Emit,
    File,
    Image,
    Message,
    ModelRequest,
    Part,
    Reasoning,
    ReasoningDelta,
    Text,
    TextDelta,
    ToolCall,
    ToolResult,
    Usage,
    dump_json,
    parse_call,
)

from ..failures import Declined, Unusable, reported
from ..names import alias
from ..schemas import Schema
from ..services import matches
from .codec import GO_ON, NOTHING, Codec, Decoder, Json, Position, present

THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576}
_CACHE = {"cache_control": {"type": "ephemeral"}}
_DELTA_FIELDS = {"signature_delta": "signature", "input_json_delta": "partial_json", "compaction_delta": "content"}


class AnthropicDecoder(Decoder):
    def __init__(self, emit: Emit, checksum: int) -> None:
        super().__init__(emit, checksum)
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: Json = {}

    def event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "content_block_delta":
            delta = event["delta"]
            field = _DELTA_FIELDS.get(delta["type"]) or delta["type"].removesuffix("_delta")
            self._add(event["index"], field, delta.get(field))
        elif kind == "content_block_start":
            self._blocks[event["index"]] = block = event["content_block"]
            if block["type"] in ("text", "thinking"):
                self._add(event["index"], block["type"], block.get(block["type"]))
        elif kind == "message_start":
            self._usage = event["message"].get("usage") or {}
        elif kind == "message_delta":
            self._usage |= present(event.get("usage") or {})  # running totals
            self._stop(event["delta"].get("stop_reason"))
        elif kind == "message_stop":
            self.ended, self.finish = True, self.finish or "stop"
        elif kind == "error" or event.get("error"):
            raise reported(event.get("error") or event)

    def whole(self, body: Json) -> None:
        if body.get("error"):
            raise reported(body["error"])
        self._blocks, self._usage = dict(enumerate(body.get("content") or ())), body.get("usage") or {}
        self._stop(body.get("stop_reason") or "end_turn")

    def _add(self, index: int, field: str, piece: object) -> None:
        if piece and isinstance(piece, str):
            self._pieces.setdefault((index, field), []).append(piece)
            if field in ("text", "thinking"):
                self.streamed.add(Text if field == "text" else Reasoning)
                self.emit(TextDelta(piece) if field == "text" else ReasoningDelta(piece))

    def _stop(self, reason: str | None) -> None:
        if reason == "refusal":
            raise Declined(reason)
        if reason == "schema_enforcement_failed":
            raise Unusable(reason)
        if reason:
            self.finish = (
                "length" if reason in ("max_tokens", "model_context_window_exceeded", "pause_turn") else "stop"
            )

    def parts(self) -> list[Part]:
        for (index, field), pieces in self._pieces.items():
            self._blocks.setdefault(index, {"type": "text"})[field] = "".join(pieces)
        parts: list[Part] = []
        for block in self._blocks.values():
            written = block.pop("partial_json", None)
            if block["type"] == "text":
                parts += [Text(block["text"])] if block.get("text") else []
            elif block["type"] == "tool_use":
                parts.append(parse_call(block.get("id") or "", block["name"], written or block.get("input")))
            else:  # thinking, or a hosted tool's block: both go back as they came
                block |= {"input": parse_call("", "", written).arguments} if written else {}
                parts.append(Reasoning(block.pop("thinking", ""), {"block": block, "follows": self.checksum}))
        return parts

    def usage(self) -> Usage:
        used = self._usage
        read, written = used.get("cache_read_input_tokens") or 0, used.get("cache_creation_input_tokens") or 0
        return Usage(
            input_tokens=(used.get("input_tokens") or 0) + read + written,
            output_tokens=used.get("output_tokens") or 0,
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=(used.get("output_tokens_details") or {}).get("thinking_tokens") or 0,
        )


class AnthropicCodec(Codec):
    path, field, decoder, valid_id = "/v1/messages", "messages", AnthropicDecoder, r"[A-Za-z0-9_-]{1,64}"

    def check(self) -> None:
        # The API version that the SDK asks for has no sampling parameters.
        self.refuse(temperature=self.settings.temperature, top_p=self.settings.top_p)

    def head(self, request: ModelRequest) -> Json:
        settings, (instructions, schema) = self.settings, self.output(request)
        longest = settings.max_tokens or self._usual_max_tokens()
        config = {"format": {"type": "json_schema", "schema": schema}} if schema else {}
        thinking: Json | None = None
        if settings.reasoning == "none":
            thinking = {"type": "disabled"}
        elif settings.reasoning and matches(r"claude-[a-z]+-(4-[6-9]|[5-9])", self.name):
            thinking = {"type": "adaptive", "display": "summarized"}
            config["effort"] = settings.reasoning.replace("minimal", "low")  # type: ignore[assignment]
        elif settings.reasoning:
            budget = max(1024, min(THINKING_BUDGETS[settings.reasoning], longest * 3 // 4))
            thinking = {"type": "enabled", "budget_tokens": budget}
        system = {"type": "text", "text": instructions, **(_CACHE if settings.cache else {})}
        return {
            "model": self.name,
            "max_tokens": longest,
            "system": [system] if instructions.strip() else None,
            "tools": self.tools(request),
            "output_config": config or None,
            "thinking": thinking,
            "stop_sequences": list(settings.stop) or None,
        }

    def _usual_max_tokens(self) -> int:
        if matches(r"claude-3-[a-z]", self.name):
            return 4096
        return 32_000 if matches(r"claude-(?!3-5)", self.name) else 8192

    def declare(self, name: str, description: str, parameters: Schema) -> Json:
        return present({"name": name, "description": description or None, "input_schema": parameters})

    def varying(self, pieces: list[bytes], *, stream: bool, tail_moves: bool) -> Json:
        if not self.settings.cache:
            return {"stream": stream}
        if not (tail_moves or self.hosted):
            return {"stream": stream, **_CACHE}
        # The automatic breakpoint would land on a snapshot that is never sent again, and cloud platforms lack it.
        if len(pieces) > tail_moves:
            turns = from_json(b"[%s]" % pieces[-1 - tail_moves])
            if "thinking" not in (block := turns[-1]["content"][-1])["type"]:
                block |= _CACHE
            pieces[-1 - tail_moves] = dump_json(turns)[1:-1]
        return {"stream": stream}

    def choose(self, choice: str) -> Json:
        kind = {"auto": "auto", "none": "none", "required": "any"}.get(choice)
        value: Json = {"type": kind} if kind else {"type": "tool", "name": alias(choice)}
        if self.settings.parallel_tool_calls is False and choice != "none":
            value["disable_parallel_tool_use"] = True
        return {} if value == {"type": "auto"} else {"tool_choice": value}

    def items(self, message: Message, position: Position) -> list[Json]:
        role = "assistant" if message.role == "assistant" else "user"
        turn = {"role": role, "content": _blocks(message.parts, position)}
        opens = role == "assistant" and (position.previous is None or position.previous.role == "assistant")
        return [{"role": "user", "content": [{"type": "text", "text": GO_ON}]}, turn] if opens else [turn]


def _blocks(parts: Iterable[Part], position: Position) -> list[Json]:
    blocks: list[Json] = []
    for part in parts:
        if isinstance(part, Text):
            blocks += [{"type": "text", "text": part.text}] if part.text.strip() else []
        elif isinstance(part, ToolCall):
            blocks.append({"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments})
        elif isinstance(part, ToolResult):
            result = {"type": "tool_result", "tool_use_id": part.call_id, "content": _blocks(part.content, position)}
            blocks.append(result | {"is_error": True} if part.is_error else result)
        elif isinstance(part, Image | File):
            source = {"type": "base64", "media_type": part.media_type, "data": base64.b64encode(part.data).decode()}
            blocks.append({"type": "image" if isinstance(part, Image) else "document", "source": source})
        elif part.opaque:
            block = part.opaque["block"]
            # Thinking is bound to everything before it, and is refused once that has changed.
            if "thinking" in block["type"] and part.opaque["follows"] != position.checksum:
                continue
            blocks.append(block | {"thinking": part.text} if block["type"] == "thinking" else block)
    if all("thinking" in block["type"] for block in blocks):
        return [{"type": "text", "text": NOTHING}]
    return blocks
