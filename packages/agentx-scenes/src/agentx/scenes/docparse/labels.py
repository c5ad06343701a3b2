"""What invoices call things, in English, German, French, Spanish, Italian, Dutch and Chinese.

Patterns are matched against lower-case text without accents, which OCR often drops.
"""

import re
from typing import Literal

Role = Literal["carry", "aside", "due", "paid", "total", "subtotal", "tax", "discount", "charge"]
Column = Literal["description", "item", "quantity", "price", "amount", "tax", "discount", "other"]


def words(*alternatives: str) -> re.Pattern[str]:
    """Any of the alternatives, as whole words."""
    return re.compile(rf"(?<![a-z])(?:{'|'.join(alternatives)})(?:(?<![a-z])|(?![a-z]))")


CODES = (
    "USD|EUR|GBP|CHF|CAD|AUD|NZD|SGD|HKD|MXN|JPY|CNY|RMB|INR|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN|BRL|ZAR|AED|SAR|KRW|"
    "TWD|THB|MYR|IDR|PHP|VND|ILS|TRY|UAH|RUB|ARS|CLP|COP|KES|NGN|EGP|KWD|BHD"
)
MONEY_SIGN = rf"(?:us|ca?|au?|nz|sg?|hk|mx|nt|r)?\$|[€£¥₹₩元円]|(?:euros?|s?fr|kr|rs|zł|kc|{CODES.lower()})(?![a-z])\.?"

