"""Layouts for invoices.py. Every business and address is made up."""

import datetime
import textwrap
from copy import copy
from decimal import ROUND_HALF_UP, Decimal

from reportlab.lib.colors import HexColor, black, white
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.platypus import Table

SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "CHF": "CHF "}


class Pen:
    """Writes from the top of the page down. A negative x is a right edge."""

    def __init__(self, canvas, font="Helvetica", size=10, top=790):
        self.canvas, self.font, self.size, self.y = canvas, font, size, top

    def row(self, *cells, size=None, gap=1.5):
        self.canvas.setFont(self.font, size or self.size)
        for x, text in zip(cells[::2], cells[1::2], strict=True):
            (self.canvas.drawString if x > 0 else self.canvas.drawRightString)(abs(x), self.y, str(text))
        self.y -= gap * (size or self.size)

    def block(self, x, *texts, size=None):
        for text in texts:
            self.row(x, text, size=size, gap=1.3)
        self.y -= 14

    def item(self, x, description, *cells, width=38):
        first, *rest = textwrap.wrap(description, width)
        self.row(x, first, *cells, gap=1.2)
        for text in rest:
            self.row(x, text, gap=1.2)
        self.y -= 6


def money(value, group=",", mark="."):
    return f"{value:,.2f}".translate({44: group, 46: mark})


def percent(value, rate):
    return (value * rate / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)


def later(truth, days):
    return truth.date + datetime.timedelta(days)


def shorten(truth, width):
    for line in truth.lines:
        line.description = line.description[:width].strip()


def retotal(truth, change=0):
    truth.subtotal = sum(line.amount for line in truth.lines)
    truth.tax = percent(truth.subtotal + change, truth.rate)
    truth.total = truth.subtotal + change + truth.tax


def classic(t, canvas):
    pen, sign = Pen(canvas), SIGNS[t.currency]
    pen.row(50, t.supplier, -545, "INVOICE", size=18)
    pen.row(50, "14 Foundry Lane", 380, "Order No:", -545, "PO-88213")
    pen.row(50, "Eastmere EM4 2QT", 380, "Invoice No:", -545, t.number)
    pen.row(50, "VAT No: GB 123 4567 89", 380, "Due Date:", -545, f"{later(t, 30):%d %B %Y}")
    pen.row(380, "Date:", -545, f"{t.date:%d %B %Y}", gap=3)
    pen.block(50, "Bill To:", t.customer, "3 Canal Street")
    pen.row(50, "Description", -350, "Qty", -450, "Unit Price", -545, "Amount", gap=2)
    for x in t.lines:
        pen.item(50, x.description, -350, x.quantity, -450, sign + money(x.unit_price), -545, sign + money(x.amount))
    for label, value in (("Subtotal", t.subtotal), (f"VAT ({t.rate}%)", t.tax), ("Total", t.total)):
        pen.row(-450, label, -545, sign + money(value))


def stacked(t, canvas):
    """Labels above values, the customer first, and a deposit."""
    pen, paid = Pen(canvas), percent(t.total, 30)
    pen.row(50, "Invoice", size=26)
    pen.row(50, "INVOICE NUMBER", 190, "DATE OF ISSUE", 320, "DUE", 440, "AMOUNT DUE", size=8)
    pen.row(
        50, t.number, 190, f"{t.date:%b %d, %Y}", 320, f"{later(t, 14):%b %d, %Y}", 440, money(t.total - paid), gap=4
    )
    for left, right in (("Billed to", "From"), (t.customer, t.supplier), ("9 Orchard Way", "220 Mill Road")):
        pen.row(50, left, 320, right)
    pen.y -= 30
    pen.row(50, "Qty", 90, "Item", -450, "Rate", -545, f"Total ({t.currency})", gap=2)
    for x in t.lines:
        pen.item(90, x.description, 50, x.quantity, -450, money(x.unit_price), -545, money(x.amount))
    sums = (("Sub total", t.subtotal), ("Sales tax", t.tax), ("Invoice total", t.total), ("Deposit received", -paid))
    for label, value in (*sums, ("Balance due", t.total - paid)):
        pen.row(360, label, -545, money(value))


