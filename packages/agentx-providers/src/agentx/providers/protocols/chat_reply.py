"""Chat Completions replies, in all the dialects that servers stream them in."""

from dataclasses import dataclass, field
from typing import Any

from agentx.components import Emit, Part, Reasoning, ReasoningDelta, Text, TextDelta, Usage, dump_json, parse_call

from ..failures import Declined, Unusable, reported
from .codec import Decoder, Json


@dataclass(slots=True)
class _Call:
    id: str
    index: int | None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    opaque: Json | None = None

    def arguments(self) -> str:
        joined = "".join(self.pieces)
        if len(self.pieces) < 2 or not self.pieces[-1].lstrip().startswith("{") or _object(joined) is not None:
            return joined
        # Some servers end by sending all the arguments again.
        *earlier, last = self.pieces
        resent = last.startswith("".join(earlier)) or _object("".join(earlier)) is not None
        return last if resent or last.startswith(earlier[-1]) else joined


def _object(text: str) -> Json | None:
    call = parse_call("", "", text)
    return call.arguments if text.strip() and call.malformed is None else None


class ChatDecoder(Decoder):
    def __init__(self, emit: Emit, checksum: int) -> None:
        super().__init__(emit, checksum)
        self.streamed = {Text, Reasoning}
        self._text: list[str] = []
        self._thought: list[str] = []
        self._refusal: list[str] = []
        self._state: Json = {}
        self._calls: list[_Call] = []
        self._usage: Json = {}

    def whole(self, body: Json) -> None:
        for choice in body.get("choices") or ():
            choice["delta"] = message = choice.get("message") or {}
            for index, call in enumerate(message.get("tool_calls") or ()):
                call["index"] = index
        self.event(body)
        self.terminate()

    def event(self, event: Json) -> None:
        if "usage" in event or "error" in event or "x_groq" in event:
            if event.get("error"):
                raise reported(event["error"])
            self._usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or self._usage
        if not (choices := event.get("choices")):
            if event.get("object") == "error":
                raise reported(event)
            return
        choice = choices[0]
        if delta := choice.get("delta"):
            piece = delta.get("content")
            if type(piece) is not str or len(delta) > 1:
                self._delta(delta)
            elif piece:  # nearly every event
                self._text.append(piece)
                self.emit(TextDelta(piece))
        if reason := choice.get("finish_reason"):
            if reason in ("content_filter", "sensitive"):
                raise Declined(reason)
            if reason in ("error", "insufficient_system_resource", "network_error") or "MALFORMED" in reason:
                raise reported(choice["error"]) if choice.get("error") else Unusable(reason)
            self.finish = "length" if reason in ("length", "model_length", "max_tokens") else self.finish or "stop"

    def terminate(self) -> None:
        self.ended, self.finish = True, self.finish or "stop"

    def _delta(self, delta: Json) -> None:
        for key in ("reasoning_content", "reasoning"):
            if (piece := delta.get(key)) and isinstance(piece, str):
                self._state["field"] = key
                self._think(piece)
                break
        for detail in delta.get("reasoning_details") or ():
            self._detail(detail)
        if extra := delta.get("extra_content"):
            self._state["extra_content"] = extra
        if refusal := delta.get("refusal"):
            self._refusal.append(refusal)
        content = delta.get("content") or (delta.get("audio") or {}).get("transcript") or ()
        for part in [{"text": content}] if isinstance(content, str) else content:
            if thinking := part.get("thinking"):
                self._think(thinking if isinstance(thinking, str) else "".join(p.get("text", "") for p in thinking))
            elif piece := part.get("text"):
                self._text.append(piece)
                self.emit(TextDelta(piece))
        for call in delta.get("tool_calls") or ():
            self._call(call)

    def _think(self, piece: str) -> None:
        self._thought.append(piece)
        self.emit(ReasoningDelta(piece))

    def _detail(self, detail: Json) -> None:
        """OpenRouter streams signed reasoning in fragments, and wants it back whole."""
        details = self._state.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        if "data" in detail or any(last.get(key) != detail.get(key) for key in ("type", "index")) or not last:
            details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _call(self, delta: Json) -> None:
        function = delta.get("function") or {}
        id, index, name = delta.get("id") or "", delta.get("index"), function.get("name") or ""
        piece: Any = function.get("arguments")
        piece = piece if isinstance(piece, str) else "" if piece is None else dump_json(piece).decode()
        candidates = [call for call in reversed(self._calls) if not id or call.id == id]
        call = next((call for call in candidates if call.index == index), None)
        if call is None and candidates and (index is None or not name):
            call = candidates[0]
        if call is None or (name and call.pieces and not id and self._is_another(call, name, piece)):
            self._calls.append(call := _Call(id, index))
        if name != call.name and not (call.name and call.pieces):
            call.name += name
        if piece:
            call.pieces.append(piece)
        if extra := delta.get("extra_content"):
            call.opaque = {"extra_content": extra}

    @staticmethod
    def _is_another(call: _Call, name: str, piece: str) -> bool:
        """With neither an id nor an index of its own, a second call shows only by its name or whole arguments."""
        if name != call.name:
            return True
        if not piece.startswith("{") or (earlier := _object("".join(call.pieces))) is None:
            return False
        return _object(piece) != earlier

    def parts(self) -> list[Part]:
        if self._refusal:
            raise Declined("".join(self._refusal))
        parts: list[Part] = []
        if self._thought or self._state:
            state = dict(self._state)
            thought = "".join(self._thought)
            if details := state.get("reasoning_details"):
                state.pop("field", None)
                thought = thought or "".join(d.get("text") or d.get("summary") or "" for d in details)
            parts.append(Reasoning(thought, state or None))
        if self._text:
            parts.append(Text("".join(self._text)))
        return parts + [parse_call(call.id, call.name, call.arguments(), call.opaque) for call in self._calls]

    def usage(self) -> Usage:
        used = self._usage
        prompt, completion = used.get("prompt_tokens") or 0, used.get("completion_tokens") or 0
        details = used.get("prompt_tokens_details") or {}
        reasoning = (used.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
        cached = used.get("prompt_cache_hit_tokens") or used.get("cached_tokens") or used.get("num_cached_tokens")
        apart = used.get("total_tokens") == prompt + completion + reasoning  # some count reasoning on the side
        cost = used.get("cost")
        return Usage(
            input_tokens=prompt,
            output_tokens=completion + reasoning * apart,
            cache_read_tokens=details.get("cached_tokens") or cached or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
            reasoning_tokens=reasoning,
            cost=float(cost) if isinstance(cost, int | float) and not used.get("is_byok") else None,
        )
