"""The screen and its keys. It takes input at once, while the runtime is still being imported behind it."""

import argparse
import asyncio
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static
from textual.worker import Worker, WorkerError

from .prompt import Prompt
from .request import RequestPanel
from .text import plain
from .transcript import Transcript

if TYPE_CHECKING:
    from agentx.runtime import Pending

    from .conversation import Conversation


class ChatApp(App[Exception]):
    """`run()` returns the error that kept the chat from starting, if there was one."""

    TITLE = "AgentX"
    CSS_PATH = "chat.tcss"
    AUTO_FOCUS = "Prompt"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "interrupt"),
        Binding("ctrl+c", "cancel", priority=True),
        Binding("ctrl+d", "leave", priority=True),
        Binding("ctrl+o", "details"),
        Binding("pageup", "page('up')", priority=True),
        Binding("pagedown", "page('down')", priority=True),
    ]

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self._args = args
        self._menu, self._activity = Static(id="menu"), Static(id="activity")
        self._model, self._figures = Static("Starting…", id="model"), Static(id="figures")
        self._serving: Worker[None] | None = None
        self._shown = ("", "", "")
        self.transcript, self.request, self.prompt = Transcript(), RequestPanel(), Prompt(self._menu)
        self.conversation: Conversation | None = None
        self.ready = asyncio.Event()
        self.typed: asyncio.Queue[tuple[str, Pending | None]] = asyncio.Queue()
        """What the user sent, each with the request that was on screen at the time."""

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self.request, self._activity, self._menu, self.prompt)
        yield Horizontal(self._model, self._figures, id="status")

    def on_ready(self) -> None:
        self._serving = self.run_worker(self._serve())

    async def on_unmount(self) -> None:
        if self._serving:
            self._serving.cancel()
            with suppress(WorkerError):
                await self._serving.wait()

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.action_say(message.text)

    def show_status(self, model: str, figures: str, activity: str) -> None:
        if self._shown != (shown := (model, figures, activity)):
            self._shown, self._activity.display = shown, bool(activity)
            for widget, text in zip((self._model, self._figures, self._activity), shown, strict=True):
                widget.update(plain(text))

    def warn(self, text: str) -> None:
        """Safe from any thread."""
        self.call_later(self.transcript.problem, text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave":
            return not self.prompt.text
        return action != "page" or len(self.screen_stack) == 1

    def action_say(self, text: str) -> None:
        self.transcript.to_latest()
        self.typed.put_nowait((text, self.request.pending))

    def action_interrupt(self) -> None:
        self.prompt.focus()
        if self.conversation and self.ready.is_set() and self.conversation.session.status != "new":
            self.conversation.watch(self.conversation.session.abort())

    def action_cancel(self) -> None:
        """Copy a selection, or clear the input, or interrupt, or leave: the first that applies."""
        if selected := self.screen.get_selected_text() or self.prompt.selected_text:
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
        elif self.prompt.text:
            self.prompt.clear()
        elif self.conversation and self.ready.is_set() and self.conversation.session.status == "running":
            self.action_interrupt()
        else:
            self.exit()

    def action_leave(self) -> None:
        self.exit()

    def action_details(self) -> None:
        self.transcript.toggle_all()

    def action_page(self, way: str) -> None:
        detail = self.request.query_one(VerticalScroll)
        target = detail if self.request.pending and detail.max_scroll_y else self.transcript
        target.action_page_up() if way == "up" else target.action_page_down()

    async def _serve(self) -> None:
        startup = await asyncio.to_thread(import_module, f"{__package__}.startup")
        from agentx.core import AgentXError

        try:
            await startup.serve(self, self._args)
        except AgentXError as error:
            self.exit(error)
