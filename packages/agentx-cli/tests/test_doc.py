import json
import sys

import pytest
from reportlab.pdfgen.canvas import Canvas

from agentx.cli import main


def write(path, *, drawing=False, **options):
    canvas = Canvas(str(path), **options)
    for number, text in enumerate(("High water", "Low water"), 1):
        canvas.drawString(60, 600, text)
        canvas.drawString(60, 30, f"Page {number}")
        canvas.showPage()
    if drawing:
        canvas.circle(300, 400, 100, fill=1)
    canvas.save()
    return str(path)


def test_prints_markdown(tmp_path, capsys):
    assert main(["doc", write(tmp_path / "a.pdf"), "--strip-margins"]) == 0
    assert capsys.readouterr().out == "<!-- page 1 -->\n\nHigh water\n\n<!-- page 2 -->\n\nLow water\n"


def test_prints_json(tmp_path, capsys):
    assert main(["doc", write(tmp_path / "a.pdf"), "--json", "--words", "--pages", "2"]) == 0
    (page,) = json.loads(capsys.readouterr().out)["pages"]
    assert (page["number"], page["method"], page["words"][0]["text"]) == (2, "text", "Low")


def test_passwords(tmp_path, capsys, monkeypatch):
    path = write(tmp_path / "a.pdf", encrypt="sesame")
    assert main(["doc", path]) == 1
    assert capsys.readouterr().err == "agentx: a.pdf is encrypted. Give its password.\n"
    assert main(["doc", path, "--password", "sesame"]) == 0
    monkeypatch.setenv("AGENTX_DOC_PASSWORD", "sesame")
    assert main(["doc", path]) == 0


def test_an_unread_page_is_named_and_sets_the_exit_status(tmp_path, capsys):
    assert main(["doc", write(tmp_path / "a.pdf", drawing=True), "--ocr", "never"]) == 3
    out, err = capsys.readouterr()
    assert "Page 3 could not be read" in out and err.startswith("agentx: page 3: ")


@pytest.mark.needs("tesseract")
def test_a_missing_language_is_named(tmp_path, capsys):
    assert main(["doc", write(tmp_path / "a.pdf", drawing=True), "--languages", "klingon"]) == 1
    assert "no language 'klingon'" in capsys.readouterr().err


def test_without_the_document_package(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "agentx.document", None)
    assert main(["doc", "a.pdf"]) == 1
    error = capsys.readouterr().err
    assert "needs the agentx-document package" in error and error.count("\n") == 1