_TAX = (
    r"tax(?:es)?|v\.?a\.?t|[cisu]?gst|[hpq]st|mwst|ust|(?:mehrwert|umsatz)?steuer(?:betrag)?|t\.?v\.?a|i\.?v\.?a|igic|"
    r"tps|tvq|impuestos?|impost[ae]|btw|moms|增值税|税额|税金|税费|消费税|税"
)
_TOTAL = (
    r"tota[l1i](?:e|es|s)?|totaal(?:bedrag)?|gesamt(?:betrag|summe|preis)?|(?:rechnungs|end)?summe|"
    r"(?:rechnungs|end|gutschrifts?|total)betrag|(?:invoice|credit|refund) (?:amount|value)|factuurbedrag|sum|"
    r"合计|总计|总额|总金额|总价"
)
_WITH = r"in[ck]l?(?:uding|uded|usive|usief|uido|us[aoe]?)?|with|after tax|compres[ao]|con"
_WITHOUT = r"ex[ck]?l?(?:uding|usive|usief)?|before|pre|without|ohne|vor|hors|sin|senza|esclusa"
INCLUDED = words(
    _WITH, r"includes?|contains|of which|thereof|(?:darin |davon )?enth\w*|davon|dont|di cui|waarvan|含税?"
)
TAX_INCLUDED = re.compile(rf"{INCLUDED.pattern}.{{0,14}}\b(?:{_TAX})\b|\b(?:{_TAX}) {INCLUDED.pattern}|(?<!不)含税")
ENDS_IN_SUM = re.compile(rf"\b(?:{_TAX}|discount)\W*$")
OWED = words(
    r"(?:amount|balance|total|payment|now) (?:now )?(?:due|payable|owing|outstanding)|(?:to|please) pay|"
    r"zu zahlen\w*|zahlbetrag|restbetrag|offener betrag|a payer|a pagar|da pagare|te betalen|te voldoen|应付\w*"
)
# The first that fits counts.
ROLES: tuple[tuple[Role, re.Pattern[str]], ...] = (
    (
        "carry",
        words(
            r"(?:carried|brought) (?:forward|over)|carry ?over|[bc]/fw?d?|page (?:sub)?total|running total|continued",
            r"\w*ubertrag|seitensumme|a reporter|^report$|suma y sigue|suma anterior|riporto|a riportare",
            r"over te brengen|overgebracht|承前页?|过次页|接上页|转下页|本页小计",
        ),
    ),
    (
        "aside",
        words(
            r"you saved?|savings|skonto|if paid|change(?: due)?|ruckgeld|wechselgeld|zuruck|rendu|monnaie|cambio|resto",
            r"wisselgeld|找零|capital|\w*kapital|points|exchange|equivalent|suggested|weight|late|limit",
            rf"(?:{_TAX})[ .-]*(?:no|nr|number|id|idnr|reg\w*)|total (?:items|qty|quantity|hours)",
        ),
    ),
    ("paid", words(r"(?:previous|prior|opening) balance|past due|less (?:amount|payments?)")),
    ("due", re.compile(OWED.pattern + r"|\b(?:balance|due|payable|outstanding|solde|saldo|pendiente)\b|余额")),
    (
        "paid",
        words(
            r"paid|prepaid|deposit|advance|retainer|(?:pre)?payments?|received|cash|card|tender(?:ed)?|visa|mastercard",
            r"amex|debit|anzahlung|bezahlt|gegeben|bar|ec|\w*karte\w*|acompte|paye|regle|especes|carte|cb|anticipo",
            r"pagado|efectivo|tarjeta|entregado|acconto|pagato|contanti|aanbetaling|betaald|contant|pin",
            r"已付|预付|定金|实收|实付|现金",
        ),
    ),
    ("total", words(rf"(?:{_TOTAL}|amount|betrag|bedrag)\W+(?:(?:{_TAX})\W+)?(?:{_WITH})|t\.?t\.?c|gross|brutto\w*")),
    ("total", words(r"\w*brutto|grand total|价税合计|小写|(?<!不)含税(?:合计|总\w|金额)")),
    (
        "subtotal",
        words(
            r"sub[ -]?tota[l1i]e?|subtotaal|zwischen(?:summe|total)|sous[ -]total|net|\w*nett?o\w*|h\.?t|warenwert",
            rf"(?:{_WITHOUT})\W+(?:{_TAX}|discount)|after discount|taxable|(?:goods|items?|lines?|merchandise) total",
            r"total goods|^goods$|^merchandise$|imponibile|base(?: imponible)?",
            r"小计|不含税\w*|未税\w*|金额合计|合计金额",
        ),
    ),
    ("tax", words(_TAX)),
    (
        "discount",
        words(r"discounts?|coupon|voucher|promo\w*|rebate|\w*rabatt|nachlass|remise|rabais|descuento|dto|sconto"),
    ),
    ("discount", words(r"korting|折扣|优惠|withholding|irpf|retencion|ritenuta")),
    (
        "charge",
        words(
            r"shipping|delivery|freight|postage|carriage|handling|packing|packaging|surcharge|service charge|fee|tip",
            r"s ?& ?h|p ?& ?p|gratuity|round(?:ing| off)|versand\w*|porto|fracht\w*|verpackung|rundung|trinkgeld",
            r"frais|port|livraison|envio|portes|transporte?|spedizione|trasporto|bollo|verzend\w+|运费|服务费",
        ),
    ),
    ("total", words(_TOTAL)),
)
FILLER = words(
    r"amount|invoice|order|sales?|state|local|city|county|grand",
    r"final|current|charges?|costs?|rate|standard|reduced|zero",
    r"credit|refund|less|plus|add|and|of|on|at|to|the|this|from",
    r"next|previous|page|in|value|price|betrag|zzgl|abzgl|auf",
    r"aus|montant|general|de|du|sur|importe|factura|cuota|importo|documento|fattura|complessivo|bedrag|over|hoog|laag",
    r"[a-z]|金额|人民币",
    _WITH,
    _WITHOUT,
    INCLUDED.pattern,
    MONEY_SIGN,
)

