"""One browser session as a Python object. The tools are thin calls to it, so both obey the same policy."""

import asyncio
import inspect
import json
import time
from collections.abc import Awaitable, Callable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, get_args

from agentx.components import Image, PerLoop, ToolError, ToolOutput, output, untrusted

from . import screenshots
from .controls import REACH_SECONDS, Value
from .elements import Locator, Table
from .engine import Engine, Key
from .failures import Stale
from .options import Location
from .script import API
from .views import clip, page_of, search

if TYPE_CHECKING:
    from .visit import Visit

T = TypeVar("T")
Target = str | Locator
"""A ref from a snapshot, or a `Locator`."""
Gesture = Literal["hover", "double_click", "right_click", "drag"]
Direction = Literal["down", "up", "bottom", "top", "left", "right"]
View = Literal["elements", "text", "links", "console", "network"]
MAX_WAIT = 120
STEPS = (
    *("open", "click", "type", "fill", "mouse", "press", "scroll", "upload", "answer", "wait"),
    *("switch_tab", "close_tab", "save_pdf", "evaluate"),
)


class BrowserSession:
    """One set of tabs and cookies. Get it from `Browser.session()`.

    An action returns what changed, with `data` for the host: its `steps`, and the `url`, `title`, `downloads` and
    open `dialog` after it. Every failure is a `ToolError`.
    """

    def __init__(self, engine: PerLoop[Engine], key: Key, state: MutableMapping[str, Any]) -> None:
        self._engine, self._key, self._state = engine, key, state

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if engine := self._engine.peek():
            await engine.release(self._key[1])

    @property
    def url(self) -> str:
        """Where the current tab was after the last call."""
        return str(self._state.get("url", ""))

    async def open(self, url: str, *, new_tab: bool = False) -> ToolOutput:
        """Go to a URL, or `back` or `forward`."""
        history = url in ("back", "forward")

        async def action(visit: "Visit") -> None:
            visit.record("open", url=url, new_tab=new_tab or None)
            if new_tab:
                visit.tab = await visit.tabs.new()
            await visit.navigate(url)

        async def work(visit: "Visit") -> ToolOutput:
            if not history:
                visit.settings.check_url(url)
            return await visit.act(lambda: action(visit))

        return await self._run(work, needs_page=history)

    async def click(self, target: Target) -> ToolOutput:
        """Click an element, once it is enabled, still and uncovered."""

        async def action(visit: "Visit") -> None:
            await (await visit.aim("click", target)).click()

        return await self._act(action)

    async def type(
        self, target: Target, text: str = "", *, secret: str | None = None, submit: bool = False
    ) -> ToolOutput:
        """Replace a field's text with `text` or a named secret. `submit` presses Enter afterwards."""

        async def action(visit: "Visit") -> None:
            details = {"text": None if secret else text, "secret": secret, "submit": submit or None}
            control = await visit.aim("type", target, **details)
            await control.enter(text, secret, visit.settings.secrets)
            if submit:
                await visit.page.keyboard.press("Enter")

        return await self._act(action)

    async def fill(self, target: Target, value: Value = "", *, secret: str | None = None) -> ToolOutput:
        """Set any field: text, an option's label or a list of them, or true or false for a checkbox."""
        return await self.fill_form([(target, value, secret)])

    async def fill_form(self, fields: Sequence[tuple[Target, Value, str | None]]) -> ToolOutput:
        """`fill` each (target, value, secret) in order, and wait for the page once."""

        async def action(visit: "Visit") -> None:
            for number, (target, value, secret) in enumerate(fields, 1):
                visit.progress = f"Stopped at field {number} of {len(fields)}. " if len(fields) > 1 else ""
                control = await visit.aim("fill", target, value=None if secret else value, secret=secret)
                await control.enter(value, secret, visit.settings.secrets)
            visit.progress = ""

        return await self._act(action, extra=len(fields))

    async def mouse(self, gesture: Gesture, target: Target, *, to: Target | None = None) -> ToolOutput:
        """Hover over, double-click or right-click an element, or drag it `to` another."""
        if gesture not in get_args(Gesture):
            raise ToolError(f"{gesture!r} is not a gesture. Choose from {', '.join(get_args(Gesture))}.")
        if (gesture == "drag") != (to is not None):
            raise ToolError("A drag needs `to`, and nothing else takes it.")

        async def action(visit: "Visit") -> None:
            onto, place = await visit.find(to) if to else (None, None)
            control = await visit.aim("mouse", target, gesture=gesture, to=place)
            if onto:
                await control.drag(onto)
            elif gesture == "hover":
                await control.handle.hover(timeout=REACH_SECONDS * 1000)
            else:
                await (control.click("right") if gesture == "right_click" else control.click(count=2))

        return await self._act(action)

    async def press(self, key: str, target: Target | None = None) -> ToolOutput:
        """Press a key or chord, such as `Escape` or `Control+a`, on an element or wherever the focus is."""

        async def action(visit: "Visit") -> None:
            if target:
                await (await visit.aim("press", target, key=key)).focus()
            else:
                visit.record("press", key=key)
            await visit.page.keyboard.press(key)

        return await self._act(action)

    async def scroll(self, direction: Direction = "down", target: Target | None = None) -> ToolOutput:
        """Scroll the page, or the part of it that holds an element."""

        async def action(visit: "Visit") -> str:
            if target:
                control = await visit.aim("scroll", target, direction=direction)
                percent = await control.handle.evaluate(f"(element, way) => {API}.scroll(element, way)", direction)
            else:
                visit.record("scroll", direction=direction)
                percent = await visit.page.evaluate(f"way => {API}.scroll(null, way)", direction)
            return f"Scrolled to {int(percent)}%."

        return await self._act(action)

    async def upload(self, target: Target, paths: Sequence[str]) -> ToolOutput:
        """Give files from the uploads folder to a file field, or to a button that asks for them."""

        async def action(visit: "Visit") -> None:
            files = visit.settings.files_to_upload(paths)
            control = await visit.aim("upload", target, paths=list(paths))
            if control.role == "file":
                return await control.handle.set_input_files(files)
            visit.tabs.chooser = None
            await control.click()
            await visit.tabs.until(lambda: visit.tabs.chooser, REACH_SECONDS)
            return await visit.tabs.give_files(files)

        return await self._act(action)

    async def answer(self, accept: bool, text: str | None = None) -> ToolOutput:
        """Answer the open dialog. `text` is for a prompt."""

        async def action(visit: "Visit") -> None:
            if not visit.tabs.dialogs:
                raise ToolError("No browser dialog is open. One that shows in the snapshot has buttons to click.")
            visit.record("answer", accept=accept, text=text)
            dialog = visit.tabs.dialogs.pop(0)
            await (dialog.accept(dialog.default_value if text is None else text) if accept else dialog.dismiss())

        return await self._act(action, past_dialogs=True)

    async def wait(self, text: str | None = None, *, gone: bool = False, seconds: float = 10) -> ToolOutput:
        """Wait for text to show or, if `gone`, to go. Without text, wait for the next change or a running download."""
        if not 0 <= seconds <= MAX_WAIT:
            raise ToolError(f"Wait between 0 and {MAX_WAIT} seconds.")
        wanted = " ".join((text or "").casefold().split())

        async def arrived(visit: "Visit") -> bool:
            snapshot = await visit.reader.read(visit.tab, plain=bool(wanted))
            if not wanted:
                return not visit.tabs.downloading and bool(snapshot.lines != visit.tab.shown or visit.tabs.saved)
            names = (element.name for element in snapshot.elements.values())
            return (wanted in " ".join(" ".join([*snapshot.lines, *names]).casefold().split())) != gone

        async def action(visit: "Visit") -> None:
            deadline = time.monotonic() + seconds
            while not await arrived(visit):
                if time.monotonic() < deadline:
                    await asyncio.sleep(0.05)
                elif wanted:
                    raise Stale(f"After {seconds:g} s, {text!r} {'is still' if gone else 'is not'} on the page.")
                else:
                    break
            visit.record("wait", text=text, gone=gone or None, seconds=seconds)

        return await self._act(action, extra=seconds)

    async def tabs(self) -> ToolOutput:
        """List the open tabs."""

        async def look(visit: "Visit") -> ToolOutput:
            lines = [
                f"{number}{' (current)' if tab is visit.tab else ''}: {tab.page.url} {tab.shown_at[1]}"
                for number, tab in visit.tabs.open.items()
            ]
            return output(
                untrusted("\n".join(clip(line, 300) for line in visit.settings.secrets.redact(lines)), "tabs")
            )

        return await self._look(look)

    async def switch_tab(self, number: int) -> ToolOutput:
        """Make another tab the current one."""

        async def action(visit: "Visit") -> None:
            visit.tab = visit.tabs.numbered(number)
            visit.record("switch_tab", number=number)
            visit.tab.shown, visit.tab.shown_at = None, ("", "")
            await visit.page.bring_to_front()

        return await self._act(action)

    async def close_tab(self, number: int) -> ToolOutput:
        """Close a tab, whatever it holds."""

        async def action(visit: "Visit") -> None:
            await visit.tabs.numbered(number).page.close()
            visit.record("close_tab", number=number)

        return await self._act(action, past_dialogs=True)

    async def save_pdf(self, name: str = "page.pdf") -> ToolOutput:
        """Print the page to a file in the downloads folder."""

        async def action(visit: "Visit") -> None:
            content = await visit.page.pdf(print_background=True)
            path = visit.downloads.reserve(f"{name.removesuffix('.pdf')}.pdf")
            path.write_bytes(content)
            visit.tabs.saved.append(path)
            visit.record("save_pdf", name=name)

        return await self._act(action)

    async def evaluate(self, script: str) -> ToolOutput:
        """Run JavaScript in the page, if the host set `javascript=True`."""

        async def action(visit: "Visit") -> str:
            if not visit.settings.options.get("javascript"):
                raise ToolError("The host has not allowed JavaScript.")
            visit.record("evaluate", script=script)
            value = json.dumps(await visit.page.evaluate(script), ensure_ascii=False, default=str)
            return untrusted(clip(value, visit.settings.page_size), "script")

        return await self._act(action)

    async def perform(self, step: Mapping[str, Any]) -> ToolOutput:
        """Repeat one of the `steps` that an action recorded."""
        arguments = dict(step)
        if (name := arguments.pop("action", None)) not in STEPS:
            raise ToolError(f"{name!r} is not a browser action. Choose from {', '.join(STEPS)}.")
        method: Callable[..., Awaitable[ToolOutput]] = getattr(self, name)
        try:
            arguments |= {key: Locator(**arguments[key]) for key in ("target", "to") if key in arguments}
            inspect.signature(method).bind(**arguments)
        except TypeError as error:
            raise ToolError(f"The {name} step is not valid: {error}.") from None
        return await method(**arguments)

    async def snapshot(self, view: View = "elements", *, find: str | None = None, page: int = 1) -> ToolOutput:
        """One page of a view, or of the lines in it that match `find`."""

        async def look(visit: "Visit") -> ToolOutput:
            if view == "elements" and not find:
                return output(await visit.show(page))
            lines = await visit.lines(view)
            body, hint = page_of(search(lines, find) if find else lines, page, visit.settings.page_size)
            return output(f"{untrusted(body, view)}\n{hint}".rstrip() if body else "Nothing found.")

        return await self._look(look)

    async def text(self) -> str:
        """The page's visible text, frames included."""
        return "\n".join(await self._look(lambda visit: visit.lines("text")))

    async def tables(self) -> list[Table]:
        """The page's visible tables and grids, frames included."""
        return (await self._look(lambda visit: visit.reader.read(visit.tab, plain=True))).tables

    async def screenshot(self, *, full_page: bool = False) -> Image:
        """A picture of the window, or of the top 2,000 pixels of the page."""
        return (await self.screenshot_part(1, full_page=full_page))[0]

    async def screenshot_part(self, part: int, *, full_page: bool = True) -> tuple[Image, int]:
        """One part of a tall picture, and the number of parts."""
        return await self._look(lambda visit: screenshots.capture(visit.page, visit.settings.secrets, full_page, part))

    async def save_login(self, path: Location) -> None:
        """Write cookies and local storage to a file for `storage_state`, readable only by its owner."""
        state = await self._look(lambda visit: visit.tabs.context.storage_state())
        file = Path(path)
        try:
            file.touch(0o600)
            file.chmod(0o600)  # it may have been there already
            file.write_text(json.dumps(state))
        except OSError as error:
            raise ToolError(f"{file} cannot be written: {error.strerror}.") from error

    async def _act(self, action: Callable[["Visit"], Awaitable[str | None]], **options: Any) -> ToolOutput:
        return await self._run(lambda visit: visit.act(lambda: action(visit), **options))

    async def _look(self, look: Callable[["Visit"], Awaitable[T]]) -> T:
        return await self._run(lambda visit: visit.guard(lambda: look(visit)))

    async def _run(self, work: Callable[["Visit"], Awaitable[T]], *, needs_page: bool = True) -> T:
        known, latest = dict(self._state), dict[str, Any]()

        async def resumed(visit: "Visit") -> T:
            visit.reader.next_ref = max(visit.reader.next_ref, known.get("next_ref", 1))
            if needs_page and not visit.alive:
                if not known.get("url"):
                    raise ToolError("No page is open. Use browser_open first.")
                raise ToolError(
                    "The browser has restarted, so its pages, refs and logins are gone and nothing was done. "
                    f"Use browser_open to start again. The last page was:\n{untrusted(known['url'], 'address')}"
                )
            try:
                return await work(visit)
            finally:
                latest.update(next_ref=visit.reader.next_ref, url=visit.url or known.get("url", ""))

        try:
            return await (await self._engine.get()).run(self._key, resumed)
        finally:
            # Journaled, so that a run resumed in another process never gives an old ref to a new element.
            self._state.update({key: value for key, value in latest.items() if self._state.get(key) != value})
