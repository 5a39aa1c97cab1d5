"""Recognizes the labels of the summary rows below an invoice's line items."""

import re
from functools import lru_cache
from typing import Literal

from ingest_platform.formats.layout.total_labels import is_total_label

type SummaryRole = Literal["total", "tax", "adjustment"]

_TOTAL_PATTERN = (
    r"(?:invoice|order|items?|net|gross) (?:sub)?total|(?:net|gross|invoice|taxable) amount|net|netto|brutto"
    r"|(?:amount|balance|total) (?:due|payable|to pay)"
    r"|(?:sub ?)?total (?:excl?|incl?|excluding|including|before|after|with|without|less)\b.*"
    r"|(?:netto|brutto|rechnungs|end|zahl)(?:betrag|summe)|net à payer|montant (?:ht|ttc)|base imponible|imponibile"
    r"|subtotaal|공급가액|청구금액|ご?請求金額"
)
_TAX_PATTERN = (
    r"(?:(?:(?:\w+ )?sales|state|local|city|county|use|estimated|total|withholding|value[ -]added) )*"
    r"(?:tax(?:es)?|vat|[csi]?gst|[hpq]st|mwst|ust|umsatzsteuer|mehrwertsteuer|tva|iva|btw|moms|ндс|부가세|부가가치세"
    r"|消費税|税额)(?: (?:amount|rate|total|due|included))?"
)
_ADJUSTMENT_PATTERN = (
    r"(?:shipping|postage)(?: ?(?:&|and|/) ?(?:handling|packing|packaging))?(?: (?:costs?|fees?|charges?))?|s ?[&/] ?h"
    r"|(?:freight|delivery|handling|service)(?: (?:costs?|fees?|charges?))?|(?:\w+ )?(?:discounts?|surcharge)|coupon"
    r"|tip|gratuity|rounding|deposit|credits?|(?:amount )?paid|payments?(?: (?:received|made))?|versand(?:kosten)?"
    r"|rabatt|skonto|anzahlung|remise|frais de port|livraison|acompte|descuento|envío|sconto|spedizione|korting"
    r"|verzendkosten|배송비|할인|送料|値引き?"
)
_QUALIFIER_PATTERN = (
    r"\(.*\)|(?:@|\bat\b)? ?[\d.,]+ ?%|^(?:less|plus|add|incl|including|zzgl|inkl|abzgl|davon|dont)\b|[:：.*]"
)
"""The parts of `Less: discount (SAVE10)` and `VAT @ 20%` that do not affect the role."""
CLOSING_WORDS = (
    "tota",
    "sum",
    "due",
    "pay",
    "amount",
    "gross",
    "betrag",
    "brutto",
    "gesamt",
    "ttc",
    "итог",
    "всего",
    "계",
    "금액",
    "計",
    "计",
    "金額",
)
"""The label of an invoice's final total contains one of these, in lowercase."""


@lru_cache(maxsize=1024)
def classify_summary_label(label: str) -> SummaryRole | None:
    words = " ".join(re.sub(_QUALIFIER_PATTERN, " ", label.lower()).split())
    if re.fullmatch(_TAX_PATTERN, words):
        return "tax"
    if re.fullmatch(_ADJUSTMENT_PATTERN, words):
        return "adjustment"
    return "total" if is_total_label(label) or re.fullmatch(_TOTAL_PATTERN, words) else None
