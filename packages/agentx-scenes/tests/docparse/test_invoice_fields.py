import json
from decimal import Decimal

import pytest

from agentx.components.testing import ScriptedModel
from agentx.scenes.docparse import docparse

WHO = "Quillmoor Ltd; Invoice no: A-17; "
HEAD = WHO + "Date: 2025-03-04; Currency: EUR; ;"
TABLE = "Description | Qty | Price | Amount; Shelf | 2 | 30.00 | 60.00; Lamp | 1 | 40.00 | 40.00; "
BODY = TABLE + "Total | 100.00"


def test_every_layout_is_read_whole(bench, folder):
    truths = {}
    for name, layout in bench.LAYOUTS.items():
        for seed in range(3):
            truth = bench.invent(f"{name} {seed}")
            truths[bench.draw(layout, truth, folder / f"{name}{seed}.pdf").name] = truth
    ledger = docparse(folder).run_sync("invoices", {"path": "."}).output
    assert {one.file: bench.misses(truths[one.file], one) for one in ledger.invoices} == {name: {} for name in truths}
    assert ledger.review == []


@pytest.mark.parametrize("field", ["total", "tax", "amount"])
def test_a_changed_figure_is_never_valid(bench, folder, field):
    for name in ("classic", "stacked", "diner", "italian_grid", "chinese", *["untaxed", "till"] * (field == "amount")):
        for seed in range(3):
            truth = bench.invent(f"{name} {seed}")
            owner = truth.lines[0] if field == "amount" else truth
            setattr(owner, field, getattr(owner, field) + Decimal(("0.01", "9.00", "-0.10")[seed]))
            bench.draw(bench.LAYOUTS[name], truth, folder / f"{name}{seed}.pdf")
    ledger = docparse(folder).run_sync("invoices", {"path": "."}).output
    assert [one.file for one in ledger.invoices if "add up" not in one.reasons.get("total", "")] == []


@pytest.mark.needs("tesseract")
def test_a_skewed_noisy_receipt_is_read(bench, folder):
    truth = bench.invent("scan")
    bench.scan(bench.draw(bench.LAYOUTS["diner"], truth, folder / "a.pdf"), truth.random)
    [invoice] = docparse(folder).run_sync("invoices", {"path": "."}).output.invoices
    assert (invoice.valid, invoice.total, invoice.date) == (True, truth.total, truth.date)


@pytest.mark.parametrize(
    ("summary", "tax", "total"),
    [
        ("Total | 100.00; VAT 20% | 20.00; Amount due | 120.00", "20", "120"),
        ("Subtotal | 100.00; CGST 9% | 9.00; SGST 9% | 9.00; Total | 118.00", "18", "118"),
        ("State tax | 6.00; City tax | 2.00; Total tax | 8.00; Total | 108.00", "8", "108"),
        ("Subtotal | 100.00; Discount | (10.00); Shipping | 5.00; Tax | 9.50; Total | 104.50", "9.5", "104.5"),
        ("Subtotal | 100.00; Eco levy | 2.00; VAT 10% | 10.20; Total | 112.20", "10.2", "112.2"),
        ("Total | 100.00; Includes VAT of | 16.67", "16.67", "100"),
        (
            "Total | 100.00; Rate | Net | VAT | Gross; A 19% | 50.42 | 9.58 | 60.00; B 7% | 37.38 | 2.62 | 40.00",
            "12.2",
            "100",
        ),
        ("Total (incl. 16.67 VAT) | 100.00", "16.67", "100"),
        ("Total VAT included | 16.67; Total | 100.00", "16.67", "100"),
        ("Tax (10% on 100.00) | 10.00; Total | 110.00", "10", "110"),
        ("Total | 100.00; Paid | 100.00; Balance due | 0.00", "0", "100"),
        ("Total | 100.00; Previous balance | 30.00; Total due | 130.00", "0", "100"),
        ("Subtotal | 100.00; Tax | 8.00; Total | 108.00; Tip | 20.00; Grand total | 128.00", "8", "128"),
        ("VAT 7.7% | 7.72; Rounding | -0.02; Total | 107.70", "7.72", "107.7"),
        ("MwSt 19% | 19,-; Summe | 119,-", "19", "119"),
        ("Return | - 10.00; Total | 90.00", "0", "90"),
        ("Total | 100.00 | 20.00 | 120.00", "20", "120"),
        ("Subtotal | 100.00; VAT 0% (reverse charge) | 0.00; Total | 100.00", "0", "100"),
        ("Subtotal | 100.00; Tax | 8.00; Att betala | 108.00", "8", "108"),
        ("Labour subtotal | 100.00; Paint | 1 | 5.00 | 5.00; Parts subtotal | 5.00; Total | 105.00", "0", "105"),
        ("Subtotal | 100.00 ~ Description | Qty | Price | Amount; Rug | 1 | 5.00 | 5.00; Total | 105.00", "0", "105"),
    ],
)
def test_totals_that_add_up(parse, summary, tax, total):
    invoice = parse(HEAD + TABLE + summary)
    assert (invoice.reasons, invoice.tax, invoice.total) == ({}, Decimal(tax), Decimal(total))
    assert [line.description for line in invoice.lines][:2] == ["Shelf", "Lamp"]


