"""A session's events as rows. A stored session and a live one go the same way."""

from agentx.components import Content, Message, Reasoning, Text
from agentx.runtime import Event, Nested

from ..terminal import one_line
from ..wording import call_line, tokens
from .mentions import attachment_name
from .rows import Answer, Call, Row, Said, Thought
from .text import pieces
from .transcript import Transcript


class Narrator:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._inputs: dict[str, tuple[Content, ...]] = {}
        self._calls: dict[str, Call] = {}
        self._draft: list[Row] = []
        """The rows of the reply that is streaming."""
        self.progress = ""
        """The model's word on a download or a retry."""

    def show(self, event: Event) -> None:
        transcript, self.progress = self._transcript, ""
        if event.type == "text_delta":
            self._extend(Answer, event.text)
        elif event.type == "reasoning_delta":
            self._extend(Thought, event.text)
        elif event.type == "reset":
            self._end_draft(keep=event.reason == "interrupted")
        elif event.type == "replied":
            self._reply(event.message)
        elif event.type == "input":
            self._inputs[event.id] = event.content
        elif event.type == "applied" and (content := self._inputs.pop(event.input_id, None)):
            transcript.add(Said("\n".join(map(_user_line, content))))
        elif event.type == "imported":
            for message in event.messages:
                if message.role == "assistant":
                    self._reply(message)
                elif message.text:
                    transcript.add(Said(message.text))
        elif event.type == "progress" and event.call_id is None:
            self.progress = event.text
        elif event.type == "progress" and (row := self._calls.get(event.call_id or "")):
            row.text = event.text
            transcript.changed(row)
        elif isinstance(event, Nested) and (row := self._calls.get(event.call_id)) and (step := _step(event)):
            row.steps.append(step)
            transcript.changed(row)
        elif event.type == "tool_finished" and (row := self._calls.pop(event.result.call_id, None)):
            row.result = event.result
            row.expanded = row.expanded or bool(row.change) or row.call.name == "todo_write"
            transcript.changed(row)
        elif event.type == "compacted":
            transcript.note(f"Compacted the context ({event.tier}) from {tokens(event.tokens_before)} tokens.")
        elif event.type == "stopped":
            self._end_draft(keep=True)
            if event.status == "failed":
                transcript.problem(event.next_action)
            elif event.status == "canceled":
                transcript.note("Interrupted.")
            elif set(event.blockers) - {"approval", "question", "unknown_outcome"}:
                transcript.problem(f"Stopped ({', '.join(event.blockers)}). Send a message to go on.")

    def _extend(self, kind: type[Row], text: str) -> None:
        if not (self._draft and isinstance(self._draft[-1], kind)):
            self._start(kind())
        row = self._draft[-1]
        row.text += text
        if kind is Answer and "\n" in text:
            row.text, *rest = pieces(row.text)
            for piece in rest:
                self._start(Answer(piece))
        self._transcript.changed(row)

    def _start(self, row: Row) -> None:
        self._draft.append(row)
        self._transcript.add(row)

    def _end_draft(self, *, keep: bool) -> None:
        self._transcript.drop([] if keep else self._draft)
        self._draft = []

    def _reply(self, message: Message) -> None:
        if not self._draft:  # it was stored, or made by another process
            if thinking := "".join(part.text for part in message.parts if isinstance(part, Reasoning)):
                self._extend(Thought, thinking)
            if message.text.strip():
                self._extend(Answer, message.text)
        self._end_draft(keep=True)
        for call in message.calls:
            self._calls[call.id] = Call(call=call)
            self._transcript.add(self._calls[call.id])


def _user_line(part: Content) -> str:
    if not isinstance(part, Text):
        return f"+ {part.media_type}"
    return f"+ {name}" if (name := attachment_name(part.text)) else part.text


def _step(event: Event) -> str:
    if isinstance(event, Nested):
        step = _step(event.event)
        return step and f"{event.agent}: {step}"
    if event.type == "tool_started":
        return call_line(event.call)
    return one_line(event.message.text) if event.type == "replied" else ""
