import csv
import json
import os
import signal
import subprocess
import sys
from contextlib import aclosing

import pypdf
import pytest
from PIL import Image

from agentx.core import InvalidArgument
from agentx.runtime import MemoryStore, SQLiteStore
from agentx.scenes.docparse import docparse

INVOICE = """Quillmoor Ltd; Invoice no: A-17; Date: 2025-03-04; ; Description | Qty | Price | Amount
Shelf | 2 | 30.00 | 60.00; Total | 60.00 EUR"""
# Runs the command, logs each document that is opened, and dies on the one that $DIE_AT counts to.
COMMAND = """
import os, signal, sys, threading
import agentx.document
from agentx.cli import main

read, lock, seen = agentx.document.read, threading.Lock(), []
def logged(*arguments, **options):
    with lock:
        seen.append(1)
        if len(seen) == int(os.environ["DIE_AT"]):
            os.kill(os.getpid(), signal.SIGKILL)
        os.write(2, b"opened\\n")
    return read(*arguments, **options)
agentx.document.read = logged
sys.exit(main())
"""


def command(home, *words, die_at=0):
    line = [sys.executable, "-c", COMMAND, "scene", "run", "docparse", *map(str, words)]
    environment = os.environ | {"AGENTX_HOME": str(home), "DIE_AT": str(die_at)}
    return subprocess.run(line, capture_output=True, text=True, env=environment, timeout=120)


def test_a_killed_batch_resumes_with_the_same_digest(tmp_path, folder, write):
    for index in range(24):
        write(INVOICE.replace("A-17", f"A-{index}"), f"{index:02}.pdf")
    before = sorted(folder.iterdir())
    killed = command(tmp_path / "home", folder, "--json", die_at=20)
    finished = killed.stderr.count(" of 24")
    assert (killed.returncode, finished > 0) == (-signal.SIGKILL, True)

    resumed = command(tmp_path / "home", folder, "--json")
    assert resumed.returncode == 0
    assert 0 < resumed.stderr.count("opened") <= 24 - finished
    fresh = docparse(folder).run_sync("invoices", {"path": str(folder)})
    assert (json.loads(resumed.stdout)["digest"], fresh.output.review) == (fresh.digest, [])
    assert sorted(folder.iterdir()) == before


@pytest.mark.needs("tesseract")
def test_the_samples_give_a_table_from_the_command_line(tmp_path, samples):
    done = command(tmp_path, samples / "invoices")
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert (done.returncode, [row["valid"] for row in rows]) == (0, ["true", "true", "true", "false"])
    again = command(tmp_path, samples / "invoices", "--case", "lines")
    assert len(list(csv.DictReader(again.stdout.splitlines()))) == sum(int(row["lines"]) for row in rows)
    assert "opened" not in again.stderr


async def test_a_changed_file_or_setting_is_read_again(tmp_path, folder, write):
    async with aclosing(SQLiteStore(tmp_path / "runs.db")) as store:

        async def first(**options):
            return (await docparse(folder, store=store).run("invoices", {"path": ".", **options})).output.invoices[0]

        write(INVOICE)
        assert (await first()).number == "A-17"
        write(INVOICE.replace("2025-03-04", "03/04/2025"))
        assert ((await first()).date, (await first(day_first=True)).date.month) == (None, 4)


@pytest.mark.needs("tesseract")
async def test_a_scanned_page_is_read_once_tesseract_is_installed(folder, write, samples, monkeypatch):
    write("Cover letter")
    Image.open(samples / "invoices/3-scan.jpg").save(folder.parent / "scan.pdf", resolution=200)
    both = pypdf.PdfWriter(clone_from=folder / "a.pdf")
    both.append(folder.parent / "scan.pdf")
    both.write(folder / "a.pdf")
    scene = docparse(folder, store=MemoryStore())
    with monkeypatch.context() as without:
        without.setenv("PATH", str(folder))
        assert "needs Tesseract" in (await scene.run("invoices", {"path": "."})).output.invoices[0].reasons["file"]
    assert (await scene.run("invoices", {"path": "."})).output.invoices[0].total


async def test_bad_files_go_to_review_and_the_rest_are_read(tmp_path, folder, write):
    (folder / "later").mkdir()
    for name in ("a.pdf", "copy.pdf", "later/b.PDF", "../outside.pdf"):
        write(INVOICE, name)
    write("", "blank.pdf")
    for name, content in {
        "cut.pdf": b"%PDF-1.4 1 0",
        "empty.png": b"",
        "a.docx": b"PK",
        ".DS_Store": b"",
        "out.csv": b"",
    }.items():
        (folder / name).write_bytes(content)
    (folder / "link.pdf").symlink_to(tmp_path / "outside.pdf")
    (folder / "gone.pdf").symlink_to(folder / "nothing")
    scene, shown = docparse(folder, store=MemoryStore()), []
    outcome = await scene.run("invoices", {"path": "."}, progress=lambda text, fraction: shown.append(fraction))
    assert [one.file for one in outcome.output.invoices if one.valid] == ["a.pdf", "copy.pdf", "later/b.PDF"]
    reasons = {one.file: one.reasons[0] for one in outcome.output.review}
    assert list(reasons) == ["a.docx", "blank.pdf", "cut.pdf", "empty.png", "gone.pdf", "link.pdf"]
    assert ("outside" in reasons["link.pdf"], outcome.ok, shown[-1], len(shown)) == (True, True, 1, 9)
    assert (await scene.run("invoices", {"path": "."})).digest == outcome.digest


@pytest.mark.parametrize(("path", "reason"), [("..", "outside"), ("nowhere", "no folder"), (".", "no files")])
async def test_a_folder_that_cannot_be_read_is_refused(folder, path, reason):
    with pytest.raises(InvalidArgument, match=reason):
        await docparse(folder).run("invoices", {"path": path})


async def test_an_unknown_language_is_named(samples):
    outcome = await docparse(samples).run("invoices", {"path": "invoices/3-scan.jpg", "languages": "xyz"})
    assert "esseract" in outcome.output.review[0].reasons[0]


async def test_formulas_stay_text_and_negative_amounts_stay_numbers(folder, write):
    text = INVOICE.replace("Quillmoor Ltd", "=SUM(A1:A9)").replace("Shelf | 2", "@cmd | -2").replace("60.00", "-60.00")
    write(text.replace("A-17", "+1+1"), "-a.pdf")
    ledger = (await docparse(folder).run("invoices", {"path": "."})).output
    [row] = csv.DictReader(ledger.lines_csv().splitlines())
    cells = [row[name] for name in ("file", "supplier", "number", "description", "amount")]
    assert cells == ["'-a.pdf", "'=SUM(A1:A9)", "'+1+1", "'@cmd", "-60.00"]
    assert ("'=SUM(A1:A9)" in ledger.to_csv(), ledger.invoices[0].supplier) == (True, "=SUM(A1:A9)")


async def test_every_value_has_evidence_on_its_page(folder, write):
    write(INVOICE.replace("; Total | 60.00", " ~ VAT | 6.00; Total | 66.00"))
    outcome = await docparse(folder).run("invoices", {"path": "."})
    assert {one.about: (one.page, one.quote) for one in outcome.evidence if one.source == "a.pdf" and one.box} == {
        "supplier": (1, "Quillmoor Ltd"),
        "number": (1, "Invoice no: A-17"),
        "date": (1, "Date: 2025-03-04"),
        "lines.0": (1, "Shelf 2 30.00 60.00"),
        "currency": (2, "66.00 EUR"),
        "tax": (2, "VAT 6.00"),
        "total": (2, "Total 66.00 EUR"),
    }
