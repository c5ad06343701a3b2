"""Layouts that were written apart from docparse's rules, and scored once the rules were done.

Usage: invoices.py --layouts scripts/bench/invoice_layouts_held_out.py
"""

from decimal import Decimal

from reportlab.lib import colors
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, Table, TableStyle

MOIS = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"
SIGNS = {"USD": "USD ", "EUR": "€", "GBP": "£", "CHF": "CHF "}


def english(amount):
    return f"{amount:,.2f}"


def french(amount):
    return english(amount).replace(",", " ").replace(".", ",")


def later(date, days):
    return date.fromordinal(date.toordinal() + days)


def table(canvas, rows, widths, x, top, *style, text_column=0, font="Helvetica"):
    """Draw rows with one wrapping column, and give the height of the bottom edge."""
    body = ParagraphStyle("body", fontName=font, fontSize=10, leading=12)
    cells = [[Paragraph(c, body) if i == text_column else c for i, c in enumerate(row)] for row in rows]
    base = [("FONT", (0, 0), (-1, -1), font, 10), ("VALIGN", (0, 0), (-1, -1), "TOP")]
    drawn = Table(cells, widths, style=TableStyle([*base, ("ALIGN", (text_column + 1, 0), (-1, -1), "RIGHT"), *style]))
    _, height = drawn.wrapOn(canvas, sum(widths), top)
    drawn.drawOn(canvas, x, top - height)
    return top - height


def lines(canvas, x, y, texts, font="Helvetica", size=10, draw="drawString"):
    canvas.setFont(font, size)
    for index, text in enumerate(texts):
        getattr(canvas, draw)(x, y - 14 * index, text)


def boxed_form(truth, canvas):
    """Everything in ruled boxes, with product codes, and the sums as the table's last rows."""
    lines(canvas, 297, 795, ["TAX INVOICE"], "Helvetica-Bold", 16, "drawCentredString")
    for x, title, name in ((40, "Seller", truth.supplier), (302, "Buyer", truth.customer)):
        canvas.rect(x, 695, 253, 75)
        lines(canvas, x + 8, 754, [title], "Helvetica-Bold", 9)
        lines(canvas, x + 8, 738, [name, "27 Quarry Road", "Tax ID 00-0000000"])
    grid = ("GRID", (0, 0), (-1, -1), 0.5, colors.black)
    facts = [
        ["Order ref", "Invoice No.", "Invoice Date", "Terms"],
        ["PO-7731", truth.number, f"{truth.date:%d-%b-%Y}", "Net 45"],
    ]
    y = table(canvas, facts, [128.75] * 4, 40, 680, grid, ("ALIGN", (0, 0), (-1, -1), "LEFT"))
    rows = [["Code", "Particulars", "Qty", "Price", f"Value {truth.currency}"]]
    for number, item in enumerate(truth.lines):
        rows.append(
            [
                f"K-{4100 + 7 * number}",
                item.description,
                f"{item.quantity:g}",
                english(item.unit_price),
                english(item.amount),
            ]
        )
    sums = (("Total before tax", truth.subtotal), (f"Tax {truth.rate:g}%", truth.tax), ("Grand total", truth.total))
    rows += [["", label, "", "", english(value)] for label, value in sums]
    table(canvas, rows, [60, 245, 50, 75, 85], 40, y - 20, grid, text_column=1)


def facture(truth, canvas):
    """French, with a tax rate on each line and a tax summary beside the sums."""
    truth.currency, rate, font = "EUR", f"{truth.rate:g} %".replace(".", ","), "Times-Roman"
    lines(canvas, 50, 790, [truth.supplier], "Times-Bold", 14)
    lines(canvas, 50, 772, ["8 rue des Tanneurs", "69001 Lyon", "SIRET 000 000 000 00000"], font)
    lines(canvas, 340, 715, ["Client :", truth.customer, "3 quai du Port", "13002 Marseille"], font)
    date = f"{truth.date.day} {MOIS.split()[truth.date.month - 1]} {truth.date.year}"
    lines(canvas, 50, 640, [f"Facture n° {truth.number}"], "Times-Bold", 13)
    lines(canvas, 50, 622, [f"Émise le {date}", f"Échéance : {later(truth.date, 30):%d/%m/%Y}"], font)
    rows = [["Désignation", "Qté", "P.U. HT", "TVA", "Montant HT"]]
    for item in truth.lines:
        rows.append(
            [
                item.description,
                f"{item.quantity:g}".replace(".", ","),
                french(item.unit_price),
                rate,
                french(item.amount),
            ]
        )
    y = table(canvas, rows, [240, 45, 75, 50, 85], 50, 580, ("LINEBELOW", (0, 0), (-1, 0), 1, colors.black), font=font)
    summary = [["Taux", "Base", "Montant"], [rate, french(truth.subtotal), french(truth.tax)]]
    table(canvas, summary, [55, 75, 70], 50, y - 25, ("BOX", (0, 0), (-1, -1), 0.5, colors.black), font=font)
    sums = (("Total HT", truth.subtotal), ("Total TVA", truth.tax), ("Net à payer", truth.total))
    table(canvas, [[label, f"{french(value)} €"] for label, value in sums], [95, 95], 355, y - 25, font=font)


