import io
import os

import pypdf
import pytest
from PIL import Image, ImageDraw, ImageFont
from pypdf.generic import DecodedStreamObject, NameObject

from agentx.document import OcrUnavailable, read

pytestmark = pytest.mark.needs("tesseract")
SMALL = (360, 240)


def test_ocr_is_decided_for_each_page_and_an_unreadable_one_is_named(make):
    shape = Image.new("L", (500, 300), "white")
    ImageDraw.Draw(shape).ellipse((100, 50, 400, 250), "gray")
    data = make.pdf("Typed text", make.scan(make.prose), shape, Image.new("L", (500, 300), 250), size=SMALL)
    environment, steps = dict(os.environ), []
    document = read(data, progress=lambda *step: steps.append(step))
    assert [page.method for page in document.pages] == ["text", "ocr", "unread", "blank"]
    assert document.page(2).text == make.prose and document.page(2).confidence > 0.9
    assert list(document.problems) == [3] and "[Page 3 could not be read: OCR found no text" in document.text
    assert steps == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert os.environ == environment


@pytest.mark.parametrize("turn", [90, 180, 270, 3])
def test_a_scan_is_turned_upright(make, turn):
    scan = make.scan(make.prose).rotate(turn, Image.Resampling.BICUBIC, expand=turn > 45, fillcolor="white")
    page = read(make.encoded(scan, "PDF", resolution=200)).pages[0]
    assert page.text == make.prose
    assert page.rotation == pytest.approx(turn, abs=0.5)
    assert page.locate("Pilots").box == pytest.approx((40, 127, 67, 137), abs=3)


