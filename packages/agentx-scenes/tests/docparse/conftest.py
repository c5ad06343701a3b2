import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from reportlab.pdfgen.canvas import Canvas

from agentx.scenes.docparse import docparse

BENCH = Path(__file__).parents[4] / "scripts" / "bench"


@pytest.fixture(scope="session")
def bench():
    """The benchmark's generator and layouts."""
    names = runpy.run_path(str(BENCH / "invoices.py")) | runpy.run_path(str(BENCH / "invoice_layouts.py"))
    return SimpleNamespace(**names)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def write(folder):
    """Writes a PDF. Semicolons part rows, bars part cells that stand in columns from the right, and ~ ends a page."""

    def write(text, name="a.pdf"):
        canvas = Canvas(str(folder / name), invariant=True)
        for page in text.split("~"):
            canvas.setFont("Helvetica", 10)
            for index, row in enumerate(re.split("[;\n]", page.strip())):
                first, *cells = (cell.strip() for cell in row.split("|"))
                canvas.drawString(40, 800 - 15 * index, first)
                for place, cell in enumerate(reversed(cells)):
                    canvas.drawRightString(560 - 85 * place, 800 - 15 * index, cell)
            canvas.showPage()
        canvas.save()

    return write


@pytest.fixture
def parse(folder, write):
    def parse(text, model=None, **options):
        write(text)
        return docparse(folder, model=model).run_sync("invoices", {"path": "a.pdf", **options}).output.invoices[0]

    return parse