COLUMNS: tuple[tuple[Column, re.Pattern[str]], ...] = (
    (
        "other",
        words(
            r"(?:item|product|part|art(?:ikel|icle)?)[ .-]*(?:no|nr|nummer|number|code|id|#)|pos(?:ition)?|sku|code",
            r"codigo|codice|ref\w*|no|nr|#|date|datum|fecha|data",
            r"uom|einheit|unite|unidad|eenheid|hsn|序号|单位|规格\w*",
        ),
    ),
    (
        "price",
        words(
            r"(?:net |unit |list )(?:price|cost|rate)|price(?: ?/ ?| per )\w+|price each|price|rate|each|cost|unit\.",
            r"(?:einzel|stuck|e-)?preis|\w*satz|prix(?: unit\w*)?|p\.? ?u|tarief|tarif|precio(?: unit\w*)?",
            r"prezzo(?: unit\w*)?|p\. ?unit\w*|(?:stuk|eenheids)?prijs|单价",
        ),
    ),
    (
        "amount",
        words(
            r"(?:line |net |gross |total |sub|ext\w*\.? )?(?:total|amount)(?: price| cost)?",
            r"ext\w*\.?(?: price)?|amt|net",
            r"value|sum|charges?|fees?|gross|netto|brutto|gesamt\w*|betrag|summe|prix total|montant|importe|importo",
            r"totale|bedrag|totaal|subtotaal|金额|小计|合计|总价",
        ),
    ),
    (
        "quantity",
        words(
            r"[qo0]ty|(?:no\.?|number) of \w+|quantity|units|hours|hrs|days|count|pcs",
            r"menge|anz(?:ahl)?|stk|std|stunden|qte|quantite|cant",
        ),
    ),
    ("quantity", words(r"cantidad|uds|unidades|q\.?ta|quantita|aantal|uren|数量")),
    ("tax", words(rf"(?:{_TAX})(?:[ -](?:rate|amount|amt|satz|betrag))?|税率")),
    ("discount", words(r"disc(?:ount)?|rabatt|remise|dto|descuento|sconto|korting|折扣")),
    (
        "description",
        words(
            r"description|details|particulars|\w*bezeichnung|\w*beschreibung|designation|libelle|descripcion|concepto",
            r"descrizione|omschrijving|\w*名称|品名|描述",
        ),
    ),
    (
        "item",
        words(r"items?|products?|services?|goods|work|task|activity|artikel|leistung|article|produit|prestation"),
    ),
    ("item", words(r"articulo|producto|articolo|prodotto|项目|商品")),
    ("other", words("unit")),
)

