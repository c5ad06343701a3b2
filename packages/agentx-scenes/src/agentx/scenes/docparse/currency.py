"""The ISO code of the currency that the total is in."""

import re
from collections.abc import Sequence

from .labels import CODES
from .sheet import Cell, Found, Row, cite

_SIGNS = {
    "EUR": r"€|\b[Ee]uros?\b(?! ?[A-Za-z])",
    "GBP": r"(?<![\w.])£(?![A-Za-z.])|(?<=\d)£|\b[Ss]terling\b(?! [A-Z])",
    "USD": r"US ?\$|\$ ?US\b|\bU\.?S\.? [Dd]ollars|美元",
    "CAD": r"\bCA?\$|Canadian [Dd]ollars",
    "AUD": r"\bAU?\$|Australian [Dd]ollars",
    "NZD": r"NZ\$",
    "SGD": r"\bSG?\$",
    "HKD": r"HK\$",
    "MXN": r"MX\$",
    "TWD": r"NT\$",
    "BRL": r"\bR\$",
    "CHF": r"\bS?Fr\. ?\d",
    "CNY": r"\bRMB|人民币|[\d(] ?元",
    "JPY": "円",
    "INR": "₹",
    "KRW": "₩",
    "PLN": "zł",
    "CZK": "Kč",
}
_NAMED = re.compile(
    "|".join(
        [
            *(f"(?P<{code}>{sign})" for code, sign in _SIGNS.items()),
            rf"(?<![A-Za-z])(?:{CODES})(?![A-Za-z]| [A-Z][a-z])",
        ]
    )
)
# Signs that several currencies share, and what on a page tells those apart.
_SHARED = {
    r"\$": {
        "CAD": r"\bcanada\b|\b[hq]st\b|\b[a-z]\d[a-z] \d[a-z]\d\b",
        "AUD": r"\baustralia\b|\babn\b|\bpty\b|\b(?:nsw|vic|qld) \d{4}\b",
        "NZD": r"new zealand|\bnzbn\b|\.co\.nz\b",
        "SGD": r"\bsingapore\b|\buen\b",
        "HKD": r"hong kong",
        "MXN": r"(?<!new )\bmexico\b|\brfc\b",
        **dict.fromkeys(("ARS", "CLP", "COP", "TWD"), r"\biva\b"),
    },
    "¥": {"CNY": r"发票|合计|金额|\bchina\b", "JPY": r"[\u3040-\u30ff]|合計|\bjapan\b|\btokyo\b|\bosaka\b"},
    r"\bkr\b": {"SEK": r"sweden|sverige", "NOK": r"norway|norge", "DKK": r"denmark|danmark", "ISK": "iceland"},
    r"\brs\b": {"INR": r"\bindia\b|gstin", "PKR": "pakistan", "LKR": "sri lanka", "NPR": "nepal"},
}


def find_currency(rows: Sequence[Row], total: Sequence[Cell], default: str | None) -> Found[str]:
    """`total` has the cells of the total and its label, which count before the rest of the page."""
    everywhere = [cell for row in rows for cell in row.cells]
    for cells in (total, everywhere):
        named = [(found.lastgroup or found[0], cell) for cell in cells for found in _NAMED.finditer(cell.text)]
        shared = next(((sign, cell) for cell in cells for sign in _SHARED if re.search(sign, cell.plain)), None)
        if cells is total and not named and shared:
            return _shared(*shared, everywhere, default)
        codes = [code for code, _ in named]
        # OCR turns a few signs into others.
        if usual := next((pair for pair in named if codes.count(pair[0]) > 0.7 * len(codes)), None):
            return Found(usual[0], cite([usual[1]]))
        if named and cells is everywhere:
            return Found(reason=f"The currency could be {' or '.join(sorted(set(codes)))}.")
    return _shared(*shared, everywhere, default) if shared else Found(default)


def _shared(sign: str, cell: Cell, everywhere: list[Cell], default: str | None) -> Found[str]:
    hints, text = _SHARED[sign], "\n".join(other.plain for other in everywhere)
    possible = {*hints, "USD"} if sign == r"\$" else set(hints)
    named = {found.lastgroup or found[0]: other for other in everywhere for found in _NAMED.finditer(other.text)}
    codes = possible & named.keys() or possible & {default} or {code for code in hints if re.search(hints[code], text)}
    if "USD" in possible and not possible & {*named, default}:
        american = any(re.search(r"\b[A-Z]{2},? \d{5}\b|\bUSA\b|United States", other.text) for other in everywhere)
        codes |= {"USD"} if american or not (codes or re.search(r"\bgst\b", text)) else set()
    if len(codes) == 1:
        return Found(code := str(min(codes)), cite([named.get(code, cell)]))
    return Found(None, cite([cell]), f"The currency of {cell.text} is ambiguous. Give --currency.")
