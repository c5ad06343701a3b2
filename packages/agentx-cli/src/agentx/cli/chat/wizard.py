"""Adding a model: choose where it runs, fill in the rest, and see it answer before anything is saved."""

import asyncio
import os
from dataclasses import dataclass
from typing import Any, ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Static

from agentx.components import Message, Model, ModelEvent, ModelRequest
from agentx.core import AgentXError, InvalidArgument
from agentx.providers import presets

from ..models import ModelEntry, checked_entry, save_model
from .dialogs import pick
from .text import plain

EMBEDDED_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CUSTOM = "custom"


@dataclass(frozen=True)
class Added:
    name: str
    entry: ModelEntry
    model: Model


async def add_model(app: App[Any]) -> Added | None:
    options = {CUSTOM: "A server of your own (any OpenAI-compatible base URL)", "local": "The embedded model (no key)"}
    options |= {name: name for name in presets() if name not in options}
    while provider := await pick(app, "Where does your model run?", options):
        if added := await app.push_screen_wait(ModelForm(provider)):
            return added
    return None


class ModelForm(ModalScreen[Added | None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]
    AUTO_FOCUS = "Input"

    def __init__(self, provider: str) -> None:
        super().__init__()
        self._provider = provider

    def compose(self) -> ComposeResult:
        preset = presets().get(self._provider)
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title, dialog.border_subtitle = plain(self._provider), "Enter goes on, Esc goes back"
            if preset is None or (self._provider != "local" and not (preset.base_url and preset.needs_key)):
                usual = (preset and preset.base_url) or ""
                yield from _field("base_url", "Base URL", value=usual, placeholder="https://host/v1")
            if self._provider == "local":
                yield from _field("model", "Hugging Face id or folder (this one is 3.4 GB)", value=EMBEDDED_MODEL)
            else:
                yield from _field("model", "Model name")
            if preset is None or preset.needs_key:
                variable = preset and preset.key_variable
                empty = "optional" if not preset else f"empty uses {variable}" if os.environ.get(variable or "") else ""
                yield from _field("key", "API key", password=True, placeholder=empty)
            if preset is None:
                yield from _field("context_window", "Context window in tokens", placeholder="optional", type="integer")
            yield Static(id="outcome")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self.query(Input).last():
            self._test({field.id or "": field.value.strip() for field in self.query(Input)})
        else:
            self.focus_next()

    @work(exclusive=True)
    async def _test(self, values: dict[str, str]) -> None:
        outcome = self.query_one("#outcome", Static)

        def show(event: ModelEvent) -> None:
            if event.type == "progress":
                outcome.update(plain(event.text))

        outcome.update("Testing the connection…")
        key = values.pop("key", "")
        try:
            if empty := [name for name in ("base_url", "model") if values.get(name) == ""]:
                raise InvalidArgument(f"Fill in the {empty[0].replace('_url', ' URL')} first.")
            provider = "openai-chat" if self._provider == CUSTOM else self._provider
            values["model"] = f"{provider}:{values['model'].removeprefix(provider + ':')}"
            entry = checked_entry(**{name: value for name, value in values.items() if value})
            model = await asyncio.to_thread(entry.open, key)
            try:
                await model.respond(ModelRequest(messages=[Message.user("Reply with the one word OK.")]), show)
                name = save_model(entry, key)
            except BaseException:
                await model.aclose()
                raise
        except AgentXError as error:
            outcome.update(plain(str(error), "$text-error"))
        else:
            self.dismiss(Added(name, entry, model))


def _field(name: str, label: str, **options: Any) -> ComposeResult:
    yield Label(label)
    yield Input(id=name, compact=True, **options)