def striped(truth, canvas):
    """A right-aligned letterhead, shaded rows, a discount and a part payment."""
    sign, discount, paid = SIGNS[truth.currency], (truth.subtotal / 10).quantize(Decimal("0.01")), Decimal("5.00")
    truth.tax = ((truth.subtotal - discount) * truth.rate / 100).quantize(Decimal("0.01"))
    truth.total = truth.subtotal - discount + truth.tax
    lines(canvas, 45, 780, ["INVOICE"], "Helvetica", 28)
    lines(canvas, 45, 758, [f"# {truth.number}"], size=12)
    lines(canvas, 550, 790, [truth.supplier], "Helvetica-Bold", 12, "drawRightString")
    lines(canvas, 550, 774, ["410 Foundry Lane", "billing@example.com"], draw="drawRightString")
    lines(canvas, 45, 700, ["Bill To:", truth.customer, "9 Canal Street"])
    lines(canvas, 220, 700, ["Ship To:", "Dock 2", "14 Depot Way"])
    lines(canvas, 440, 700, ["Date:", "Payment due:"], draw="drawRightString")
    lines(
        canvas,
        550,
        700,
        [f"{day:%B} {day.day}, {day.year}" for day in (truth.date, later(truth.date, 15))],
        draw="drawRightString",
    )
    rows = [["Item", "Hours/Qty", "Rate", "Subtotal"]]
    rows += [
        [i.description, f"{i.quantity:g}", sign + english(i.unit_price), sign + english(i.amount)] for i in truth.lines
    ]
    y = table(canvas, rows, [255, 65, 90, 95], 45, 635, ("ROWBACKGROUNDS", (0, 0), (-1, -1), [colors.whitesmoke, None]))
    sums = [
        ["Subtotal", sign + english(truth.subtotal)],
        ["Discount (10%)", f"-{sign}{english(discount)}"],
        [f"Tax ({truth.rate:g}%)", sign + english(truth.tax)],
        ["Total", sign + english(truth.total)],
        ["Amount paid", sign + english(paid)],
        ["Balance due", sign + english(truth.total - paid)],
    ]
    table(canvas, sums, [110, 100], 340, y - 20)


def slip(truth, canvas):
    """A narrow shop receipt with each item on two lines, and the number and date at the bottom."""
    canvas.setPageSize((260, 620))
    lines(canvas, 130, 590, [truth.supplier], "Helvetica-Bold", 11, "drawCentredString")
    lines(canvas, 130, 574, ["52 Market Row", "SALES RECEIPT"], size=9, draw="drawCentredString")
    y = 530
    for item in truth.lines:
        item.description = " ".join(item.description.split()[:4])
        lines(canvas, 18, y, [item.description, f"   {item.quantity:g} @ {english(item.unit_price)}"], size=9)
        lines(canvas, 242, y - 14, [english(item.amount)], size=9, draw="drawRightString")
        y -= 32
    sums = {
        "Subtotal": truth.subtotal,
        "Tax": truth.tax,
        f"TOTAL {truth.currency}": truth.total,
        "Card ****0000": truth.total,
    }
    lines(canvas, 18, y - 10, list(sums), size=10)
    lines(canvas, 242, y - 10, list(map(english, sums.values())), size=10, draw="drawRightString")
    lines(
        canvas,
        18,
        y - 90,
        [f"Receipt no: {truth.number}", f"{truth.date:%Y-%m-%d} 14:07   Till 3", "Thank you!"],
        size=9,
    )


LAYOUTS = {layout.__name__: layout for layout in (boxed_form, facture, striped, slip)}
