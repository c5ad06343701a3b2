"""Text as words: to compare, to rank, and to find copies."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

_COPY = 0.8  # the share of a text's five-word runs that another must have for it to be a duplicate
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "".join(mark for mark in map(chr, range(0x300, 0xE00)) if unicodedata.category(mark)[0] == "M")
# Signs count as words, so that a quote cannot drop a minus, a percent sign or a decimal point.
WORD = re.compile(rf"[{_CJK}]|(?<!\w)[-−](?=\d)|\d+(?:[.,]\d+)*|(?:[^\W\d_{_CJK}]|[{_MARKS}])+|[%$€£¥<>]")


def words_of(text: str) -> list[str]:
    return [
        unicodedata.normalize("NFKC", word).casefold().replace("−", "-").replace(" ", "") for word in WORD.findall(text)
    ]


def relevance(texts: Sequence[str], question: str) -> list[float]:
    """The BM25 score of each text."""
    counts = [Counter(word.removesuffix("s") for word in words_of(text)) for text in texts]
    average = sum(count.total() for count in counts) / (len(counts) or 1) or 1
    terms = sorted({word.removesuffix("s") for word in words_of(question)})
    rarity = {term: math.log(1 + len(texts) / (0.5 + sum(term in count for count in counts))) for term in terms}
    return [
        sum(rarity[t] * count[t] / (count[t] + 0.3 + 0.9 * count.total() / average) for t in terms if t in count)
        for count in counts
    ]


def copies_among(sources: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each source that repeats a longer one. A text with figures of its own, such as an update, is not a copy."""
    first_seen: dict[int, str] = {}
    figures: dict[str, set[str]] = {}
    copies = {}
    for key, words in sorted(sources.items(), key=lambda item: -len(item[1])):
        runs = {hash(tuple(words[at : at + 5])) for at in range(max(len(words) - 4, bool(words)))}
        shared = Counter(first_seen[run] for run in runs if run in first_seen)
        best = min(shared, key=lambda other: (-shared[other], other), default=None)
        figures[key] = {word for word in words if word[0].isdigit()}
        if best and shared[best] >= _COPY * len(runs) and figures[key] <= figures[best]:
            copies[key] = best
        else:
            first_seen |= dict.fromkeys(runs - first_seen.keys(), key)
    return copies