def german(t, canvas):
    """A window envelope, no label on the customer, and two rates."""
    pen, t.currency = Pen(canvas, top=730), "EUR"
    pen.row(60, f"{t.supplier} · Lindenweg 4 · 12345 Neustadt", size=7, gap=2.5)
    pen.row(60, t.customer, 370, "Kundennummer: 40417")
    pen.row(60, "Am Hafen 12", 370, f"Lieferdatum: {later(t, -3):%d.%m.%Y}")
    pen.row(60, "54321 Altdorf", 370, f"Rechnungsdatum: {t.date:%d.%m.%Y}", gap=5)
    pen.row(60, f"Rechnung Nr. {t.number}", size=14, gap=2.5)
    pen.row(60, "Pos.", 95, "Bezeichnung", -340, "Menge", -390, "USt.", -465, "Einzelpreis", -545, "Gesamtpreis", gap=2)
    nets = {}
    for index, x in enumerate(t.lines, 1):
        rate = (7, 19)[index % 2]
        nets[rate] = nets.get(rate, 0) + x.amount
        prices = (-465, money(x.unit_price, ".", ","), -545, money(x.amount, ".", ",") + " €")
        pen.item(95, x.description, 60, index, -340, f"{x.quantity} Stk.", -390, f"{rate} %", *prices)
    t.tax = sum(percent(net, rate) for rate, net in nets.items())
    t.total = t.subtotal + t.tax
    taxes = [(f"zzgl. {rate} % USt. auf {money(net, '.', ',')} €", percent(net, rate)) for rate, net in nets.items()]
    for label, value in (("Summe netto", t.subtotal), *taxes, ("Rechnungsbetrag", t.total)):
        pen.row(300, label, -545, money(value, ".", ",") + " €")
    pen.row(60, f"Zahlbar bis {later(t, 14):%d.%m.%Y}. Bei 2 % Skonto: {money(percent(t.total, 98), '.', ',')} €")


def french(t, canvas):
    """The supplier only in the footer, spaces in thousands, and a discount."""
    pen, t.currency, off = Pen(canvas, "Times-Roman", 11), "EUR", percent(t.subtotal, 5)
    retotal(t, -off)
    pen.row(50, f"FACTURE N° {t.number}", size=16)
    pen.block(50, f"Date : {t.date:%d/%m/%Y}", f"Échéance : {later(t, 45):%d/%m/%Y}")
    pen.block(340, "Client :", t.customer, "8 rue des Tilleuls")
    pen.row(50, "Désignation", -370, "P.U. HT", -430, "Qté", -545, "Montant HT", gap=2)
    for x in t.lines:
        pen.item(
            50, x.description, -370, money(x.unit_price, " ", ","), -430, x.quantity, -545, money(x.amount, " ", ",")
        )
    for label, value in (
        ("Total HT", t.subtotal),
        ("Remise 5 %", off),
        (f"TVA {t.rate} %", t.tax),
        ("Total TTC", t.total),
    ):
        pen.row(360, label, -545, money(value, " ", ",") + " €")
    pen.y = 50
    pen.row(90, f"{t.supplier} - 27 avenue du Port, 99000 Valclair - capital de 10 000,00 €", size=9)


def till(t, canvas):
    """Tax is in the prices, and quantities have a row of their own."""
    canvas.setPageSize((226, 480))
    pen, t.total, t.currency = Pen(canvas, "Courier", 9, 450), t.subtotal, "GBP"
    t.tax = percent(t.total, 100 * t.rate / (100 + t.rate))
    pen.block(14, t.supplier.upper(), "5 Market Row", "Tel 01632 960 441")
    pen.block(14, f"Receipt #{t.number}", f"{t.date:%Y-%m-%d} 14:32  Till 2")
    for x in t.lines:
        x.description = x.description[:20].strip()
        pen.row(14, x.description.upper(), -212, money(x.amount, "") + " A", gap=1.3)
        if x.quantity > 1:
            pen.row(24, f"{x.quantity} @ {money(x.unit_price, '')}", gap=1.3)
    pen.row(14, "-" * 36)
    cash = t.total // 20 * 20 + 20
    for label, value in (("TOTAL", t.total), ("CASH", cash), ("CHANGE", cash - t.total), (f"VAT {t.rate}%", t.tax)):
        pen.row(14, label, -212, "£" + money(value, ""))
    pen.row(14, "Thank you, call again")


