"""Why an action failed, in words that a model can act on."""

import re

from agentx.components import ToolError, untrusted

from .secrets import Secrets
from .views import clip

LOST = "The browser closed unexpectedly, so its pages and logins are gone. Use browser_open to start again."
STALE = "is no longer on the page, or now stands for something else, so nothing was done to it"
# In Playwright's log of its attempts. It cuts an element's text short, maybe through a secret, so only the tag is kept.
_OBSTACLE = re.compile(r"(<[^>…\n]*>?).* intercepts pointer events|element is (not \w+|outside of the viewport)")


class Stale(ToolError):
    """The page is not as the caller thinks, so the error comes with a fresh snapshot."""


class Unusable(ToolError):
    """Likewise, and its text comes partly from the page."""


class Asked(ToolError):
    """A dialog is open, and the page stands still until it is answered."""


def reason(error: Exception, secrets: Secrets) -> str:
    text = secrets.redact(str(error))
    if isinstance(error, Stale):
        return text
    if "not attached" in text:
        return f"The element {STALE}."
    # Once the button has gone down, earlier obstacles no longer mean that nothing happened.
    if obstacles := _OBSTACLE.findall(text.rpartition("performing click action")[2]):
        cover, state = obstacles[-1]
        how = f"covered by {untrusted(clip(cover, 120), 'page')}" if cover else state
        return f"Nothing was done: the element was {how}."
    if isinstance(error, TimeoutError) or "Timeout" in text:
        return "The page took too long, so the action may be incomplete."
    if "SOCKS" in text:
        return "The address is not allowed or could not be reached."
    return "That failed:\n" + untrusted(clip(re.sub(r"^\w+\.\w+: ", "", text.partition("\n")[0]), 4000), "page")
