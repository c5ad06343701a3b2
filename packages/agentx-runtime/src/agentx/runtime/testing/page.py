"""A session as one HTML page that needs no network."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from agentx.components import NO_USAGE, Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, data_url, dump_json

from ..export_file import Export
from ..journal import entries as e
from ..journal.state import State
from ..names import child_id

_SAFE_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_Json = dict[str, Any]


def render_page(session: Export) -> str:
    """The session goes in as JSON, which the page's script only ever shows as text."""
    images: dict[str, int] = {}
    ids = {each.info.id for each in session.walk()}
    sessions = {each.info.id: _Timeline(each, ids, images).data for each in session.walk()}
    data = dump_json({"root": session.info.id, "sessions": sessions, "images": list(images)}).decode()
    style, script = (files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js"))
    policy = f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; script-src '{_hash(script)}'"
    escaped = data.replace("<", "\\u003c")
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>AgentX session</title>\n<style>{style}</style>\n<body>\n"
        f'<script type="application/json" id="data">{escaped}</script>\n<script>{script}</script>\n</body></html>\n'
    )


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


class _Timeline:
    """A step's request is given as the first n messages of a context, so the page grows no faster than the session."""

    def __init__(self, session: Export, sessions: set[str], images: dict[str, int]) -> None:
        self._id, self._sessions, self._images = session.info.id, sessions, images
        self._numbers: dict[int, tuple[int, Message]] = {}
        self._calls: dict[str, _Json] = {}
        self._requests: dict[str, _Json] = {}
        self._context: list[Message] | None = None
        self._steps, self._earlier = 0, NO_USAGE
        self._state = state = State()
        self.data: _Json = {"title": session.info.title, "messages": [], "contexts": [], "configs": [], "rows": []}
        for entry in session.entries:
            if row := self._row(entry):
                self.data["rows"].append(row)
                row["at"] = entry.at
            state.apply(entry)
        runs = state.runs.values()
        self.data |= {"status": state.run.status if state.run else "new", "seconds": sum(run.elapsed for run in runs)}
        self.data["usage"] = sum((run.usage for run in runs), NO_USAGE)

    def _row(self, entry: e.Entry) -> _Json | None:
        state = self._state
        match entry:
            case e.Applied() if item := state.queue.get(entry.input_id):
                kind = "steering" if entry.run_id in state.runs else "input"
                if kind == "input" and state.run:
                    self._earlier += state.run.usage
                return {"kind": kind, "parts": self._parts(item.content if entry.content is None else entry.content)}
            case e.Configured():
                self.data["configs"].append(entry)
                return {"kind": "config", "label": entry.model, "config": len(self.data["configs"]) - 1}
            case e.Replied():
                return self._step(entry)
            case e.ToolStarted() | e.ToolFinished():
                return self._call(entry)
            case e.Pending():
                row: _Json = {"kind": entry.kind.replace("_", " "), "label": "undecided"}
                self._requests[entry.id] = row | {"parts": self._parts([entry.call, Text(entry.question)])}
                return self._requests[entry.id]
            case e.Decided() if entry.pending_id in state.pending:
                row = self._requests[entry.pending_id]
                row |= {
                    "label": entry.verdict + (f" by {entry.by}" if entry.by else ""),
                    "seconds": entry.at - row["at"],
                }
                row["parts"] += self._parts(
                    [Text(entry.text or _json(entry.arguments or ""))] if entry.text or entry.arguments else []
                )
            case e.Compacted():
                what = f"{entry.cut} messages removed" if entry.cut else f"{len(entry.clipped)} results shortened"
                label = f"{entry.tier}: {what} at {entry.tokens_before:,} tokens"
                return {"kind": "compaction", "label": label, "parts": self._parts([Text(entry.summary)])}
            case e.Noted():
                return {"kind": "note", "label": entry.reason, "parts": self._parts(entry.content)}
            case e.Stopped():
                parts = self._parts([Text(entry.text or entry.next_action)])
                return {"kind": entry.status, "label": ", ".join(entry.blockers), "parts": parts}
            case e.Resumed() | e.Aborted() | e.Forked() | e.Imported():
                return {"kind": entry.type}
        return None

    def _step(self, entry: e.Replied) -> _Json:
        context, contexts = self._state.context, self.data["contexts"]
        if context.messages is not self._context:
            self._context = context.messages
            contexts.append([])
        contexts[-1] += map(self._number, context.messages[len(contexts[-1]) :])
        self._steps += 1
        run = self._state.run
        assert run
        spent = self._earlier + run.usage + entry.usage
        return {
            "kind": "model",
            "label": f"step {self._steps}",
            "message": self._number(entry.message),
            "seconds": entry.duration,
            "usage": entry.usage,
            "tokens": entry.usage.input_tokens or context.tokens,
            "spent": spent.cost,
            "config": len(self.data["configs"]) - 1,
            "saw": [len(contexts) - 1, len(context.messages)],
            "live": self._parts(self._state.snapshot),
        }

    def _call(self, entry: e.ToolStarted | e.ToolFinished) -> _Json | None:
        """One row for a call, made by its first entry and filled in by the rest."""
        call_id, name = (
            (entry.call.id, entry.call.name)
            if isinstance(entry, e.ToolStarted)
            else (entry.result.call_id, entry.result.name)
        )
        new = call_id not in self._calls
        row = self._calls.setdefault(call_id, {"kind": "tool", "label": name, "parts": []})
        if isinstance(entry, e.ToolFinished):
            row |= {"seconds": entry.duration, "error": entry.result.is_error}
            row["parts"] += self._parts(entry.result.content)
        else:
            row["parts"] = self._parts([Text(_json(entry.call.arguments))])
            if (child := child_id(self._id, entry.key)) in self._sessions:
                row |= {"kind": "subagent", "child": child}
        return row if new else None

    def _number(self, message: Message) -> int:
        if id(message) not in self._numbers:
            self._numbers[id(message)] = len(self._numbers), message  # held, so that its id is not reused
            self.data["messages"].append({"role": message.role, "parts": self._parts(message.parts)})
        return self._numbers[id(message)][0]

    def _parts(self, parts: Iterable[Part]) -> list[_Json]:
        shown: list[_Json] = []
        for part in parts:
            if isinstance(part, Text | Reasoning):
                shown += [{"style": part.type, "text": part.text}] if part.text else []
            elif isinstance(part, ToolCall):
                shown.append({"style": "call", "text": f"{part.name}({_json(part.arguments)})"})
            elif isinstance(part, ToolResult):
                shown += [
                    {"style": "call", "text": f"{part.name} {'failed' if part.is_error else 'returned'}:"},
                    *self._parts(part.content),
                ]
            elif isinstance(part, Image) and part.media_type in _SAFE_IMAGES:
                shown.append({"image": self._images.setdefault(data_url(part), len(self._images)), "text": "[image]"})
            else:
                shown.append({"style": "call", "text": repr(part)})
        return shown


def _json(value: Any) -> str:
    return dump_json(value).decode()
