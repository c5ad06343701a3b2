"""Outside text as Textual content. It never passes through markup, and never keeps a control character."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from textual.content import Content

from ..terminal import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

_PIECE = 2000
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-primary"}


def plain(text: str, style: str = "") -> Content:
    return Content.styled(printable(text).expandtabs(4), style)


def clipped(text: str, lines: int = 200, characters: int = 20_000) -> str:
    shown = "\n".join(text[:characters].split("\n")[:lines])
    return text if shown == text else f"{shown}\n… {len(text) - len(shown):,} more characters"


def diff(text: str) -> Content:
    lines = printable(text).rstrip("\n").split("\n")
    return Content("\n").join(plain(line, _DIFF_STYLES.get(line[:1], "")) for line in lines)


def markdown(text: str, width: int) -> Content:
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.text import Text

    console = Console(width=width)
    # Raw HTML would vanish from the screen, so it is shown as the text that it is.
    document = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    document.parsed = _parse(printable(text))
    # Markdown can spell a control character as an entity or in a link, so the output is checked too.
    drawn = Text.assemble(*((printable(part.text), part.style or "") for part in console.render(document)))
    lines = Content.from_rich_text(drawn).split()
    filled = [number for number, line in enumerate(lines) if line.plain.strip()] or [0]
    return Content("\n").join(line.rstrip() for line in lines[filled[0] : filled[-1] + 1])


def pieces(text: str) -> Iterator[str]:
    """Cut long Markdown between blocks, list items or lines of code, so that a delta redraws only the last piece."""
    if len(text) <= _PIECE:
        yield text
        return
    lines = text.split("\n")
    cuts: list[tuple[int, str, str]] = []  # a line, and what closes and reopens the block around it
    for token in _parse(text):
        if token.map and (token.level == 0 or (token.level == 1 and token.type == "list_item_open")):
            first, end = token.map
            cuts.append((first, "", ""))
            if token.type == "fence":
                cuts += [(line, f"\n{token.markup}", f"{lines[first]}\n") for line in range(first + 40, end - 1, 40)]
    start, head = 0, ""
    for line, close, reopen in cuts:
        # The last line is still being written, so what it starts is not certain yet.
        if line < len(lines) - 1 and sum(map(len, lines[start:line])) > _PIECE // 2:
            yield head + "\n".join(lines[start:line]) + close
            start, head = line, reopen
    yield head + "\n".join(lines[start:])


def _parse(text: str) -> "list[Token]":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).parse(text)
