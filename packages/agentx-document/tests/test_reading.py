import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pypdf
import pytest
from PIL import Image
from rapidfuzz import fuzz

from agentx.core import InvalidArgument
from agentx.document import (
    DamagedDocument,
    DocumentError,
    Heading,
    LimitExceeded,
    PasswordRequired,
    ReadLimits,
    UnsupportedFormat,
    read,
)


def test_reads_a_path_or_bytes_whatever_the_name(make, tmp_path):
    data = make.pdf(make.prose, [], "The end.")
    (path := tmp_path / "really a pdf.png").write_bytes(b"\xef\xbb\xbf\r\n" + data)
    for source in (data, path, str(path)):
        document = read(source)
        assert document.text == f"{make.prose}\n\nThe end."
        assert [page.method for page in document.pages] == ["text", "blank", "text"]
        assert document.problems == {}


@pytest.mark.parametrize(("pages", "numbers"), [(2, [2]), ("1-2, 4", [1, 2, 4]), ("3-", [3, 4]), (range(2, 4), [2, 3])])
def test_reads_the_chosen_pages(make, pages, numbers):
    document = read(make.pdf(*"abcd"), pages=pages)
    assert [(page.number, page.text) for page in document.pages] == [(n, " abcd"[n]) for n in numbers]
    assert document.page_count == 4


@pytest.mark.parametrize("pages", [0, 3, "2-1", "x", "", [], "1-999999999", [1.5]])
def test_refuses_pages_that_are_not_there(make, pages):
    with pytest.raises(InvalidArgument):
        read(make.pdf("a", "b"), pages=pages)


def test_words_have_boxes_even_after_the_file_is_gone(make, tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(make.pdf([(100, 200, "Hello world")]))
    page = read(path).pages[0]
    path.unlink()
    hello, world = page.words
    assert (hello.text, world.text, hello.confidence) == ("Hello", "world", None)
    assert hello.box.left == pytest.approx(100, abs=1)
    assert hello.box.top < 195 < hello.box.bottom and hello.box.right < world.box.left


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_boxes_match_the_picture_of_a_rotated_page(make, turn):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(make.pdf([(100, 200, "Hello world"), (100, 300, "again")])))
    writer.pages[0].rotate(turn).cropbox = pypdf.generic.RectangleObject((50, 42, 550, 800))
    writer.write(out := io.BytesIO())
    page = read(out.getvalue()).pages[0]
    assert (page.text, page.rotation, page.width, page.height) == ("Hello world\nagain", -turn % 360, 500, 758)
    picture = Image.open(io.BytesIO(page.image(758))).convert("L")
    ink = picture.point(lambda value: 255 * (value < 128)).getbbox()
    assert ink == pytest.approx(page.locate("Hello world again").box, abs=5)


def test_mends_words_broken_over_lines(make):
    page = read(make.pdf("a well-known depart-\nment is well-\nknown")).pages[0]
    assert page.text == "a well-known department is well-known"
    assert page.locate("DEPARTMENT  is").quote == "department is"


def test_outline_metadata_and_form(make):
    def draw(canvas):
        canvas.setTitle("Café rules")
        canvas.bookmarkPage("top")
        canvas.addOutlineEntry("Start", "top")
        canvas.bookmarkPage("detail")
        canvas.addOutlineEntry("Detail", "detail", level=1)
        canvas.drawString(40, 710, "Name:")
        canvas.acroForm.textfield(name="name", value="Ada", x=100, y=705, height=20)
        canvas.acroForm.checkbox(name="agreed", checked=True, x=100, y=600)
        for value in ("red", "blue"):
            canvas.acroForm.radio(name="colour", value=value, selected=value == "blue", x=100, y=500)

    document = read(make.pdf("Cover", draw))
    assert document.outline == (Heading("Start", 1, 2), Heading("Detail", 2, 2))
    assert document.metadata["title"] == "Café rules"
    assert document.form == {"name": "Ada", "agreed": True, "colour": "blue"}
    assert document.locate("Name: Ada").page == 2
    assert json.loads(json.dumps(document.to_dict()))["form"] == document.form


def test_passwords(make):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(make.pdf("Secret")))
    writer.add_metadata({"/Title": "Plans"})
    writer.encrypt("sesame", algorithm="AES-256")
    writer.write(out := io.BytesIO())
    with pytest.raises(PasswordRequired, match="Give its password"):
        read(out.getvalue())
    with pytest.raises(PasswordRequired, match="wrong"):
        read(out.getvalue(), password="barley")
    document = read(out.getvalue(), password="sesame")
    assert (document.text, document.metadata["title"]) == ("Secret", "Plans")