def diner(t, canvas):
    canvas.setPageSize((250, 420))
    pen, t.currency = Pen(canvas, "Helvetica", 9, 390), "USD"
    pen.block(16, f"Welcome to {t.supplier}", "81 Harbor Ave, Fairlake, OR 97000")
    pen.block(16, f"Check No. {t.number}", f"Date: {t.date:%d-%b-%Y}", "Table 4")
    for x in t.lines:
        x.description = x.description[:24].strip()
        pen.row(16, f"{x.quantity} x {x.description}", -234, "$" + money(x.amount))
    for label, value in (("Subtotal", t.subtotal), ("Tax", t.tax), ("Total", t.total), ("Visa ****4417", t.total)):
        pen.row(100, f"{label}: ${money(value)}")


def long_spanish(t, canvas):
    """Several pages, with the sum carried forward."""
    pen, t.currency, carried = Pen(canvas), "EUR", 0
    t.lines = [copy(t.random.choice(t.lines)) for _ in range(30)]
    retotal(t)
    for start in (0, 18):
        pen.y = 800
        pen.row(50, t.supplier, size=15)
        pen.row(50, "Calle del Olmo 7, 28999 Villaclara", 360, f"Nº de factura: {t.number}")
        pen.row(50, f"Cliente: {t.customer}", 360, f"Fecha: {t.date:%d/%m/%Y}", gap=3)
        pen.row(50, "Concepto", -360, "Cantidad", -450, "Precio", -545, "Importe", gap=2)
        if start:
            pen.row(50, "Suma anterior", -545, money(carried, ".", ","), gap=2)
        for x in t.lines[start : start + 18]:
            carried += x.amount
            prices = (-450, money(x.unit_price, ".", ","), -545, money(x.amount, ".", ","))
            pen.item(50, x.description, -360, x.quantity, *prices, width=45)
        if not start:
            pen.row(360, "Suma y sigue", -545, money(carried, ".", ","))
            pen.row(270, "Página 1 de 2")
            canvas.showPage()
    for label, value in (("Base imponible", t.subtotal), (f"IVA {t.rate}%", t.tax), ("Total factura", t.total)):
        pen.row(360, label, -545, money(value, ".", ",") + " EUR")


def italian_grid(t, canvas):
    """A ruled table whose figures stand at the foot of their cells, and totals side by side."""
    pen, t.currency = Pen(canvas), "EUR"
    pen.block(330, "Spett.le", t.customer, "Via dei Pini 3")
    pen.block(50, "Fornitore:", t.supplier, "P.IVA 01234567890")
    pen.row(50, f"Fattura n. {t.number} del {t.date:%d/%m/%Y}", size=12)
    rows = [["Codice", "Descrizione", "Q.tà", "Prezzo", "Importo"]]
    for index, x in enumerate(t.lines):
        prices = (money(value, ".", ",") for value in (x.unit_price, x.amount))
        rows.append([f"AR-{310 + index}", textwrap.fill(x.description, 36), x.quantity, *prices])
    table = Table(
        rows,
        (65, 220, 50, 80, 80),
        style=[("GRID", (0, 0), (-1, -1), 0.5, "gray"), ("ALIGN", (2, 0), (-1, -1), "RIGHT")],
    )
    pen.y -= table.wrapOn(canvas, 500, 500)[1]
    table.drawOn(canvas, 50, pen.y)
    pen.y -= 40
    pen.row(200, "Imponibile", 320, f"IVA {t.rate}%", 440, "Totale documento")
    pen.row(
        *(
            part
            for x, value in ((200, t.subtotal), (320, t.tax), (440, t.total))
            for part in (x, "€ " + money(value, ".", ","))
        )
    )


