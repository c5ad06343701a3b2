"""Scores docparse on generated invoices. Exits with 1 below 95% of fields, or if a wrong total passed as valid.

A layouts file has `LAYOUTS = {name: function(truth, canvas)}`, each drawing a `Truth` on a reportlab canvas.
A function may change the truth to suit its layout: what the truth holds afterwards is what is scored.
"""

import argparse
import datetime
import random
import runpy
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import pypdfium2
from PIL import Image, ImageFilter
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

from agentx.scenes.docparse import docparse

FIELDS = ("supplier", "number", "date", "currency", "lines", "tax", "total")
PLACES = ("Alderbrook", "Quillmoor", "Vantorre", "Harrowfen", "Brightwick", "Osterlund", "Marlowick", "Tessaly Bay")
TRADES = ("Supplies", "Print Works", "Engineering", "Catering", "Freight", "Studio", "Hardware", "Service Company")
FORMS = ("Ltd", "GmbH", "Inc.", "LLC", "B.V.", "")
GOODS = (
    "Copy paper A4 80 g",
    "Steel bracket M8",
    "Consulting",
    "Tax advice",
    "Total care cleaner",
    "Network cable 5 m",
    "Delivery crates",
    "Toner cartridge",
    "Greeting card",
    "Site survey and written report on the roof and gutters of the north wing",
    "Monthly hosting plan with backups, monitoring and weekend support",
    "Oak shelf",
)


@dataclass
class Item:
    description: str
    quantity: Decimal
    unit_price: Decimal
    amount: Decimal


@dataclass
class Truth:
    supplier: str
    customer: str
    number: str
    date: datetime.date
    currency: str
    lines: list[Item]
    rate: Decimal
    subtotal: Decimal
    tax: Decimal
    total: Decimal
    random: random.Random


def invent(seed: str) -> Truth:
    rng = random.Random(seed)
    supplier, customer = (
        f"{place} {rng.choice(TRADES)} {rng.choice(FORMS)}".strip() for place in rng.sample(PLACES, 2)
    )
    lines = []
    for description in rng.sample(GOODS, rng.randint(1, 6)):
        quantity, price = (
            Decimal(rng.choice((1, 1, 2, 3, 5, 12))),
            Decimal(rng.randint(99, 10 ** rng.randint(3, 5) * 2)).scaleb(-2),
        )
        lines.append(Item(description, quantity, price, quantity * price))
    date = datetime.date(2024, 1, 1) + datetime.timedelta(rng.randrange(900))
    serial = rng.randint(100, 9999)
    number = rng.choice((f"INV-{serial:05}", f"{date.year}-{serial:04}", f"{serial + 70000}", f"R{date:%y}/{serial}"))
    rate, subtotal = Decimal(rng.choice(("20", "19", "7", "8.25", "21"))), sum(line.amount for line in lines)
    tax = (subtotal * rate / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)
    currency = rng.choice(("USD", "EUR", "GBP", "CHF"))
    return Truth(supplier, customer, number, date, currency, lines, rate, subtotal, tax, subtotal + tax, rng)


def draw(layout, truth: Truth, path: Path) -> Path:
    canvas = Canvas(str(path), A4, invariant=True)
    layout(truth, canvas)
    canvas.save()
    return path


def scan(path: Path, rng: random.Random) -> Path:
    """Replace a PDF with a skewed, noisy picture of it."""
    pages = []
    with pypdfium2.PdfDocument(path) as pdf:
        for page in pdf:
            image = page.render(200 / 72, grayscale=True).to_pil().convert("L")
            image = image.rotate(rng.uniform(-2, 2), Image.Resampling.BICUBIC, expand=True, fillcolor=255)
            noise = Image.frombytes("L", image.size, rng.randbytes(image.width * image.height))
            pages.append(Image.blend(image.filter(ImageFilter.GaussianBlur(0.5)), noise, 0.1))
    path.unlink()
    path = path.with_suffix(".pdf" if len(pages) > 1 else rng.choice((".pdf", ".jpg")))
    several = {"save_all": True, "append_images": pages[1:]} if path.suffix == ".pdf" else {}
    pages[0].save(path, dpi=(200, 200), quality=60, **several)
    return path


def misses(truth: Truth, invoice) -> dict:
    """The wanted and the given value of each field that is wrong."""

    def comparable(source, name):
        value = getattr(source, name)
        if name == "lines":
            return [(" ".join(line.description.casefold().split()), line.quantity or 1, line.amount) for line in value]
        return value.casefold().rstrip(".") if name == "supplier" and value else value

    pairs = {name: (comparable(truth, name), comparable(invoice, name)) for name in FIELDS}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layouts", default=Path(__file__).with_name("invoice_layouts.py"))
    parser.add_argument("--count", type=int, default=48)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--scans", type=float, default=0.3, help="the share that is scanned")
    parser.add_argument("--keep", type=Path, help="write the invoices to this new folder")
    args = parser.parse_args()
    layouts = list(runpy.run_path(str(args.layouts))["LAYOUTS"].items())
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(exist_ok=not args.keep)
        truths = {}
        scanned = random.Random(args.seed).sample(range(args.count), round(args.scans * args.count))
        for index in range(args.count):
            (name, layout), truth = layouts[index % len(layouts)], invent(f"{args.seed} {index}")
            path = draw(layout, truth, folder / f"{index:03}-{name}{'-scan' * (index in scanned)}.pdf")
            truths[(scan(path, truth.random) if index in scanned else path).name] = truth
        start = time.perf_counter()
        invoices = docparse(folder).run_sync("invoices", {"path": "."}).output.invoices
        seconds = time.perf_counter() - start
    wrong, passed = Counter(), Counter()
    for invoice in invoices:
        missed = misses(truths[invoice.file], invoice)
        wrong.update(missed.keys())
        passed.update(missed.keys() if invoice.valid else ())
        for name, (wanted, given) in missed.items():
            if name == "lines":
                wanted, given = [x for x in wanted if x not in given][:3], [x for x in given if x not in wanted][:3]
            print(f"{invoice.file}: {name} is {given}, not {wanted}")
        if not invoice.valid:
            print(f"{invoice.file}: to review: {' '.join(invoice.reasons.values())}")
    share = 1 - wrong.total() / (len(FIELDS) * args.count)
    print(f"\n{args.count} invoices in {len(layouts)} layouts, {len(scanned)} of them scanned, in {seconds:.1f} s")
    print(", ".join(f"{name} {1 - wrong[name] / args.count:.0%}" for name in FIELDS))
    print(f"Fields right: {share:.1%}. Valid: {sum(invoice.valid for invoice in invoices)}.")
    print(f"Wrong totals passed as valid: {passed['total']}. Other wrong fields: {passed.total() - passed['total']}.")
    return int(share < 0.95 or passed["total"] > 0)


if __name__ == "__main__":
    sys.exit(main())
