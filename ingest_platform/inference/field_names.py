"""Infers from a column's name how its values aggregate."""

import re
from collections.abc import Sequence

from ingest_platform.inference.schema import Column
from ingest_platform.parsers.column_names import is_ratio_name, list_name_words


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Singular only: `shares` and `ratings` are counts.
_NON_ADDITIVE_WORDS = _parse_words("share score rank ranking rating position percentile latitude longitude")
_UNIT_PRICE_PATTERN = re.compile(
    r"\b(?:(?<!business )(?<!\bad )unit ?(?:price|cost)|(?:list|retail|sticker) price|(?:price|cost) each|msrp|rrp"
    r"|hourly (?:wage|pay)|(?:stück|einzel|listen)preis|unitaire|unit[aá]rio)\b|단가|単価|单价"
)
# Singular only: `stores` and `customers` are counts.
_ENTITY_NAMES = _parse_words(
    "store shop branch outlet filiale department dept division region district territory "
    "customer client vendor supplier employee account campaign product"
)
_KEY_WORDS = _parse_words("key code number no nr")
_YEAR_WORDS = _parse_words("year yr fy jahr año ano année anno 년도 연도 年 年度")
_CALENDAR_WORDS = _YEAR_WORDS | _parse_words("quarter month week day weekday hour monat woche kw")
_CALENDAR_QUALIFIERS = _parse_words("of the fiscal calendar iso report reporting num index")
_RELATIVE_PERIOD_WORDS = _parse_words("this last next prior previous current to")
_CURRENCY_WORDS = _parse_words("currency ccy währung waehrung devise moneda moeda valuta 통화 通貨 货币 币种")
_CURRENCY_QUALIFIERS = _parse_words("code iso name symbol 코드")
_COUNT_WORDS = _parse_words(
    "count qty quantity units clicks impressions views conversions conv orders purchases installs leads sessions "
    "users items hours minutes seconds days weight"
)
_MONEY_WORDS = _parse_words(
    "spend spent cost costs revenue amount price sales value budget fee fees tax taxes profit income earnings margin "
    "payout payment refund discount balance subtotal gmv micros cents commission salary "
    "umsatz kosten betrag preis montant coût prix importe costo precio valor 비용 금액 매출 광고비 費用 金額 売上"
)
_TOTAL_WORDS = _parse_words("total net gross")
_CURRENCY_CODES = _parse_words("usd eur gbp jpy krw cny chf cad aud inr brl mxn sek nok dkk pln sgd hkd nzd")


def is_non_additive_name(name: str) -> bool:
    words = list_name_words(name)
    is_unit_price = bool(_UNIT_PRICE_PATTERN.search(" ".join(words)))
    return is_unit_price or is_ratio_name(name) or not _NON_ADDITIVE_WORDS.isdisjoint(words)


def is_numeric_label(column: Column) -> bool:
    """Return True if the integers of `column` are labels, such as years, order numbers or store numbers."""
    words = list_name_words(column.name)
    if not words or column.physical_type.scale or column.unit:
        return False
    if column.name.lower().rstrip(" #") in _ENTITY_NAMES or (len(words) > 1 and words[-1] in _KEY_WORDS):
        return True
    if set(words) - _CALENDAR_QUALIFIERS <= _CALENDAR_WORDS and not _CALENDAR_WORDS.isdisjoint(words):
        return True
    is_quantity = not (_RELATIVE_PERIOD_WORDS | _MONEY_WORDS | _COUNT_WORDS).isdisjoint(words)
    return column.physical_type.digits == 4 and not _YEAR_WORDS.isdisjoint(words) and not is_quantity


def is_money_column(column: Column) -> bool:
    """Return True if the name of `column` denotes money, or if it has decimals and the name denotes no count."""
    words = set(list_name_words(column.name))
    if words & _MONEY_WORDS:
        return words.isdisjoint(("count", "qty", "quantity", "units"))
    if words & _COUNT_WORDS:
        return False
    return words <= _TOTAL_WORDS or column.physical_type.scale > 0 or column.physical_type.kind == "double"


def is_currency_column(column: Column) -> bool:
    return column.logical_type == "text" and not _CURRENCY_WORDS.isdisjoint(list_name_words(column.name))


def list_currency_columns(amount_name: str, columns: Sequence[Column]) -> list[str]:
    """Return the names of the `columns` that state the currency of the column `amount_name`.

    `budget_currency` takes precedence for `budget`, and then a plain `currency`. `amount_usd` states its own.
    """
    amount_words = set(list_name_words(amount_name))
    if amount_words & _CURRENCY_CODES:
        return []
    qualifiers_by_name = {}
    for column in filter(is_currency_column, columns):
        qualifiers_by_name[column.name] = set(list_name_words(column.name)) - _CURRENCY_WORDS - _CURRENCY_QUALIFIERS
    specific_names = [name for name, words in qualifiers_by_name.items() if words and words <= amount_words]
    plain_names = [name for name, words in qualifiers_by_name.items() if not words]
    return specific_names or plain_names or list(qualifiers_by_name)