def test_bad_files_name_their_fault(make, tmp_path):
    png = make.encoded(Image.effect_noise((200, 200), 50), "PNG")
    for source, error, cause in [
        (b"", UnsupportedFormat, "empty"),
        (b"<!doctype html><p>Log in", UnsupportedFormat, "HTML"),
        (b"PK\x03\x04 %PDF-1.4", UnsupportedFormat, "ZIP"),
        (make.pdf("a")[:300], DamagedDocument, "cut off"),
        (png[:2000], DamagedDocument, "cut-off image"),
        (tmp_path / "absent.pdf", DocumentError, "No such file"),
        (tmp_path, DocumentError, "not a file"),
    ]:
        with pytest.raises(error, match=cause):
            read(source, ocr="never")


def test_a_damaged_page_is_named_and_the_rest_are_read(make):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(make.pdf("one", "two", "three")))
    writer.root_object["/Pages"]["/Kids"][1] = pypdf.generic.IndirectObject(999, 0, writer)
    writer.write(out := io.BytesIO())
    document = read(out.getvalue())
    assert list(document.problems) == [2]
    assert document.text == "one\n\n[Page 2 could not be read: Page 2 of document is damaged.]\n\nthree"


def test_limits(make):
    picture = Image.new("L", (300, 300))
    for source, limits, cause in [
        (make.pdf("a"), ReadLimits(bytes=100), "bytes; the limit is 100"),
        (make.pdf("a", "b"), ReadLimits(pages=1), "2 pages"),
        (make.encoded(picture, "PNG"), ReadLimits(pixels=1000), "90,000 pixels"),
        (make.pdf(picture), ReadLimits(pixels=1000), "90,000 pixels"),
    ]:
        with pytest.raises(LimitExceeded, match=cause):
            read(source, limits=limits)
    assert read(make.pdf("a", "b"), pages=2, limits=ReadLimits(pages=1)).text == "b"


def test_many_threads_read_at_once(make):
    files = [make.pdf(*(f"file {n} page {p}" for p in range(20))) for n in range(8)]

    def last_word(n):
        page = read(files[n % 8]).pages[-1]
        return page.words[1].text, page.image(50)[:4]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(last_word, range(64))) == [(str(n % 8), b"\x89PNG") for n in range(64)]


def test_importing_loads_no_heavy_library():
    code = "import sys, agentx.document; print({'pypdf', 'pypdfium2', 'PIL', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_sample_files_read_or_fail_for_a_true_reason(corpus):
    folder = corpus / "documents"
    counts = {e["path"].split("/")[-1]: e["pages"] for e in json.loads((folder / "files.json").read_bytes())["data"]}
    failures = {}
    for path in folder.glob("*.pdf"):
        try:
            document = read(path, ocr="never")
        except DocumentError as error:
            failures[path.name] = type(error)
            continue
        assert document.page_count == counts.get(path.name, document.page_count)
        assert all(page.text or page.problem or page.method == "blank" for page in document.pages)
        assert document.to_markdown() and json.dumps(document.to_dict())
    assert failures == {"libreoffice-writer-password.pdf": PasswordRequired, "unreadablemetadata.pdf": DamagedDocument}


def test_the_book_matches_its_reference(corpus):
    text = read(corpus / "documents/GeoTopo-komprimiert.pdf").text
    expected = (corpus / "documents/GeoTopo.expected.txt").read_text(encoding="utf-8")
    assert fuzz.ratio(" ".join(text.split()), " ".join(expected.split())) >= 97.5


def test_a_damaged_form_does_not_spoil_the_overviews(make):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(make.pdf("Whole")))
    name = pypdf.generic.NameObject
    field = pypdf.generic.DictionaryObject({name("/T"): name("/a"), name("/FT"): name("/Btn"), name("/Ff"): name("/x")})
    fields = {name("/Fields"): pypdf.generic.ArrayObject([field])}
    writer.root_object[name("/AcroForm")] = pypdf.generic.DictionaryObject(fields)
    writer.write(out := io.BytesIO())
    document = read(out.getvalue())
    with pytest.raises(DamagedDocument, match="form"):
        assert document.form
    assert document.to_dict()["damaged"] == ["form"]
    assert document.to_markdown().endswith("Whole\n\n> The form of this file is damaged.\n")
