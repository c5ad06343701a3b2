"""Operating one element the way a person would."""

import asyncio
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from agentx.components import ToolError

from .failures import Unusable
from .script import API
from .secrets import Secrets

if TYPE_CHECKING:
    from playwright.async_api import ElementHandle, Frame

Value = str | bool | list[str]
REACH_SECONDS = 3
"""How long an element gets to become enabled, still and uncovered."""
_WAIT = REACH_SECONDS * 1000
_SWITCH = {"true": True, "yes": True, "on": True, "checked": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True, slots=True)
class Control:
    handle: "ElementHandle"
    frame: "Frame"
    role: str

    async def click(self, button: Literal["left", "right"] = "left", count: int = 1) -> None:
        facts = await self._aim()
        if facts["behindLabel"]:
            # A styled checkbox. The middle of its label may be a link, so only check that the label can be reached.
            label = (await self.handle.evaluate_handle(f"element => {API}.labelsOf(element)[0]")).as_element()
            await (label or self.handle).hover(timeout=_WAIT)
            await self.handle.wait_for_element_state("enabled", timeout=_WAIT)
            await self.handle.evaluate("element => element.click()")
        else:
            await self.handle.click(button=button, click_count=count, position=facts["spot"], timeout=_WAIT)

    async def drag(self, onto: "Control") -> None:
        mouse = self.frame.page.mouse
        await self._aim()
        await self.handle.hover(timeout=_WAIT)
        await mouse.down()
        try:
            await onto.handle.scroll_into_view_if_needed(timeout=_WAIT)
            if not (box := await onto.handle.bounding_box()):
                raise ToolError("The place to drop on is not visible.")
            await mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=5)
        finally:
            await mouse.up()

    async def focus(self) -> None:
        """Keys go wherever the focus is, so be sure that it is here."""
        if not await self.handle.evaluate("it => (it.focus(), it.contains(it.getRootNode().activeElement))"):
            raise Unusable("That element cannot take the focus.")

    async def enter(self, value: Value, secret: str | None, secrets: Secrets) -> None:
        if secret is None:
            return await self._fill(value)
        if value:
            raise ToolError("Give either text or a secret's name, not both.")
        # The frame's address comes from the browser, and the handle dies with its document.
        text = secrets.value_for(secret, self.frame.url)
        await self.handle.wait_for_element_state("editable", timeout=_WAIT)
        if not await self.handle.evaluate(f"(element, text) => {API}.typeSecret(element, text)", text):
            raise ToolError("That element does not take text.")
        return None

    async def _type(self, text: str, one_character: bool) -> None:
        if one_character and len(text) > 1:  # the first box of a code, which passes the focus along
            await self.handle.fill("", timeout=_WAIT)
            await self.frame.page.keyboard.type(text)
            return
        await self.handle.fill(text, timeout=_WAIT)
        if text:  # older search boxes listen for keys, not for input
            await self.handle.evaluate(
                "(element, key) => void element.dispatchEvent(new KeyboardEvent('keyup', {key, bubbles: true}))",
                text[-1],
            )

    async def _fill(self, value: Value) -> None:
        facts = await self._aim()
        if self.role in ("checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"):
            wanted = _SWITCH.get(str(value).lower())
            if wanted is None or (facts["checked"] and not wanted and "radio" in self.role):
                raise ToolError("A checkbox takes true or false, and a radio button true.")
            if facts["checked"] != wanted:
                await self.click()
        elif facts["tag"] == "select":
            await self._select(value if isinstance(value, list) else [str(value)])
        elif isinstance(value, str):
            await self._type(value, facts["oneCharacter"])
        else:
            raise ToolError("This field takes text.")

    async def _select(self, wanted: list[str]) -> None:
        if len(wanted) > 1 and self.role != "listbox":
            raise ToolError("This field takes one option.")
        deadline = time.monotonic() + REACH_SECONDS  # another field may have just begun to load these options
        while True:
            options = (await self._aim())["options"]
            # Later entries win: an exact label, before a value, before a label in another case.
            known = {label.casefold(): at for at, (label, _) in enumerate(options)}
            known |= {value: at for at, (_, value) in enumerate(options)}
            known |= {label: at for at, (label, _) in enumerate(options)}
            chosen = [known.get(item, known.get(item.casefold(), -1)) for item in wanted]
            if -1 not in chosen:
                await self.handle.select_option(index=chosen, timeout=_WAIT)
                return
            if time.monotonic() > deadline:
                missing, labels = wanted[chosen.index(-1)], [label for label, _ in options]
                near = [label for label in labels if missing.casefold() in label.casefold()] or labels
                raise Unusable(f"There is no option {missing!r}. There are: {' | '.join(near[:300])}")
            await asyncio.sleep(0.05)

    async def _aim(self) -> dict[str, Any]:
        facts: dict[str, Any] = await self.handle.evaluate(f"element => {API}.aim(element)")
        return facts