def dutch_credit(t, canvas):
    pen, t.currency = Pen(canvas), "EUR"
    for x in t.lines:
        x.quantity, x.amount = -x.quantity, -x.amount
    retotal(t)
    pen.row(-545, t.supplier, size=20)
    pen.block(50, t.customer, "Molenpad 18", "9999 ZZ Veendorp")
    pen.row(50, "Creditnota", size=16)
    for label, value in (("Klantnummer", 5521), ("Factuurnummer", t.number), ("Factuurdatum", f"{t.date:%d-%m-%Y}")):
        pen.row(50, label, 150, value)
    pen.y -= 20
    pen.row(50, "Aantal", 110, "Omschrijving", 380, "Prijs", 470, "Bedrag", gap=2)
    for x in t.lines:
        pen.item(110, x.description, 50, x.quantity, 380, money(x.unit_price, ".", ","), 470, money(x.amount, ".", ","))
    for label, value in (("Totaal excl. btw", t.subtotal), (f"Btw {t.rate}%", t.tax), ("Totaal incl. btw", t.total)):
        pen.row(330, label, 450, "€", -530, money(value, ".", ","))


def swiss(t, canvas):
    """The amount comes first, and shipping is taxed."""
    pen, t.currency, shipping = Pen(canvas), "CHF", Decimal("12.50")
    retotal(t, shipping)
    pen.row(50, t.supplier.split()[0].upper(), size=28)
    pen.block(330, "Invoice to", t.customer, "Seeweg 2")
    pen.row(50, f"Invoice {t.number}", 330, f"Bergdorf, {t.date:%d.%m.%Y}", gap=3)
    pen.row(-110, "Amount", 140, "Details", -450, "Hours", -545, "Rate", gap=2)
    for x in t.lines:
        pen.item(
            140, x.description, -110, money(x.amount, "'"), -450, f"{x.quantity:.2f}", -545, money(x.unit_price, "'")
        )
    for label, value in (
        ("Net", t.subtotal),
        ("Shipping", shipping),
        (f"VAT {t.rate}%", t.tax),
        ("Total CHF", t.total),
    ):
        pen.row(380, label, -545, money(value, "'"))
    pen.y = 60
    pen.row(50, f"{t.supplier} | Talstrasse 9 | 9999 Bergdorf", size=8)


def untaxed(t, canvas):
    """A letter, with dots that lead to the amounts."""
    pen, t.currency, t.tax, t.total = Pen(canvas, "Times-Roman", 12), "USD", Decimal(0), t.subtotal
    pen.block(70, t.supplier, "402 Birch Street", "Fairlake, OR 97000")
    pen.block(70, f"{t.date:%B} {t.date.day}, {t.date.year}")
    pen.block(70, f"To: {t.customer}", f"Re: invoice #{t.number}")
    for x in t.lines:
        x.quantity, x.description = Decimal(1), x.description[:40].strip()
        pen.row(70, f"{x.description} {'.' * 20}", -500, "$" + money(x.amount), gap=1.8)
    pen.row(70, "Amount due", -500, "$" + money(t.total), gap=3)
    pen.row(70, f"Please pay by {later(t, 30):%B %d, %Y}.")


def chinese(t, canvas):
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    pen, t.currency, t.supplier = Pen(canvas, "STSong-Light", 12), "CNY", "云杉河办公用品有限公司"
    pen.row(230, "增值税普通发票", size=18)
    pen.block(360, f"发票号码: {t.number}", f"开票日期: {t.date:%Y年%m月%d日}")
    pen.block(50, "购买方: 青岚湾科技有限公司")
    pen.row(50, "项目名称", -300, "数量", -420, "单价", -545, "金额", gap=2)
    for x, name in zip(t.lines, ("复印纸", "办公桌", "技术服务", "打印机", "文件柜", "显示器"), strict=False):
        x.description = name
        pen.row(50, name, -300, x.quantity, -420, money(x.unit_price, ""), -545, money(x.amount, ""), gap=1.8)
    for label, value in (("合计", t.subtotal), ("税额", t.tax), ("价税合计", t.total)):
        pen.row(340, label, -545, money(value, "") + " 元", gap=1.8)
    pen.block(50, f"销售方: {t.supplier}")


