"""How much text a tool shows at once, and how it says that there is more."""

MAX_CHARS = 30_000


def noted(text: str, *notes: str) -> str:
    """Text followed by our own remarks about it, each in brackets on its own line."""
    remarks = "\n".join(f"[{note}]" for note in notes if note)
    return text + ("\n" if text and remarks and not text.endswith("\n") else "") + remarks


def clipped(text: str, advice: str, limit: int = MAX_CHARS) -> str:
    """The start of `text`. If that is not all of it, `advice` says how to get the rest."""
    return text if len(text) <= limit else noted(text[:limit], f"Cut at {limit} of {len(text)} characters. {advice}")
