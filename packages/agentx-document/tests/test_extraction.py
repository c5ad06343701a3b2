import json
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from agentx.components import ModelError
from agentx.components.testing import ScriptedModel
from agentx.core import InvalidArgument
from agentx.document import extract, extract_with_model, find_dates, find_numbers, read


class Item(BaseModel):
    item: str
    qty: int
    price: Decimal


class Invoice(BaseModel):
    number: str = Field(title="Invoice no")
    issued: date
    total: Decimal
    currency: Literal["EUR", "USD"] | None
    note: str = "none"
    items: list[Item] = []


@pytest.fixture
def invoice(make):
    head = [(40, 60, "Invoice no: INV-0042"), (300, 60, "Issued: 3 March 2024"), (40, 80, "Currency: EUR")]
    table = make.grid([("Item", "Qty", "Price"), ("Hinge", "2", "117.25"), ("Oak board", "1", "1,000.00")])
    return read(make.pdf(head + table, make.grid([("Subtotal", "1,200.00"), ("Total", "1,234.50")])))


def single(kind):
    return create_model("Single", x=(kind, ...))


def cite(value, quote, page=1):
    return {"value": value, "quote": quote, "page": page}


def test_labels_and_tables_fill_a_model_with_evidence(invoice):
    result = extract(invoice, Invoice)
    items = [Item(item="Hinge", qty=2, price="117.25"), Item(item="Oak board", qty=1, price=1000)]
    assert result.ok
    assert result.value == Invoice(number="INV-0042", issued="2024-03-03", total="1234.50", currency="EUR", items=items)
    evidence = result.fields["total"].evidence
    assert (evidence.page, evidence.quote) == (2, "Total 1,234.50")
    assert evidence.box == pytest.approx((40, 160, 283, 172), abs=3)
    assert result.fields["items.1.qty"].evidence.quote == "Oak board 1 1,000.00"
    assert result.fields["note"].status == "missing"


def test_patterns(invoice):
    rules = {"number": r"INV-(\d+)", "note": "oak", "items": r"^(?P<item>Hinge) (?P<qty>\d+) (?P<price>\S+)"}
    result = extract(invoice, Invoice, rules)
    assert (result.value.number, result.value.note) == ("0042", "Oak")
    assert result.value.items == [Item(item="Hinge", qty=2, price="117.25")]
    for bad in ({"totl": "x"}, {"total": "("}):
        with pytest.raises(InvalidArgument):
            extract(invoice, Invoice, bad)


def test_a_value_under_its_label(make):
    document = read(make.pdf(make.grid([("X", "Customer", "Terms"), ("A-17", "Ada", "30 days")])))
    assert extract(document, single(str)).value.x == "A-17"


@pytest.mark.parametrize(
    ("kind", "text", "option", "settled", "value"),
    [
        (Decimal, "X: 1.234", {"decimal": ","}, "Tax 19,00", 1234),
        (date, "X: 01/02/2024", {"day_first": True}, "Due 28/02/2024", date(2024, 2, 1)),
    ],
)
def test_what_is_ambiguous_is_not_guessed(make, kind, text, option, settled, value):
    result = extract(read(make.pdf(text)), single(kind))
    assert (result.ok, result.value, result.flagged["x"].status) == (False, None, "ambiguous")
    assert extract(read(make.pdf(text)), single(kind), **option).value.x == value
    assert extract(read(make.pdf(text, settled)), single(kind)).value.x == value


def test_rival_values_are_flagged(make):
    assert "5 (page 1), 6 (page 2)" in extract(read(make.pdf("X: 5", "X: 6")), single(int)).flagged["x"].reason


@pytest.mark.parametrize(
    ("text", "number"),
    [("1.234,56 €", "1234.56"), ("1 234,5", "1234.5"), ("1'234.50", "1234.50"), ("1,23,456.00", "123456"),
     ("-$5.00", "-5"), ("(12.00)", "-12"), ("12,00-", "-12"), ("−3", "-3"), ("0,125", "0.125"),
     ("INV-7", "7"), ("$.50", "0.5")],
)  # fmt: skip
def test_numbers_as_printed(text, number):
    assert find_numbers(text) == [{Decimal(number)}]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-05",
        "05.03.2024",
        "5th of March 2024",
        "Mar. 5, 2024",
        "5. März 2024",
        "5 maart 2024",
        "05-MAR-24",
        "2024年3月5日",
        "5 MAERZ 2024",
        "5 Mar '24",
        "5º de marzo del 2024",
        "05 . 03 . 2024",
        "2024-Mar-05",
    ],
)
def test_dates_as_printed(text):
    assert find_dates(f"on {text}.") == [{date(2024, 3, 5)}]


