"""Running Tesseract."""

import io
import os
import re
import subprocess
from collections.abc import Sequence
from itertools import groupby
from statistics import median

import pytesseract  # type: ignore[import-untyped]
from PIL.Image import Image

from .errors import DocumentError, OcrUnavailable
from .geometry import UNSPACED, Box, Word

TIMEOUT = 300
_JOINS = re.compile(f"[{UNSPACED}]{{2}}")


def installed_languages(wanted: Sequence[str]) -> list[str]:
    """Raises `OcrUnavailable` unless Tesseract is there, with all of `wanted`."""
    try:
        installed: list[str] = pytesseract.get_languages()
    except pytesseract.TesseractNotFoundError:
        how = "`apt-get install tesseract-ocr` or `brew install tesseract`"
        raise OcrUnavailable(f"OCR needs Tesseract, which is not on PATH. Install it with {how}.") from None
    for language in wanted:
        if language not in installed:
            have, package = ", ".join(installed) or "none", f"tesseract-ocr-{language.replace('_', '-')}"
            raise OcrUnavailable(f"Tesseract has no language {language!r} (installed: {have}). Install {package}.")
    return installed


def _run(image: Image, *options: str) -> subprocess.CompletedProcess[bytes]:
    # Tesseract's own threads make it slower, much so with pages in parallel. pytesseract could only turn them off
    # through the host's environment, so the process is started here.
    command = [pytesseract.pytesseract.tesseract_cmd, "stdin", "stdout", *options]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    image.save(raw := io.BytesIO(), "PPM")
    try:
        return subprocess.run(command, input=raw.getbuffer(), capture_output=True, env=environment, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise DocumentError(f"OCR did not finish in {TIMEOUT} seconds.") from None


def detect(image: Image) -> tuple[int | None, str]:
    """The clockwise turn that makes the page upright, and its script. A page with little text gives neither."""
    report = _run(image, "--psm", "0", "-c", "min_characters_to_try=10").stdout.decode()
    found = re.search(r"Rotate: (\d+).*Script: (\w+)", report, re.DOTALL)
    return (int(found[1]), found[2]) if found else (None, "")


def recognise(image: Image, languages: Sequence[str], *, as_one_block: bool = False) -> list[Word]:
    """Words with boxes in pixels."""
    mode = "6" if as_one_block else "3"
    result = _run(image, "-l", "+".join(languages), "--psm", mode, "-c", "tessedit_create_tsv=1")
    if result.returncode:
        cause = RuntimeError(result.stderr.decode(errors="replace"))
        raise DocumentError(f"Tesseract failed with exit status {result.returncode}.") from cause
    rows = [row.split("\t") for row in result.stdout.decode().splitlines() if row.startswith("5\t")]
    return [word for _, line in groupby(rows, key=lambda row: row[1:5]) for word in _line(list(line))]


def _line(rows: list[list[str]]) -> list[Word]:
    found = []
    for *_, left, top, width, height, confidence, text in rows:
        if text := text.strip(" |"):  # the rules of a table are read as bars
            box = Box(int(left), int(top), int(left) + int(width), int(top) + int(height))
            found.append(Word(text, box, round(max(0, float(confidence)) / 100, 2)))
    if not found:
        return []
    # Tesseract's boxes hug the ink. Give them the height of their line, as in a text layer.
    usual = median(word.box.height for word in found)
    band = Box.around(word.box for word in found if word.box.height <= 1.7 * usual)
    level = band.height < 2.2 * usual
    words: list[Word] = []
    for word in found:
        box = word.box._replace(top=band.top, bottom=band.bottom) if level else word.box
        last = words[-1] if words else None
        if last and _JOINS.match(last.text[-1] + word.text[0]) and box.left - last.box.right < 1.2 * band.height:
            weight = (last.confidence or 0) * len(last.text) + (word.confidence or 0) * len(word.text)
            text = last.text + word.text
            words[-1] = Word(text, Box.around((last.box, box)), round(weight / len(text), 2))
        else:
            words.append(Word(word.text, box, word.confidence))
    return words
