"""Small PDFs and scans, made on the spot."""

import io
import itertools

import pypdfium2
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas


class Maker:
    """A page is text, a list of (x, y from the top, text[, size]), an image, or a function that draws on a canvas."""

    prose = (
        "The harbour master records each ship that enters.\n"
        "Pilots board at the outer buoy before sunrise.\n"
        "Cargo is weighed and sealed on the northern quay."
    )

    def pdf(self, *pages, size=(595, 842), **options):
        canvas = Canvas(out := io.BytesIO(), pagesize=size, **options)
        for page in pages:
            if isinstance(page, str):
                page = [(40, 120 + 15 * row, line) for row, line in enumerate(page.split("\n"))]
            if isinstance(page, Image.Image):
                canvas.drawImage(ImageReader(page), 0, 0, *size)
            elif callable(page):
                page(canvas)
            else:
                self.write(canvas, page, size[1])
            canvas.showPage()
        canvas.save()
        return out.getvalue()

    def write(self, canvas, texts, height=842):
        for x, y, text, size, *_ in ((*item, 11) for item in texts):
            canvas.setFont("Helvetica", size)
            canvas.drawString(x, height - y, text)

    def scan(self, page, size=(360, 240)):
        with pypdfium2.PdfDocument(self.pdf(page, size=size)) as document:
            return document[0].render(200 / 72, grayscale=True).to_pil().copy()

    def encoded(self, image, kind, **options):
        image.save(out := io.BytesIO(), kind, **options)
        return out.getvalue()

    def grid(self, rows, xs=(40, 240, 300, 400), top=150, step=20):
        placed = ((x, top + step * y, cell) for y, row in enumerate(rows) for x, cell in zip(xs, row, strict=False))
        return [item for item in placed if item[2]]

    def column(self, x, name, count=6, top=150):
        words = itertools.cycle(["one", "two", "three", "four", "five", "six", "seven"])
        return [(x, top + 14 * row, f"{name} side goes on in line {next(words)}") for row in range(count)]


@pytest.fixture(scope="session")
def make():
    return Maker()
