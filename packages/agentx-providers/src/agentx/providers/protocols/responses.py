"""OpenAI's Responses API, with nothing stored at the service."""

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
    data_url,
    dump_json,
    parse_call,
)

from ..failures import Declined, Unusable, reported
from ..names import alias
from ..schemas import Schema, strict
from ..services import matches
from .codec import NOTHING, Codec, Decoder, Json, Position, present, reasons, result_text


class ResponsesDecoder(Decoder):
    def __init__(self, emit: Emit, checksum: int) -> None:
        super().__init__(emit, checksum)
        self._items: list[Json] = []
        self._unfinished: list[str] = []
        self._usage: Json = {}

    def event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            if piece := event.get("delta"):
                self.streamed.add(Text)
                self._unfinished.append(piece)
                self.emit(TextDelta(piece))
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self.streamed.add(Reasoning)
            self.emit(ReasoningDelta(event["delta"]))
        elif kind == "response.output_item.done":  # only this copy of a reasoning item is sure to be whole
            self._items.append(event["item"])
            if event["item"].get("type") == "message":
                self._unfinished.clear()
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self.whole({"status": kind.removeprefix("response."), **event["response"]})
        elif kind == "error" or event.get("error"):
            raise reported(event.get("error") or event)

    def whole(self, body: Json) -> None:
        self._usage = body.get("usage") or {}
        if body.get("error"):
            raise reported(body["error"])
        status = body.get("status")
        if status in ("failed", "cancelled", "queued", "in_progress"):
            raise Unusable(f"The response is {status}.")
        if (body.get("incomplete_details") or {}).get("reason") == "content_filter":
            raise Declined("content_filter")
        rest = (body.get("output") or [])[len(self._items) :]
        if self._unfinished and not any(item.get("type") == "message" for item in rest):
            rest.insert(0, {"type": "message", "content": [{"text": "".join(self._unfinished)}]})
        self._items += rest
        self.ended, self.finish = True, "length" if status == "incomplete" else "stop"

    def parts(self) -> list[Part]:
        return [self._part(item) for item in self._items]

    @staticmethod
    def _part(item: Json) -> Part:
        kind, content = item.get("type"), item.get("content") or ()
        state = {key: item[key] for key in ("id", "phase") if item.get(key)} or None
        if kind == "function_call":
            return parse_call(item.get("call_id") or "", item["name"], item.get("arguments"), state)
        if kind == "message":
            if refusal := "".join(part.get("refusal") or "" for part in content):
                raise Declined(refusal)
            return Text("".join(part.get("text") or "" for part in content), state)
        if kind != "reasoning":  # a hosted tool's item goes back as it came
            return Reasoning("", item)
        text = "\n\n".join(part.get("text") or "" for part in item.get("summary") or content)
        return Reasoning(text, present({**item, "status": None, "summary": item.get("summary") or []}))

    def usage(self) -> Usage:
        used = self._usage
        details = used.get("input_tokens_details") or {}
        return Usage(
            input_tokens=used.get("input_tokens") or 0,
            output_tokens=used.get("output_tokens") or 0,
            cache_read_tokens=details.get("cached_tokens") or 0,
            cache_write_tokens=details.get("cache_write_tokens") or 0,
            reasoning_tokens=(used.get("output_tokens_details") or {}).get("reasoning_tokens") or 0,
        )


class ResponsesCodec(Codec):
    path, field, decoder, valid_id = "/responses", "input", ResponsesDecoder, r"[A-Za-z0-9_-]{1,64}"

    def check(self) -> None:
        self.refuse(stop=self.settings.stop)
        if reasons(self.name) and self.settings.reasoning != "none":
            self.refuse(temperature=self.settings.temperature, top_p=self.settings.top_p)

    def head(self, request: ModelRequest) -> Json:
        settings, (instructions, schema) = self.settings, self.output(request)
        shape = {"type": "json_schema", "name": "answer", "schema": schema, "strict": True}
        effort = present({"effort": settings.reasoning, "summary": None if settings.reasoning == "none" else "auto"})
        return {
            "model": self.name,
            "store": False,
            "include": None if matches("^gpt-[34]|^chatgpt|-chat", self.name) else ["reasoning.encrypted_content"],
            "instructions": instructions or None,
            "tools": self.tools(request),
            "parallel_tool_calls": settings.parallel_tool_calls if request.tools else None,
            "text": {"format": shape} if schema else None,
            "max_output_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "reasoning": effort if settings.reasoning else None,
        }

    def declare(self, name: str, description: str, parameters: Schema) -> Json:
        exact = strict(parameters) if self.enforces_schemas else None
        function = {"name": name, "description": description, "parameters": exact or parameters}
        return {"type": "function", **function, "strict": exact is not None}

    def choose(self, choice: str) -> Json:
        named = choice not in ("auto", "none", "required")
        return (
            {}
            if choice == "auto"
            else {"tool_choice": {"type": "function", "name": alias(choice)} if named else choice}
        )

    def items(self, message: Message, position: Position) -> list[Json]:
        if message.role == "assistant":
            return _assistant(message)
        if message.role == "tool":
            return [_result(result) for result in message.results]
        return [{"role": "user", "content": _content(message.parts)}]


def _assistant(message: Message) -> list[Json]:
    items: list[Json] = []
    # An item's id ties it to the reasoning before it, so the two are sent together or not at all.
    tied = False
    for part in message.parts:
        if isinstance(part, Reasoning) and (state := part.opaque):
            if state.get("type") == "reasoning":
                tied = bool(state.get("encrypted_content") or state.get("content"))
            items += [state] if tied else []
        elif isinstance(part, ToolCall):
            call = {"call_id": part.id, "name": part.name, "arguments": dump_json(part.arguments).decode()}
            items.append({"type": "function_call", **call, **((tied and part.opaque) or {})})
        elif isinstance(part, Text) and (part.text or (tied and part.opaque)):
            state = part.opaque or {}
            identity = {"id": state["id"], "status": "completed"} if tied and "id" in state else {}
            items.append(_said(part.text) | identity | present({"phase": state.get("phase")}))
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    return items or [_said(NOTHING)]


def _said(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content}


def _result(result: ToolResult) -> Json:
    text = result_text(result)
    media = [part for part in result.content if not isinstance(part, Text)]
    output = _content((Text(text), *media) if result.is_error else result.content) if media else text
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def _content(parts: tuple[Part, ...]) -> list[Json]:
    content: list[Json] = []
    for part in parts:
        if isinstance(part, Text) and part.text:
            content.append({"type": "input_text", "text": part.text})
        elif isinstance(part, Image):
            content.append({"type": "input_image", "image_url": data_url(part), "detail": "auto"})
        elif isinstance(part, File):
            name = part.name if "." in part.name else f"{part.name}.pdf"
            content.append({"type": "input_file", "filename": name, "file_data": data_url(part)})
    return content or [{"type": "input_text", "text": NOTHING}]