def banner(truth, canvas):
    """White on a dark band, the amount due before the lines, and the quantity first."""
    shorten(truth, 42)
    symbol = {"USD": "US$", "EUR": "€", "GBP": "£", "CHF": "CHF "}[truth.currency]
    canvas.setFillColor(HexColor("#1d3557"))
    canvas.rect(0, 760, 596, 82, fill=1, stroke=0)
    canvas.setFillColor(white)
    canvas.setFont("Helvetica-Bold", 19)
    canvas.drawString(40, 795, truth.supplier)
    canvas.setFont("Helvetica", 9)
    canvas.drawString(40, 778, "Unit 4, Harbour Works  |  +44 20 7946 0321")
    canvas.setFillColor(black)
    due = later(truth, 21)
    facts = [
        ("BILLED TO", truth.customer),
        ("INVOICE NUMBER", truth.number),
        ("DATE OF ISSUE", f"{truth.date.day} {truth.date:%b} {truth.date.year}"),
        ("DUE DATE", f"{due.day} {due:%b} {due.year}"),
    ]
    for x, (label, value) in zip((40, 230, 360, 470), facts, strict=True):
        canvas.setFont("Helvetica-Bold", 8)
        canvas.drawString(x, 720, label)
        canvas.setFont("Helvetica", 10)
        canvas.drawString(x, 705, value)
    canvas.setFont("Helvetica-Bold", 14)
    canvas.drawString(40, 660, f"{symbol}{money(truth.total)} due in 21 days")
    y = 610
    rows = [
        (f"{i.quantity:g}", i.description, symbol + money(i.unit_price), symbol + money(i.amount)) for i in truth.lines
    ]
    for index, (count, text, rate, amount) in enumerate([("Units", "Service", "Rate", "Line total"), *rows]):
        canvas.setFont("Helvetica" if index else "Helvetica-Bold", 10)
        canvas.drawString(40, y, count)
        canvas.drawString(90, y, text)
        canvas.drawRightString(455, y, rate)
        canvas.drawRightString(555, y, amount)
        y -= 22
    for label, value in (("Net", truth.subtotal), (f"VAT @ {truth.rate:g}%", truth.tax), ("Amount due", truth.total)):
        y -= 18
        canvas.drawString(360, y, label)
        canvas.drawRightString(555, y, symbol + money(value))


def austrian_letter(truth, canvas):
    """A letter with the customer first, the number and date in its subject, units and shipping."""
    shorten(truth, 42)
    truth.currency, shipping = "EUR", Decimal("12.90")
    truth.tax = ((truth.subtotal + shipping) * truth.rate / 100).quantize(Decimal("0.01"))
    truth.total = truth.subtotal + shipping + truth.tax
    canvas.setFont("Times-Roman", 8)
    canvas.drawString(60, 735, f"{truth.supplier} · Lindengasse 14 · 1070 Wien")
    canvas.setFont("Times-Roman", 11)
    for y, text in ((715, truth.customer), (701, "Am Markt 3"), (687, "4020 Linz")):
        canvas.drawString(60, y, text)
    canvas.drawRightString(535, 660, "Kundennummer: 40771")
    canvas.drawRightString(535, 646, f"Lieferdatum: {later(truth, -3):%d.%m.%Y}")
    canvas.setFont("Times-Bold", 13)
    canvas.drawString(60, 610, f"Rechnung Nr. {truth.number} vom {truth.date:%d.%m.%Y}")
    canvas.setFont("Times-Roman", 11)
    canvas.drawString(60, 585, "Für Ihre Bestellung 88213 berechnen wir:")
    y = 555
    rows = [
        (
            f"{number}",
            i.description,
            f"{i.quantity:g} Stk.".replace(".", ",", i.quantity % 1 != 0),
            money(i.unit_price, ".", ","),
            money(i.amount, ".", ","),
        )
        for number, i in enumerate(truth.lines, 1)
    ]
    for row in [("Pos.", "Bezeichnung", "Menge", "Einzelpreis", "Betrag EUR"), *rows]:
        canvas.drawString(60, y, row[0])
        canvas.drawString(92, y, row[1])
        for x, text in zip((380, 460, 535), row[2:], strict=True):
            canvas.drawRightString(x, y, text)
        y -= 17
    canvas.line(60, y + 8, 535, y + 8)
    sums = [
        ("Warenwert", truth.subtotal),
        ("Versandkosten", shipping),
        (f"zzgl. {truth.rate:g} % USt.".replace(".", ",", truth.rate % 1 != 0), truth.tax),
    ]
    for label, value in [*sums, ("Rechnungsbetrag", truth.total)]:
        y -= 16
        canvas.drawString(330, y, label)
        canvas.drawRightString(535, y, f"{money(value, '.', ',')} €")
    canvas.drawString(60, y - 40, f"Zahlbar bis {later(truth, 14):%d.%m.%Y} ohne Abzug.")
    canvas.setFont("Times-Roman", 8)
    canvas.drawCentredString(297, 50, f"{truth.supplier} · UID ATU00000000 · Firmenbuch 000000a")