_NO = r"(?:number|nummer|numero|num|no|nr|n ?[°o*?]|n|id|#)"
_CREDIT = r"credit (?:note|memo)|gutschrifts?|avoir|nota (?:de|di) credito|factura rectificativa|credit(?:nota|factuur)"
_KIND = r"invoice|inv|receipt|rcpt|rechnungs?|quittungs?|(?:kassen)?(?:beleg|bon)|facture|recu|factura|recibo|ticket|"
_KIND += r"fattura|ricevuta|scontrino|factuur|kassabon|bill|document[o]?|发票|收据|账单|单据|小票"
CREDIT_NOTE = words(_CREDIT, "红字发票")
TITLE = words(_KIND, _CREDIT, "statement|quote|pro ?forma|original|copy|duplicate|paid|overdue|draft|增值税")
# From the surest to the least sure.
NUMBERS = (
    words(rf"(?:{_CREDIT})[ .-]*{_NO}|{_NO}\.? (?:d'|de l')avoir"),
    words(rf"^(?:{_CREDIT})(?=:? \S)"),
    words(
        rf"(?:{_KIND})[ .-]*{_NO}|{_NO}\.? ?(?:de |di |de la )?(?:{_KIND})(?![-/\d])",
        rf"re\.?-nr|(?:{_KIND})(?:号码|编号|号)",
    ),
    words(_CREDIT),
    words(rf"(?:{_KIND})(?: ref(?:erence)?)?(?![-/\d])"),
    words(rf"(?:^|(?<=[·•,\d] )){_NO}(?![-/]|(?<=n)\d)|^编号|^单号"),
    re.compile(r"(?<![\w-])(?=(?:inv|rcpt|rec|fac)[-/]?\d)"),
    words(
        rf"(?:trans(?:action)?|txn|check|sale)(?:[ .]*{_NO})?",
        rf"(?:^|(?<=[·•,] ))(?:our )?ref(?:erence)?(?:[ .]*{_NO})?|流水号",
    ),
)
OTHER_DOCUMENT = re.compile(r"\b(?:original|previous|related|against|replaces|corrects|zur|sur)\W+$")
ISSUED = words(
    rf"(?:{_KIND}|{_CREDIT}|billing|issue|tax|sale|transaction)[ -]?(?:date|datum)|date of (?:invoice|issue)|issued",
    r"tax point|ausstellungsdatum|date (?:de (?:la )?factur\w+|d.emission)|emise? le|data (?:di )?emissione",
    r"(?:fecha|data) (?:de |della )?(?:la )?(?:factura|fattura|emision|expedicion|documento)|开票日期|发票日期",
)
OTHER_DATE = words(
    r"due|pay(?:able|ment)?|by|until|before|order(?:ed)?|po|deliver\w+|ship\w*|dispatch\w*|period|service|supply",
    r"valid|expir\w+|print\w*|original|check.?(?:in|out)|arrival|departure|fallig\w*|zahl\w+|bis|liefer\w+|leistung\w+",
    r"bestell\w+|auftrag\w*|echeance|limite|livraison|commande",
    r"avant|vencimiento|vence|entrega|pedido|scadenza|consegna",
    r"ordine|verval\w*|lever\w+|orderdatum|betaal\w+|到期\w*|付款\w*|交货\w*|订单\w*|发货\w*|截止\w*",
)
DATE = words(r"dated?|datum|fecha|data|日期|时间|vom|du|del|le|den")
DAY_FIRST = words(
    r"dd[/.-]mm|tt[/.-]mm|jj[/.-]mm|rechnung\w*|datum|mwst|facture|tva|ttc|factura|fecha|fattura|totale|factuur\w*|btw"
)

SELLER = words(
    r"(?:bill(?:ed)? |invoice )?from|seller|supplier|vendor|issuer|merchant|(?:sold|issued|billed) by|service provider",
    r"von|verkaufer|lieferant|rechnungssteller|absender|de|vendeur|fournisseur|emetteur|emisor|proveedor|vendedor|da",
    r"fornitore|cedente|mittente|van|leverancier|afzender|(?:销售方|销方|卖方|供应商|开票方|收款单位)(?:名称|信息)?",
)
PAYEE = words(r"payable to|(?:remit|pay)(?: payment)? to|account (?:name|holder)|beneficiary|kontoinhaber|t\.n\.v")
BUYER = words(
    r"(?:bill(?:ed)?|ship(?:ped)?|sold|invoiced?|deliver(?:ed)?|issued|charge|credit(?:ed)?) ?to|to|(?:prepared )?for",
    r"attn|customer|client|buyer|recipient|guest|received from|(?:billing|shipping|delivery|invoice) address|an|kunde",
    r"(?:rechnungs)?empfanger|(?:rechnungs|liefer)(?:adresse|anschrift)",
    r"rechnung an|factur(?:er?|ar|are) a|destinata\w+",
    r"adresse de \w+|cliente|para|receptor|spett(?:\.le|abile)|cessionario|(?:factuur )?aan|klant|factuuradres",
    r"(?:购买方|购方|买方|客户|付款单位)(?:名称|信息)?",
)
LEGAL_FORM = re.compile(
    r"(?:\b(?:ltd|limited|llc|llp|inc|corp|corporation|company|co|plc|pty|gmbh|ag|kg|ohg|ug|gbr|e\.k|sarl|sas|eurl|"
    r"s\.?a|s\.?l\.?u?|s\.?r\.?l|s\.?p\.?a|s\.?n\.?c|s\.a\.s|s\.a\.r\.l|b\.?v|n\.?v|v\.?o\.?f|ab|oy|a/s|aps)\.?|公司)$"
)
