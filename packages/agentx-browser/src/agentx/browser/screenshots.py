"""Pictures of a page that every provider accepts, with secrets covered."""

import math
from typing import TYPE_CHECKING, Any

from agentx.components import Image, ToolError

from .secrets import Secrets

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page

MAX_SIDE = 2000  # the least that providers allow, once a conversation holds many images
MAX_BYTES = 3_500_000  # under 5 MB as base64
_SIZE = "({scrollWidth: w, scrollHeight: h} = document.scrollingElement ?? document.documentElement) => [w, h]"


async def capture(page: "Page", secrets: Secrets, full_page: bool, part: int) -> tuple[Image, int]:
    """One part of the picture, and how many there are. A tall page is cut up, since shrinking it blurs the text."""
    width, height = await page.evaluate(f"({_SIZE})()" if full_page else "[innerWidth, innerHeight]")
    parts = math.ceil(height / MAX_SIDE)
    if not 1 <= part <= parts:
        raise ToolError(f"There is no part {part}. The last is {parts}.")
    top = (part - 1) * MAX_SIDE
    options: dict[str, Any] = {
        "clip": {"x": 0, "y": top, "width": min(width, MAX_SIDE), "height": min(height - top, MAX_SIDE)},
        "full_page": full_page,
        "scale": "css",
        "mask": await _showing_secrets(page, secrets),
    }
    data = await page.screenshot(**options)
    if len(data) <= MAX_BYTES:
        return Image(data), parts
    return Image(await page.screenshot(type="jpeg", quality=60, **options), "image/jpeg"), parts


async def _showing_secrets(page: "Page", secrets: Secrets) -> list["Locator"]:
    found = []
    for frame in [frame for frame in page.frames if frame.url] if secrets.named else []:
        fields = frame.locator("input, textarea")
        values = await fields.evaluate_all("fields => fields.map(field => field.value)")
        found += [fields.nth(at) for at, value in enumerate(values) if secrets.redact(value) != value]
        found += [frame.get_by_text(secret.value) for secret in secrets.named.values()]
        found.append(frame.locator("[data-agentx-secret]"))
    return found