def typewriter(truth, canvas):
    """One fixed-width column of text, with dotted leaders."""
    shorten(truth, 42)
    lines = [truth.supplier.center(76), "PO Box 118".center(76), "=" * 76, ""]
    lines += [
        f"Sold to ......: {truth.customer}",
        f"Invoice ......: {truth.number}",
        f"Dated ........: {truth.date:%Y/%m/%d}",
    ]
    lines += [
        "Your PO ......: 55-0192",
        f"Currency .....: {truth.currency}",
        "",
        f"{'ITEM':44}{'QTY':>6}{'EACH':>12}{'EXTENDED':>14}",
        "-" * 76,
    ]
    lines += [f"{i.description:44}{i.quantity:>6g}{money(i.unit_price):>12}{money(i.amount):>14}" for i in truth.lines]
    lines.append("-" * 76)
    for label, value in (("SUB-TOTAL", truth.subtotal), ("SALES TAX", truth.tax), ("INVOICE TOTAL", truth.total)):
        lines.append(f"{label + ' ':.<22}{money(value):>14}".rjust(76))
    text = canvas.beginText(48, 780)
    text.setFont("Courier", 10.5, 15)
    for line in [*lines, "", "Net 30. Late payments bear 1.5% a month."]:
        text.textLine(line)
    canvas.drawText(text)


def side_panel(truth, canvas):
    """Landscape, with the parties and facts down a panel beside the table, and the sums in one row."""
    shorten(truth, 42)
    canvas.setPageSize((842, 595))
    panel = [
        ("Invoice to", truth.customer),
        ("Issued by", truth.supplier),
        ("Invoice #", truth.number),
        ("Invoice date", f"{truth.date:%b} {truth.date.day}, {truth.date.year}"),
        ("Account #", "77-4410"),
    ]
    canvas.setFont("Helvetica-Bold", 26)
    canvas.drawString(36, 535, "Invoice")
    for index, (label, value) in enumerate(panel):
        canvas.setFont("Helvetica-Bold", 9)
        canvas.drawString(36, 480 - 52 * index, label)
        canvas.setFont("Helvetica", 11)
        canvas.drawString(36, 465 - 52 * index, value)
    canvas.line(245, 40, 245, 555)
    y = 480
    rows = [(i.description, money(i.unit_price), f"{i.quantity:g}", money(i.amount)) for i in truth.lines]
    for index, row in enumerate([("Description", "Unit price", "Quantity", f"Amount ({truth.currency})"), *rows]):
        canvas.setFont("Helvetica" if index else "Helvetica-Bold", 10)
        canvas.drawString(270, y, row[0])
        for x, text in zip((620, 700, 806), row[1:], strict=True):
            canvas.drawRightString(x, y, text)
        y -= 23
    for x, label, value in ((560, "Subtotal", truth.subtotal), (680, "Tax", truth.tax), (806, "Total", truth.total)):
        canvas.setFont("Helvetica-Bold", 9)
        canvas.drawRightString(x, 90, label)
        canvas.setFont("Helvetica", 13)
        canvas.drawRightString(x, 70, money(value))


LAYOUTS = {
    layout.__name__: layout
    for layout in (
        classic,
        stacked,
        german,
        french,
        till,
        diner,
        long_spanish,
        italian_grid,
        dutch_credit,
        swiss,
        untaxed,
        chinese,
        banner,
        austrian_letter,
        typewriter,
        side_panel,
    )
}