def remapped(data, mapping):
    """The same page to the eye, with a text layer that says something else."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(data))
    pairs = "".join(f"<{code:02x}> <{mapping(code):04x}>\n" for code in range(33, 127))
    table = DecodedStreamObject()
    table.set_data(
        f"begincmap 1 begincodespacerange <00> <ff> endcodespacerange 94 beginbfchar {pairs} endbfchar endcmap".encode()
    )
    writer.pages[0]["/Resources"]["/Font"]["/F1"][NameObject("/ToUnicode")] = writer._add_object(table)
    writer.write(out := io.BytesIO())
    return out.getvalue()


GARBLINGS = {
    "private use": lambda code: 0xE000 + code,
    "shifted letters": lambda code: code + 3,
    "glyph numbers": lambda code: code - 29,
    "accents": lambda code: code + 0x80,
    "ideographs": lambda code: 0x4E00 + code * 151,
}


@pytest.mark.parametrize("garbling", GARBLINGS)
def test_a_garbled_text_layer_is_read_by_ocr(make, garbling):
    data = remapped(make.pdf(make.prose, size=SMALL), GARBLINGS[garbling])
    page = read(data).pages[0]
    assert (page.method, page.text) == ("ocr", make.prose)
    assert "garbled" in read(data, ocr="never").problems[1]


def test_odd_but_true_text_is_kept(make):
    codes = "XKCD QWZP BFGH JKMV\nWXYZ PQBD FGHJ KMVW\nZXCV BKMQ WPFG HJDX"
    page = read(make.pdf(codes, size=SMALL)).pages[0]
    assert (page.method, page.text, page.problem) == ("text", codes, None)


def test_a_stamp_does_not_hide_the_scan_under_it(make):
    def draw(canvas):
        canvas.drawInlineImage(make.scan(make.prose), 0, 0, *SMALL)
        canvas.drawString(40, 20, "ACME-000123")

    assert read(make.pdf(draw, size=SMALL)).text == f"{make.prose}\nACME-000123"


def test_ocr_can_be_forced_or_turned_off(make):
    assert read(make.pdf(make.prose, size=SMALL), ocr="always").pages[0].method == "ocr"
    assert "turned off" in read(make.pdf(make.scan(make.prose), size=SMALL), ocr="never").text


def test_scanned_columns_keep_their_order(make):
    items = make.column(20, "Left", 4, 60) + make.column(220, "Right", 4, 60)
    assert read(make.encoded(make.scan(items, (420, 160)), "PNG")).text.splitlines() == [item[2] for item in items]


def test_a_scanned_ruled_table_loses_no_cell(make):
    rows = (("Item", "Qty", "Price"), ("Brass hinge", "2", "4.50"), ("Oak board", "5", "12.00"))

    def draw(canvas):
        canvas.grid([35, 165, 235, 325], [240 - y for y in (46, 66, 86, 106)])
        make.write(canvas, make.grid(rows, xs=(40, 170, 240), top=60), 240)

    assert [table.rows for table in read(make.pdf(make.scan(draw), size=SMALL)).tables] == [rows]


def test_image_files_as_people_save_them(make):
    scan = make.scan([(40, 60, "Harbour dues are paid")], (240, 100))
    (exif := Image.Exif())[0x0112] = 6
    clear = Image.merge("LA", (Image.new("L", scan.size), scan.point(lambda value: 255 - value)))
    for data in (
        make.encoded(scan.rotate(90, expand=True).convert("CMYK"), "JPEG", exif=exif),
        make.encoded(clear, "PNG"),
        make.encoded(scan.convert("I").point(lambda value: value * 200 + 9000).convert("I;16"), "PNG"),
    ):
        page = read(data).pages[0]
        assert (page.text, page.rotation, page.width) == ("Harbour dues are paid", 0, scan.width)


def test_a_tiff_has_pages(make):
    first, second = (
        make.scan([(40, 60, text)], (240, 100)).convert("1", dither=0) for text in ("First sheet", "Second sheet")
    )
    data = make.encoded(first, "TIFF", save_all=True, append_images=[second], compression="group4")
    assert read(data).text == "First sheet\n\nSecond sheet"
    assert read(data, pages=2).text == "Second sheet"


@pytest.mark.parametrize("languages", ["chi_sim+eng", None])
def test_chinese(make, languages):
    try:
        font = ImageFont.truetype("NotoSansCJK-Regular.ttc", 40, index=2)
    except OSError:
        pytest.skip("The Noto CJK font is missing: apt-get install fonts-noto-cjk")
    text = "双方同意按照以下条款履行各自的义务\n并且保证所提供的信息真实有效"
    image = Image.new("L", (900, 240), "white")
    ImageDraw.Draw(image).text((50, 50), text, font=font, spacing=20)
    page = read(make.encoded(image, "PNG"), languages=languages).pages[0]
    assert page.text == text
    assert page.locate("信息真实").page == 1


def test_a_missing_language_is_named(make):
    with pytest.raises(OcrUnavailable, match=r"no language 'klingon' \(installed: .*eng"):
        read(make.pdf("Typed", make.scan(make.prose), size=SMALL), languages=["klingon"])


def test_without_tesseract_a_scan_fails_and_a_mixed_file_names_its_scans(make, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(OcrUnavailable, match="needs Tesseract"):
        read(make.pdf(make.scan(make.prose), size=SMALL))
    document = read(make.pdf("Typed", make.scan(make.prose), size=SMALL))
    assert "needs Tesseract" in document.problems[2]
    assert document.text.startswith("Typed\n\n[Page 2 could not be read")


def test_light_text_on_a_dark_bar_is_read(make):
    rows = (("Item", "Qty", "Price"), ("Brass hinge", "2", "4.50"), ("Oak board", "5", "12.00"))

    def draw(canvas):
        canvas.rect(35, 174, 290, 20, fill=1)
        make.write(canvas, make.grid(rows[1:], xs=(40, 170, 240), top=80), 240)
        canvas.setFillGray(1)
        make.write(canvas, make.grid(rows[:1], xs=(40, 170, 240), top=60), 240)

    assert read(make.pdf(make.scan(draw), size=SMALL)).tables[0].rows == rows