@pytest.mark.parametrize(
    "body",
    [
        TABLE + "Subtotal | 100.00; VAT 20% | 20.00; Total | 100.00",
        TABLE + "Total | 100.00; VAT 20% | 20.00; Total due | 125.00",
        TABLE + "Subtotal | 110.00; VAT 20% | 20.00; Total | 120.00",
        TABLE + "Subtotal | 100.00; VAT 10% | 20.00; Total | 120.00",
        TABLE + "Subtotal | 100.00; Shipping | 5.00; Total | 100.00",
        TABLE + "Total | 100.00; Xyz | 20.00; Qrs | 120.00",
        TABLE + "Subtotal | 100.00; VAT 20% | 20.00; Deposit | -50.00; Balance due | 70.00",
        TABLE + "Subtotal | 100.00; Deposit | -50.00; Balance due | 50.00",
        TABLE + "Subtotal | 100.00",
        BODY.replace("30.00", "35.00"),
        "Total | 100.00",
        f"{BODY} ~ Invoice no: A-18; {BODY}",
    ],
)
def test_totals_that_cannot_be_confirmed_go_to_review(parse, body):
    assert not parse(HEAD + body).valid


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("Milk 2 x 1.50 | 3.00; Tea | 4.00", [("Milk", 2), ("Tea", None)]),
        ("Milk; 2 x 1.50 | 3.00; Tea; 1 x 4.00 | 4.00", [("Milk", 2), ("Tea", 1)]),
        ("Tea | 4.00; 2 x 1.50; Milk | 3.00", [("Tea", None), ("Milk", 2)]),
        ("Milk x2 | 3.00; Gift card | 4.00", [("Milk", 2), ("Gift card", None)]),
        ("Milk | 4.00; Coupon | 1.00-; Tax advice | 4.00", [("Milk", None), ("Coupon", None), ("Tax advice", None)]),
        ("Apples; 0.500 kg @ 6.00/kg | 3.00; 4 Eggs | 4.00", [("Apples", 0.5), ("Eggs", 4)]),
    ],
)
def test_receipt_lines(parse, rows, lines):
    invoice = parse(f"{HEAD}{rows}; TOTAL | 7.00; Cash | 10.00; Change | 3.00")
    assert (invoice.reasons, [(line.description, line.quantity) for line in invoice.lines]) == ({}, lines)


@pytest.mark.parametrize(
    ("heading", "options", "date"),
    [
        ("Date: 03/04/2025", {}, None),
        ("Date: 03/04/2025", {"day_first": True}, "2025-04-03"),
        ("Date: 03/04/2025", {"day_first": False}, "2025-03-04"),
        ("Date: 03/04/2025; Due: 03/18/2025", {"day_first": True}, "2025-03-04"),
        ("Date: 03/04/2025; Due: 03/05/2025; Terms: Net 30", {}, "2025-04-03"),
        ("Fecha: 03/04/2025", {}, "2025-04-03"),
        ("Due date: 1 May 2025; Order date: 1 March 2025; Date: 3rd April 2025", {}, "2025-04-03"),
        ("Due date: 1 May 2025", {}, None),
        ("Date: 31/02/2025", {}, None),
    ],
)
def test_dates_are_settled_or_left_open(parse, heading, options, date):
    invoice = parse(f"{WHO}{heading}; ;{BODY} EUR", **options)
    assert (invoice.date and invoice.date.isoformat(), invoice.valid) == (date, bool(date))


