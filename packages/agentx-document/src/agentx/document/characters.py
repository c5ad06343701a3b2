"""Tidying a text layer, and judging whether it is language at all."""

import re
import unicodedata

BREAK = "\ufffe"
"""PDFium's mark for a hyphen at the end of a line."""
_UNTIDY = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xa0\xad\u2e80-\u2fdf\ud800-\udfff\ufb00-\ufb06]+")
_BROKEN = re.compile(rf"{BREAK}\s*(\w*)")
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd\u25a0\U000f0000-\U0010ffff]")
_ODD = re.compile(r"[!\"#$%&'*;<>?@\\^`~\xa1-\u036f]")
_LATIN = re.compile("[A-Za-z]{3,}")
_COMMON = frozenset(("the", "and", "with", "page", "der", "und", "les", "que", "van", "och", "nie", "jest", "bir"))
_HAN = re.compile("[\u3400-\u9fff]")


def tidy(text: str) -> str:
    """Drop control characters, and spell ligatures and look-alike radicals as the letters people search for."""
    return _UNTIDY.sub(_plain, text)


def _plain(found: re.Match[str]) -> str:
    paired = found[0].encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\xad", "-")
    return "".join(c for c in unicodedata.normalize("NFKC", paired) if c.isprintable())


def rejoin(text: str) -> str:
    """Mend words that were broken over two lines. The hyphen stays if the page shows that it belongs."""

    def mend(found: re.Match[str]) -> str:
        before, after = text[max(0, found.start() - 3) : found.start()], found[1]
        return after if after[:1].islower() and f"{before}-{after}" not in text else f"-{after}"

    return _BROKEN.sub(mend, text) if BREAK in text else text


def is_unmapped(text: str) -> bool:
    """Whether much of the text is glyphs that stand for no character."""
    return len(_UNMAPPED.findall(text)) > max(2, 0.25 * (len(text) - text.count(" ")))


def is_implausible(text: str) -> bool:
    """Whether the text looks like a font's codes and not like language. Only OCR can tell for sure."""
    middle = max(0, len(text) // 2 - 400)
    text = text[middle : middle + 800]
    visible = len("".join(text.split()))
    if visible >= 20 and len(_ODD.findall(text)) > 0.4 * visible:
        return True
    if len(han := "".join(_HAN.findall(text))) >= 20:
        # Real text keeps to the characters of one national standard.
        return all(len(han.encode(code, "ignore")) < 1.6 * len(han) for code in ("gb2312", "big5", "shift_jis"))
    # These ten letters are about two thirds of any language in Latin script, and under half of a scrambled one.
    words = _LATIN.findall(text.lower())
    if 20 * sum(map(_COMMON.__contains__, words)) > len(words):
        return False
    letters = "".join(words)
    return len(letters) >= max(30, 0.3 * visible) and sum(map(letters.count, "aeilnorstu")) < 0.52 * len(letters)


def agree(first: str, second: str) -> bool:
    """Whether two readings of a page share much of their text."""
    a, b = (
        {text[i : i + 3] for i in range(len(text) - 2)}
        for text in ("".join(t.lower().split()) for t in (first, second))
    )
    return len(a & b) > 0.3 * min(len(a), len(b))
