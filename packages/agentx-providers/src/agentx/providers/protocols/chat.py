"""Requests for OpenAI Chat Completions, and for the many servers that speak it."""

from agentx.components import Message, ModelRequest, Reasoning, Text, to_openai

from ..names import alias
from ..schemas import Schema, strict
from ..services import matches
from .chat_reply import ChatDecoder
from .codec import GO_ON, NOTHING, Codec, Json, Position, present, reasons, result_text
from .gemini import FOREIGN_SIGNATURE


class ChatCodec(Codec):
    path, field, decoder, valid_id = "/chat/completions", "messages", ChatDecoder, r".{1,40}"

    def check(self) -> None:
        if reasons(self.name) and self.settings.reasoning != "none":
            self.refuse(temperature=self.settings.temperature, top_p=self.settings.top_p)

    def head(self, request: ModelRequest) -> Json:
        settings, (instructions, schema) = self.settings, self.output(request)
        shape = {"name": "answer", "schema": schema, "strict": True}
        return {
            "model": self.name,
            "messages": [{"role": "system", "content": instructions}] if instructions else [],
            "tools": self.tools(request),
            "parallel_tool_calls": settings.parallel_tool_calls if request.tools else None,
            "response_format": {"type": "json_schema", "json_schema": shape} if schema else None,
            "max_completion_tokens" if reasons(self.name) else self.preset.max_tokens_field: settings.max_tokens,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "stop": list(settings.stop) or None,
            "reasoning_effort": settings.reasoning,
        }

    def declare(self, name: str, description: str, parameters: Schema) -> Json:
        exact = strict(parameters) if self.enforces_schemas else None
        function = {"name": name, "description": description, "parameters": exact or parameters}
        return {"type": "function", "function": function | {"strict": True} if exact else function}

    def varying(self, pieces: list[bytes], *, stream: bool, tail_moves: bool) -> Json:
        if stream and self.preset.stream_options:
            return {"stream": True, "stream_options": {"include_usage": True}}
        return {"stream": stream}

    def choose(self, choice: str) -> Json:
        named = choice not in ("auto", "none", "required")
        value = {"type": "function", "function": {"name": alias(choice)}} if named else choice
        return {} if choice == "auto" else {"tool_choice": value}

    def items(self, message: Message, position: Position) -> list[Json]:
        items = to_openai([message])
        if message.role == "assistant":
            return [self._assistant(items[0], message, position)]
        after_tool = position.previous is not None and position.previous.role == "tool"
        if message.role == "tool":
            for item, result in zip(items, message.results, strict=False):
                if result.is_error or not item["content"]:
                    item["content"] = result_text(result)
            first_user, after_tool = len(message.parts), len(items) > len(message.parts)
        else:
            first_user = 0
            if all(isinstance(part, Text) for part in message.parts):  # not every server takes a list
                items[0]["content"] = message.text or NOTHING
        if after_tool and not self.preset.user_after_tool:
            items.insert(first_user, {"role": "assistant", "content": GO_ON})
        return items

    def _assistant(self, item: Json, message: Message, position: Position) -> Json:
        calls = item.get("tool_calls")
        if not calls:
            item["content"] = item["content"] or NOTHING
        elif self.preset.requires_reasoning and self.preset.echo_reasoning:
            item["reasoning_content"] = ""
        for part in message.parts:
            if isinstance(part, Reasoning) and part.opaque:
                state = dict(part.opaque)
                if (field := state.pop("field", None)) and self.preset.echo_reasoning:
                    item[field] = part.text
                item |= state
        if calls:
            if not position.own and matches("^gemini-", self.name):
                calls[0]["extra_content"] = {"google": {"thought_signature": FOREIGN_SIGNATURE}}
            for written, call in zip(calls, message.calls, strict=True):
                written |= present(call.opaque or {})
        return item
