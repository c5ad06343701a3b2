"""Reading speed, accuracy and memory. Needs AGENTX_CORPUS, Tesseract and pdftoppm.

Name parts to run only those: book, memory, scan.
"""

import logging
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pypdf
import pypdfium2
import pytesseract
from PIL import Image
from rapidfuzz import fuzz
from reportlab.pdfgen.canvas import Canvas

from agentx.document import read

WORDS = (
    "the harbour master records each ship that enters and pilots board at outer buoy before sunrise cargo is weighed"
)
# Linux carries the peak of getrusage over from the parent, so this asks /proc.
PEAK = """
import re, sys, time
from agentx.document import read
start = time.perf_counter()
read(sys.argv[1], pages=sys.argv[2]).text
print(time.perf_counter() - start, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def similarity(a, b):
    return fuzz.ratio(" ".join(a.split()), " ".join(b.split()))


def write_prose(path, pages, lines):
    chance, canvas, written = random.Random(1), Canvas(str(path)), []
    for _ in range(pages):
        for line in range(lines):
            written.append(" ".join(chance.choices(WORDS.split(), k=12)))
            canvas.drawString(60, 780 - 16 * line, written[-1])
        canvas.showPage()
    canvas.save()
    return "\n".join(written)


def book(_):
    if "AGENTX_CORPUS" not in os.environ:
        sys.exit("Set AGENTX_CORPUS to a folder with documents/GeoTopo-komprimiert.pdf and GeoTopo.expected.txt.")
    folder = Path(os.environ["AGENTX_CORPUS"], "documents")
    path = folder / "GeoTopo-komprimiert.pdf"
    ours, theirs = [], []
    for _ in range(3):
        seconds, text = timed(lambda: read(path).text)
        ours.append(seconds)
        theirs.append(timed(lambda: [page.extract_text() for page in pypdf.PdfReader(path).pages])[0])
    score = similarity(text, (folder / "GeoTopo.expected.txt").read_text(encoding="utf-8"))
    ratio = median(theirs) / median(ours)
    print(f"117-page book: {median(ours):.2f} s, pypdf {median(theirs):.2f} s, {ratio:.1f}x (target 5)")
    print(f"  similarity {score:.2f} (target 97.5)")
    return ratio >= 5 and score >= 97.5


def memory(folder):
    peaks = {}
    for count, pages in ((100, "1-"), (1000, "1-"), (1000, "900")):
        write_prose(path := folder / "long.pdf", count, 45)
        seconds, peak = map(float, subprocess.check_output([sys.executable, "-c", PEAK, path, pages]).split())
        print(f"pages {pages} of {count}: {seconds:.2f} s, peak {peak:.0f} MB")
        peaks[count, pages] = peak
    growth = peaks[1000, "1-"] - peaks[100, "1-"]
    print(f"  ten times the pages take {growth:.0f} MB more (target under 30)")
    return growth < 30


def scan(folder):
    truth = write_prose(folder / "typed.pdf", 20, 30)
    with pypdfium2.PdfDocument(folder / "typed.pdf") as typed:
        first, *rest = (page.render(200 / 72, grayscale=True).to_pil() for page in typed)
    first.save(path := folder / "scan.pdf", save_all=True, append_images=rest, resolution=200)

    def plain_loop():  # what pdf2image does by default
        subprocess.run(["pdftoppm", "-r", "200", path, folder / "page"], check=True)
        return "\n".join(pytesseract.image_to_string(Image.open(page)) for page in sorted(folder.glob("page-*")))

    (ours, text), (theirs, plain) = timed(lambda: read(path).text), timed(plain_loop)
    score, plain_score = similarity(text, truth), similarity(plain, truth)
    print(f"20-page scan: {ours:.1f} s, plain loop {theirs:.1f} s, {theirs / ours:.1f}x (target 2)")
    print(f"  similarity {score:.2f}, plain loop {plain_score:.2f}")
    return theirs >= 2 * ours and score >= plain_score - 0.1


if __name__ == "__main__":
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    parts = {part.__name__: part for part in (book, memory, scan)}
    with tempfile.TemporaryDirectory() as scratch:
        missed = [name for name in sys.argv[1:] or parts if not parts[name](Path(scratch))]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else None)
