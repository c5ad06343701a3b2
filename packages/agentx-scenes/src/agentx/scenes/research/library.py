"""The sources of one question, and the quotes that they hold."""

import datetime
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice

from agentx.document import find_numbers

from .model import Cited, Claim, Page, Quote, Source, Statement
from .words import WORD, copies_among, relevance, words_of

MIN_QUOTE_WORDS = 3
_PASSAGE = 700  # characters
# One figure that is several words, or has a mark that words leave out: 1 240, .5, 10^6, or a dash as its minus.
_FIGURE = re.compile(r"(?<![\w.,])\N{EN DASH}?(?:\d{1,3}(?:[^\S\n]\d{3}(?!\d))+|\.?\d+)(?:[.,^]\d+)*")


class Library:
    def __init__(self, pages: Sequence[Page], today: datetime.date, max_age_days: int) -> None:
        self._pages = {f"S{number}": page for number, page in enumerate(pages, 1)}
        words = {key: [words_of(text) for text in page.texts] for key, page in self._pages.items()}
        self._joined = {key: [f" {' '.join(text)} " for text in texts] for key, texts in words.items()}
        copies = copies_among({key: list(chain(*texts)) for key, texts in words.items()})
        self.sources = [
            Source(
                id=key,
                address=page.address,
                title=page.title,
                date=page.date,
                stale=page.date is not None and (today - page.date).days > max_age_days,
                duplicate_of=copies.get(key),
                problem=page.problem,
            )
            for key, page in self._pages.items()
        ]

    def passages(self, question: str, characters: int) -> list[Quote]:
        """The best matches that fit, from sources that are not duplicates."""
        originals = (source.id for source in self.sources if not source.duplicate_of)
        found = [passage for key in originals for passage in self._split(key)]
        scores, chosen = relevance([passage.text for passage in found], question), []
        for score, passage in sorted(zip(scores, found, strict=True), key=lambda pair: -pair[0]):
            if score and (characters := characters - len(passage.text)) >= 0:
                chosen.append(passage)
        return chosen

    def judge(self, statement: Statement) -> Claim:
        """A claim is supported if all its quotes are real, and they hold every figure that it gives."""
        quotes = [self._verify(cited) for cited in statement.quotes]
        quoted = {number for quote in quotes for number in _figures(quote.text)}
        reason = None
        if not quotes:
            reason = "it has no quote"
        elif any(len(words_of(quote.text)) < MIN_QUOTE_WORDS for quote in quotes):
            reason = "a quote is too short to show anything"
        elif not all(quote.verified for quote in quotes):
            reason = "a quote is not in its source"
        elif any(quoted.isdisjoint(readings) for readings in find_numbers(re.sub(r"\bS\d+\b", "", statement.text))):
            reason = "a figure is not in its quotes"
        return Claim(text=statement.text, supported=reason is None, reason=reason, quotes=quotes)

    def _verify(self, cited: Cited) -> Quote:
        """The same words in the same order, whatever the case, spacing and punctuation."""
        named = cited.source.strip("[] ")
        key = next((key for key, page in self._pages.items() if named in (key, page.address)), named)
        wanted = words_of(cited.quote)
        for index, joined in enumerate(self._joined.get(key, ()) if wanted else ()):
            if (at := joined.find(f" {' '.join(wanted)} ")) >= 0:
                text, first = self._pages[key].texts[index], joined.count(" ", 0, at)
                spans = list(islice(WORD.finditer(text), first, first + len(wanted)))
                return self._quote(key, index, _with_whole_figures(text, spans[0].start(), spans[-1].end()))
        return Quote(source=key, text=cited.quote, verified=False)

    def _quote(self, key: str, index: int, text: str) -> Quote:
        page = self._pages[key]
        number = index + 1 if page.paged else None
        return Quote(source=key, text=" ".join(text.split()), verified=True, date=page.date, page=number)

    def _split(self, key: str) -> Iterator[Quote]:
        for index, text in enumerate(self._pages[key].texts):
            for paragraph in re.split(r"\n\s*\n", text):
                # Whole sentences where they fit, and otherwise whole words.
                pattern = rf"\S.{{0,{_PASSAGE}}}(?:[.!?](?=\s)|[。！？]|$)|\S.{{0,{_PASSAGE}}}(?=\s)|\S{{1,{_PASSAGE}}}"
                for piece in re.findall(pattern, " ".join(paragraph.split())):
                    if len(words_of(piece)) >= MIN_QUOTE_WORDS:
                        yield self._quote(key, index, piece)


def _with_whole_figures(text: str, start: int, end: int) -> str:
    """A span, widened where it begins or ends inside a figure."""
    for figure in _FIGURE.finditer(text, max(0, start - 40), end + 40):
        if figure.start() < end and figure.end() > start:
            start, end = min(start, figure.start()), max(end, figure.end())
    return text[start:end]


def _figures(text: str) -> set[Decimal]:
    return {number for readings in find_numbers(text) for number in readings}