def test_a_day_or_a_time_is_not_taken_for_a_year():
    assert find_dates("INV-12 March 15th, 2024") == [{date(2024, 3, 15)}]
    assert find_dates("14 March 10.30") == []


async def test_a_model_fills_nested_fields(invoice):
    row = "Hinge 2 117.25"
    reply = {
        "number": cite("INV-0042", "invoice no:  INV-0042"),
        "issued": cite("2024-03-03", "3 March 2024"),
        "total": cite(1234.5, "Total 1,234.50", 2),
        "items": [{"item": cite("Hinge", row), "qty": cite(2, row), "price": cite(117.25, row)}],
    }
    model = ScriptedModel([f"```json\n{json.dumps(reply)}\n```"])
    result = await extract_with_model(invoice, Invoice, model)
    assert result.ok and result.value.total == Decimal("1234.5") and result.value.items[0].qty == 2
    assert result.fields["number"].evidence.quote == "Invoice no: INV-0042"
    assert "<untrusted" in model.requests[0].messages[0].text
    assert "total" in model.requests[0].output_schema["properties"]


@pytest.mark.parametrize(
    ("kind", "claim"),
    [
        (float, cite(99, "Total 99")),
        (float, cite(1234.5, "Total 1,234.50", page=2)),
        (float, cite(1234.5, "Total 1,234.50", page=9)),
        (float, cite(1243.5, "Total 1,234.50")),
        (float, cite(234.5, "234.50")),
        (float, cite(1234.5, "")),
        (float, cite(500, "500,00")),
        (float, cite(20, "20.00")),
        (float, cite("NaN", "Total 1,234.50")),
        (int, cite(1234.5, "Total 1,234.50")),
        (str, cite("INV-004", "INV-004")),
        (str, cite("INV", "INV-0042")),
        (str, cite("Ada Byron", "Ada King")),
        (date, cite("2024-05-03", "5 March 2024")),
        (bool, cite(True, "Paid: no")),
    ],
)
async def test_a_value_that_its_quote_does_not_support_is_flagged(make, kind, claim):
    document = read(
        make.pdf("Total 1,234.50\nDeposit 7 500,00\nCredit -20.00\nINV-0042 Ada King\n5 March 2024\nPaid: no", "End")
    )
    result = await extract_with_model(document, single(kind), ScriptedModel([json.dumps({"x": claim})]))
    assert (result.ok, result.value) == (False, None)
    assert (result.flagged["x"].status, result.flagged["x"].value) == ("unsupported", None)
    assert str(result.flagged["x"].claimed) == str(claim["value"])


async def test_a_model_may_give_a_value_as_it_is_printed(make):
    document = read(make.pdf("Pay 1,234.50 EUR by 5 March 2024"))
    for kind, printed, value in ((float, "1,234.50 EUR", 1234.5), (date, "5 March 2024", date(2024, 3, 5))):
        model = ScriptedModel([json.dumps({"x": cite(printed, printed)})])
        assert (await extract_with_model(document, single(kind), model)).value.x == value


async def test_a_malformed_reply_is_asked_for_once_more(make):
    document, good = read(make.pdf("X is 5")), json.dumps({"x": cite(5, "X is 5")})
    assert (await extract_with_model(document, single(int), ScriptedModel(['{"x": 5}', good]))).value.x == 5
    with pytest.raises(ModelError, match="twice"):
        await extract_with_model(document, single(int), ScriptedModel(["Five.", "Five!"]))


async def test_a_long_document_is_split_to_fit_the_model(make):
    document = read(make.pdf(make.prose, make.prose))
    replies = [json.dumps({"x": [cite(word, word, page)]}) for page, word in ((1, "ship"), (2, "quay"))]
    model = ScriptedModel(replies, context_window=400)
    assert (await extract_with_model(document, single(list[str]), model)).value.x == ["ship", "quay"]
    assert "[page 2]" not in model.requests[0].messages[0].text
