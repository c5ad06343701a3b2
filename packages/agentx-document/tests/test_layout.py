import random

import pytest

from agentx.document import read

ITEMS = (("Item", "Qty", "Price"), ("Brass hinge", "2", "4.50"), ("Oak board", "", "1,200.00"), ("Glue", "10", "0.99"))


def text_of(items):
    return "\n".join(item[2] for item in items)


ORDERS = {
    "as read": lambda items: items,
    "backward": lambda items: items[::-1],
    "right first": lambda items: sorted(items, key=lambda item: -item[0]),
    "row by row": lambda items: sorted(items, key=lambda item: item[1]),
    "shuffled": lambda items: random.Random(1).sample(items, len(items)),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("drop", [0, 7, -14])
@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("xs", [(60, 320), (30, 215, 400)])
def test_columns_are_read_in_order_however_they_were_drawn(make, order, drop, count, xs):
    title = [(60, 90, "A title that runs across all the columns of this page", 18)]
    columns = [
        make.column(x, name, count + 1, 150 + drop * (x > 100))
        for x, name in zip(xs, ("Left", "Next", "Last"), strict=False)
    ]
    items = [*title, *(item for column in columns for item in column), (60, 800, "Printed in Leith")]
    page = read(make.pdf(ORDERS[order](items))).pages[0]
    assert page.text == "\n".join(line.text for line in page.lines) == text_of(items)


def test_a_heading_across_the_page_divides_two_sets_of_columns(make):
    items = [
        *make.column(60, "First"),
        *make.column(320, "Second"),
        (60, 260, "A heading that runs across both of the columns here", 16),
        *make.column(60, "Third", top=290),
        *make.column(320, "Fourth", top=290),
    ]
    assert read(make.pdf(ORDERS["shuffled"](items))).text == text_of(items)


def test_layout_analysis_is_spent_only_where_it_is_needed(make):
    columns = make.column(60, "Left", 12) + make.column(320, "Right", 12)
    document = read(make.pdf(make.prose, columns, columns[::-1]))
    assert [page.method for page in document.pages] == ["text", "text", "layout"]
    assert document.page(3).rows[0].text == f"{columns[0][2]} {columns[12][2]}"


@pytest.mark.parametrize("order", ORDERS)
def test_a_table_is_read_by_rows_and_not_as_columns(make, order):
    page = read(make.pdf(ORDERS[order]([(40, 100, "Your order"), *make.grid(ITEMS)]))).pages[0]
    assert page.text == "Your order\nItem Qty Price\nBrass hinge 2 4.50\nOak board 1,200.00\nGlue 10 0.99"
    assert [table.rows for table in page.tables] == [ITEMS]


def test_labels_stay_with_values_that_were_drawn_later(make):
    rows = [("Customer name:", "Ada King"), ("Ship to city:", "Leith"), ("Payment terms:", "On receipt")]
    page = read(make.pdf(sorted(make.grid(rows)))).pages[0]
    assert page.text.splitlines() == [" ".join(row) for row in rows]


def test_a_ruled_table_keeps_wrapped_cells_together(make):
    def draw(canvas):
        canvas.grid([35, 235, 395], [842 - y for y in (135, 155, 195, 215)])
        make.write(
            canvas,
            make.grid([("Term", "Meaning"), ("Dead", "Weight that a ship"), ("Weight", "Can carry"), ("Aft", "a|b")]),
        )

    document = read(make.pdf(draw))
    (table,) = document.tables
    assert table.rows == (("Term", "Meaning"), ("Dead Weight", "Weight that a ship Can carry"), ("Aft", "a|b"))
    assert table.box == pytest.approx((35, 135, 395, 215), abs=1)
    assert "| Aft | a\\|b |" in document.to_markdown()


def test_a_table_with_ruled_columns_but_unruled_rows(make):
    def draw(canvas):
        canvas.grid([35, 235, 295, 395], [842 - y for y in (135, 155, 220)])
        make.write(canvas, make.grid(ITEMS))

    assert read(make.pdf(draw)).tables[0].rows == ITEMS


def test_prose_columns_and_lists_are_not_tables(make):
    bullets = make.grid([(f"{n}.", "Check the moorings") for n in range(1, 5)], xs=(40, 70))
    assert read(make.pdf(make.column(60, "Left") + make.column(320, "Right"), bullets, make.prose)).tables == ()
