"""The research scene's inputs and outputs."""

import datetime
import re
from dataclasses import dataclass

from pydantic import BaseModel, Field

MAX_SOURCES = 50


@dataclass(frozen=True)
class Page:
    """What the `read` port gives for a web page, a feed's entry or a PDF. Only a PDF has several `texts`."""

    address: str
    texts: tuple[str, ...]
    title: str = ""
    date: datetime.date | None = None
    paged: bool = False
    problem: str | None = None


class Question(BaseModel):
    question: str = Field(min_length=1, max_length=2000, pattern=r"\S")
    sources: list[str] = Field(
        min_length=1, max_length=MAX_SOURCES, description="addresses or files: pages, feeds, PDFs"
    )
    max_age_days: int = Field(365, ge=0, description="a source older than this is flagged as stale")


class Cited(BaseModel):
    source: str = Field(description="the source's id, such as S1")
    quote: str = Field(description="its exact words")


class Statement(BaseModel):
    text: str
    quotes: list[Cited] = Field(default_factory=list, max_length=20)


class Draft(Question):
    claims: list[Statement] = Field(max_length=200)


class Source(BaseModel):
    id: str
    address: str
    title: str = ""
    date: datetime.date | None = None
    stale: bool = False
    duplicate_of: str | None = None
    problem: str | None = None

    @property
    def flags(self) -> list[str]:
        duplicate = self.duplicate_of and f"duplicate of {self.duplicate_of}"
        return [flag for flag in (self.stale and "stale", duplicate, self.problem) if flag]


class Quote(BaseModel):
    """A verified quote has the source's own spelling."""

    source: str
    text: str
    verified: bool
    date: datetime.date | None = None
    page: int | None = None


class Claim(BaseModel):
    text: str
    supported: bool
    reason: str | None = None
    quotes: list[Quote]


class Brief(BaseModel):
    """Print it for Markdown. Without a model it has `passages` and no `claims`."""

    question: str
    claims: list[Claim] = Field(default_factory=list)
    passages: list[Quote] = Field(default_factory=list)
    sources: list[Source]

    def __str__(self) -> str:
        flags = {source.id: source.flags for source in self.sources}

        def cite(quote: Quote) -> str:
            where = [quote.source, str(quote.date or "undated"), *([f"page {quote.page}"] if quote.page else [])]
            return f'"{_plain(quote.text)}" ({_plain(", ".join(where + flags[quote.source]))})'

        lines = [f"# {_plain(self.question)}", ""]
        for claim in self.claims:
            mark = "" if claim.supported else f"**Unsupported ({claim.reason}):** "
            lines += [f"- {mark}{_plain(claim.text)}", *(f"  - {cite(q)}" for q in claim.quotes if q.verified)]
        lines += [f"- {cite(passage)}" for passage in self.passages]
        lines += (
            ["", "## Sources", ""]
            if self.claims or self.passages
            else ["Nothing relevant was found.", "", "## Sources", ""]
        )
        for source in self.sources:
            about = filter(None, [source.title, source.address, str(source.date or "undated"), *source.flags])
            lines.append(f"- {source.id}: {_plain(', '.join(about))}")
        return "\n".join(lines)


def _plain(text: str) -> str:
    """One line, in which nothing is Markdown or HTML."""
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", " ".join(text.split()))
