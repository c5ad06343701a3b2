import random

import pytest

from agentx.core import InvalidArgument
from agentx.document import chunks, read, sections, strip_margins


def body(text, top=150):
    return [(60, top + 14 * row, line) for row, line in enumerate(text.split("\n"))]


def test_running_headers_and_footers_go(make):
    titles = ["Tides", "Tides", "Moorings", "Dues", "Dues"]
    pages = [
        [(60, 40, f"{title} {n + 10}"), *body(make.prose), (280, 810, f"Page {n} of 5")]
        for n, title in enumerate(titles, 1)
    ]
    original = read(make.pdf(*pages))
    stripped = strip_margins(original)
    assert [page.text for page in stripped.pages] == [make.prose] * 5
    assert stripped.page(2).words[0].text == "The" and stripped.locate("Page 2") is None
    assert original.page(2).words[0].text == "Tides"


def test_body_text_near_the_edges_stays(make):
    pages = [
        [(60, 60, f"Chapter {n}", 20), *body(make.prose), (60, 800, f"Total {total}")]
        for n, total in enumerate(("12.50", "80.00", "7.25"), 1)
    ]
    document = read(make.pdf(*pages))
    assert strip_margins(document).text == document.text


@pytest.fixture
def manual(make):
    first = [*body("Read this first.", 60), (60, 120, "Arrival", 18), *body(make.prose)]
    second = [
        *body("Still arriving.", 60),
        (60, 120, "Berths", 14),
        *body(make.prose),
        (60, 300, "2.1 Fees"),
        *body("None.", 330),
    ]
    return read(make.pdf(first, second))


def test_sections_follow_type_size_and_numbering(manual):
    found = sections(manual)
    assert [(s.title, s.level, s.first_page, s.last_page) for s in found] == [
        ("", 0, 1, 1),
        ("Arrival", 1, 1, 2),
        ("Berths", 2, 2, 2),
        ("2.1 Fees", 4, 2, 2),
    ]
    assert "\n".join(section.text for section in found).split() == manual.text.split()


def test_sections_follow_bookmarks(make):
    def draw(canvas):
        make.write(canvas, body("Preface\n1 Tides\nThey turn.\n2 Dues\nThey rise."))
        for title in ("Tides", "Dues"):
            canvas.bookmarkPage(title)
            canvas.addOutlineEntry(title, title)

    found = [(section.title, section.text) for section in sections(read(make.pdf(draw)))]
    assert found == [("", "Preface"), ("Tides", "1 Tides\nThey turn."), ("Dues", "2 Dues\nThey rise.")]


@pytest.mark.parametrize("size", [12, 60, 300, 5000])
def test_chunks_lose_nothing_and_know_their_pages(make, size):
    chance = random.Random(size)
    pages = ["\n".join(f"on{n} " * chance.randint(1, 9) + f"on{n}" for _ in range(8)) for n in range(1, 5)]
    document = read(make.pdf(*pages))
    found = chunks(document, size)
    assert " ".join(chunk.text for chunk in found).split() == document.text.split()
    for chunk in found:
        assert len(chunk.text) <= size
        assert (chunk.first_page, chunk.last_page) == (int(chunk.text[2]), int(chunk.text[-1]))


def test_chunks_overlap_and_end_at_sentences(make):
    document = read(make.pdf(make.prose))
    first, second, *_ = chunks(document, 80, overlap=15)
    assert first.text.endswith("that enters.") and second.text.startswith("that enters.")
    with pytest.raises(InvalidArgument):
        chunks(document, 10, overlap=10)


def test_markdown_has_headings_and_keeps_text_as_text(make, manual):
    assert f"# Arrival\n\n{make.prose}\n\n<!-- page 2 -->" in manual.to_markdown()
    markdown = read(make.pdf("# no heading\n<img src=x> ![a](b)")).to_markdown()
    assert markdown == "<!-- page 1 -->\n\n\\# no heading\n\\<img src=x> ![a\\](b)\n"
