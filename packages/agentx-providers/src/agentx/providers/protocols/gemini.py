"""Google's Gemini API, on AI Studio and on Vertex."""

import base64
from collections.abc import Iterable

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
    Usage,
    parse_call,
)

from ..failures import Declined, Unusable, reported
from ..names import alias
from ..schemas import Schema
from ..services import matches
from .anthropic import THINKING_BUDGETS
from .codec import GO_ON, NOTHING, Codec, Decoder, Json, Position, present

FOREIGN_SIGNATURE = "skip_thought_signature_validator"
"""Google's documented stand-in on a call that Gemini did not make."""
_BLOCKED = "SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|MODEL_ARMOR|LANGUAGE"


class GeminiDecoder(Decoder):
    def __init__(self, emit: Emit, checksum: int) -> None:
        super().__init__(emit, checksum)
        self.streamed = {Text, Reasoning}
        self._parts: list[Json] = []
        self._usage: Json = {}

    def whole(self, body: Json) -> None:
        self.event(body)
        self.finish = self.finish or "stop"

    def event(self, event: Json) -> None:
        if event.get("error"):
            raise reported(event["error"])
        self._usage |= event.get("usageMetadata") or {}  # running totals
        if reason := (event.get("promptFeedback") or {}).get("blockReason"):
            raise Declined(reason)
        for candidate in (event.get("candidates") or ())[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._add(part)
            if reason := candidate.get("finishReason"):
                if reason not in ("STOP", "MAX_TOKENS"):
                    raise Declined(reason) if matches(_BLOCKED, reason) else Unusable(reason)
                self.finish = "stop" if reason == "STOP" else "length"

    def _add(self, part: Json) -> None:
        if "text" not in part:
            self._parts.append(part)
            return
        piece, thought, signature = part.get("text") or "", bool(part.get("thought")), part.get("thoughtSignature")
        if piece:
            self.emit(ReasoningDelta(piece) if thought else TextDelta(piece))
        last = self._parts[-1] if self._parts else {}
        # A signed part is never merged with another.
        if "pieces" in last and last["thought"] == thought and not (signature or last["thoughtSignature"]):
            last["pieces"].append(piece)
        elif piece or signature:
            self._parts.append({"pieces": [piece], "thought": thought, "thoughtSignature": signature})

    def parts(self) -> list[Part]:
        parts: list[Part] = []
        for part in self._parts:
            state = present({"thoughtSignature": part.get("thoughtSignature")})
            if call := part.get("functionCall"):
                state |= present({"id": call.get("id")})
                parts.append(parse_call(call.get("id") or "", call["name"], call.get("args"), state or None))
            elif "pieces" in part:
                parts.append((Reasoning if part["thought"] else Text)("".join(part["pieces"]), state or None))
            elif "inlineData" not in part:  # a hosted tool's part goes back as it came
                parts.append(Reasoning("", {"part": part}))
        return parts

    def usage(self) -> Usage:
        count = self._usage.get
        return Usage(
            input_tokens=count("promptTokenCount", 0) + count("toolUsePromptTokenCount", 0),
            output_tokens=count("candidatesTokenCount", 0) + count("thoughtsTokenCount", 0),
            cache_read_tokens=count("cachedContentTokenCount", 0),
            reasoning_tokens=count("thoughtsTokenCount", 0),
        )


class GeminiCodec(Codec):
    path, field, decoder, valid_id = "", "contents", GeminiDecoder, r"(?s).*"

    @property
    def _early(self) -> bool:
        return matches(r"gemini-[12]\.", self.name)

    def check(self) -> None:
        self.refuse(parallel_tool_calls=self.settings.parallel_tool_calls is False or None)

    def head(self, request: ModelRequest) -> Json:
        settings, (instructions, schema) = self.settings, self.output(request)
        thinking: Json | None = None
        if effort := settings.reasoning:
            level = {"none": "minimal", "xhigh": "high"}.get(effort, effort).upper()
            thinking = {"thinkingBudget": THINKING_BUDGETS.get(effort, 0)} if self._early else {"thinkingLevel": level}
            thinking["includeThoughts"] = effort != "none"
        config = {
            "maxOutputTokens": settings.max_tokens,
            "temperature": settings.temperature,
            "topP": settings.top_p,
            "stopSequences": list(settings.stop) or None,
            "thinkingConfig": thinking,
            "responseMimeType": "application/json" if schema else None,
            "responseJsonSchema": schema,
        }
        return {
            "systemInstruction": {"parts": [{"text": instructions}]} if instructions else None,
            "tools": [{"functionDeclarations": self.tools(request)}] if request.tools else None,
            "generationConfig": present(config) or None,
        }

    def declare(self, name: str, description: str, parameters: Schema) -> Json:
        return {"name": name, "description": description, "parametersJsonSchema": parameters}

    def varying(self, pieces: list[bytes], *, stream: bool, tail_moves: bool) -> Json:
        return {}

    def choose(self, choice: str) -> Json:
        mode = {"none": "NONE", "required": "ANY"}.get(choice)
        config = {"mode": mode} if mode else {"mode": "ANY", "allowedFunctionNames": [alias(choice)]}
        return {} if choice == "auto" else {"toolConfig": {"functionCallingConfig": config}}

    def items(self, message: Message, position: Position) -> list[Json]:
        if message.role == "tool":
            return self._results(message, position.previous)
        parts = _parts(message.parts)
        if message.role == "user":
            return [{"role": "user", "parts": parts}]
        first_call = next((part for part in parts if "functionCall" in part), None)
        if first_call and not (position.own and self._early):
            first_call.setdefault("thoughtSignature", FOREIGN_SIGNATURE)
        opens = position.previous is None or position.previous.role == "assistant"
        return [{"role": "user", "parts": [{"text": GO_ON}]}] * opens + [{"role": "model", "parts": parts}]

    def _results(self, message: Message, asked: Message | None) -> list[Json]:
        calls = asked.calls if asked and asked.origin == self.origin else []
        ids = {call.id: (call.opaque or {}).get("id") for call in calls}  # Vertex refuses ids that it did not make
        responses: list[Json] = []
        attached: list[Part] = []
        for result in message.results:
            response: Json = {"name": result.name, "response": {"error" if result.is_error else "output": result.text}}
            if media := [part for part in result.content if not isinstance(part, Text)]:
                if self._early or not all(part.media_type.startswith(("image/", "application/")) for part in media):
                    attached += [Text(f"Attached to the result of {result.name}:"), *media]
                else:
                    response["parts"] = _parts(media)
            responses.append({"functionResponse": present({"id": ids.get(result.call_id)}) | response})
        turns = [responses, _parts(attached)] if attached else [responses]
        return [{"role": "user", "parts": parts} for parts in turns]


def _parts(parts: Iterable[Part]) -> list[Json]:
    written: list[Json] = []
    for part in parts:
        if isinstance(part, Image | File):
            written.append({"inlineData": {"mimeType": part.media_type, "data": base64.b64encode(part.data).decode()}})
        elif isinstance(part, ToolCall):
            state = dict(part.opaque or {})
            call = present({"id": state.pop("id", None), "name": part.name, "args": part.arguments})
            written.append({"functionCall": call, **state})
        elif isinstance(part, Text) and (part.text or part.opaque):
            written.append({"text": part.text, **(part.opaque or {})})
        elif isinstance(part, Reasoning) and part.opaque:
            written.append(part.opaque.get("part") or {"text": part.text, "thought": True, **part.opaque})
    return written or [{"text": NOTHING}]