@pytest.mark.parametrize(
    ("remark", "total", "options", "currency"),
    [
        ("", "$100.00", {}, "USD"),
        ("", "$100.00", {"currency": "cad"}, "CAD"),
        ("All amounts in AUD", "$100.00", {"currency": "CAD"}, "AUD"),
        ("Toronto, Canada", "$100.00", {}, "CAD"),
        ("Toronto, Canada; Fairlake, OR 97000", "$100.00", {}, None),
        ("We also take USD", "£100.00", {"currency": "EUR"}, "GBP"),
        ("", "100.00 kr", {}, None),
        ("", "100.00", {}, None),
        ("", "100.00", {"currency": "NOK"}, "NOK"),
    ],
)
def test_currencies(parse, remark, total, options, currency):
    invoice = parse(f"{WHO}Date: 2025-03-04; {remark}; {TABLE}Total | {total}", **options)
    assert (invoice.currency, invoice.valid) == (currency, bool(currency))


@pytest.mark.parametrize(
    ("table", "tax", "amounts"),
    [
        ("Item | Qty | Price | Tax | Total; Tea | 2 | 3.00 | 1.20 | 7.20; Total | 7.20", "1.20", ["7.20"]),
        ("Item | Qty | Price | Disc % | Amount; Tea | 2 | 3.00 | 10 | 5.40; Total | 5.40", "0", ["5.40"]),
        ("Item | Qty | Price; Tea | 2 | 3.00; Cake | 1 | 4.00; Total | 10.00", "0", ["6.00", "4.00"]),
        ("Item | Qty | Price; Tea | 2 | 6.00; Cake | 1 | 4.00; Total | 10.00", "0", ["6.00", "4.00"]),
    ],
)
def test_what_columns_mean_follows_from_the_sums(parse, table, tax, amounts):
    invoice = parse(HEAD + table)
    assert (invoice.reasons, invoice.tax, [str(line.amount) for line in invoice.lines]) == ({}, Decimal(tax), amounts)


def test_a_mark_before_three_digits_needs_settling(parse):
    open_ended = HEAD + "Shelf | 1.200; Lamp | 2.300; Total | 3.500"
    assert (parse(open_ended).total, "ambiguous" in parse(open_ended).reasons["total"]) == (None, True)
    assert parse(open_ended, decimal=",").total == 3500
    assert parse(HEAD + "Shelf | 1.200; Lamp | 300; Total | 1.500").total == 1500


@pytest.mark.parametrize(
    ("printed", "number"),
    [("2025 / 17", "2025 / 17"), ("17 / 4 March 2025", "17"), ("4711 vom 04.03.2025", "4711"), ("4 March 2025", None)],
)
def test_a_number_is_whole_and_apart_from_its_date(parse, printed, number):
    assert parse(HEAD.replace("A-17", printed) + BODY).number == number


def test_a_credit_note_has_its_own_number(parse):
    invoice = parse(f"Quillmoor Ltd; Credit note CN-4; Invoice no: A-17; Date: 2025-03-04; {TABLE}Total | -100.00 EUR")
    assert (invoice.number, invoice.total, invoice.credit_note, invoice.valid) == ("CN-4", -100, True, True)


def claim(quote, value):
    return {"page": 1, "quote": quote, "value": value}


def test_a_model_fills_only_gaps_and_only_from_the_page(parse):
    text = f"Quillmoor Ltd; Date: 2025-03-04; Laskun tunnus 4471; {BODY} EUR"
    for value, number in (("4471", "4471"), ("9999", None)):
        invoice = parse(text, ScriptedModel([json.dumps({"number": claim("tunnus 4471", value)})]))
        assert (invoice.number, invoice.valid) == (number, bool(number))
    unused = ScriptedModel([])
    assert list(parse(f"{WHO}Date: 03/04/2025; {BODY} EUR", unused).reasons) == ["date"]
    failed = parse(text, unused)
    assert (failed.total, list(failed.reasons)) == (100, ["number", "model"])


def test_a_models_total_must_add_up_and_be_the_whole(parse):
    text = HEAD + "Hylly | 60.00; Lamppu | 40.00; Veroton | 100.00; ALV | 24.00; Maksettava | 124.00"
    lines = [
        {"description": claim(name, name), "amount": claim(f"{name} {amount}", amount)}
        for name, amount in (("Hylly", "60.00"), ("Lamppu", "40.00"))
    ]
    right = {"lines": lines, "tax": claim("ALV 24.00", 24), "total": claim("Maksettava 124.00", 124)}
    invoice = parse(text, ScriptedModel([json.dumps(right)]))
    assert (invoice.valid, invoice.total, invoice.evidence["tax"].quote) == (True, 124, "ALV 24.00")
    assert not parse(text, ScriptedModel([json.dumps({"lines": lines, "total": claim("Veroton 100.00", 100)})])).valid
