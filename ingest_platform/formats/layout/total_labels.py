"""Recognizes the labels of total rows."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.parsers.shapes import get_data_buffer, repeat_boolean, wrap_as_single_cell

_WORDS = (
    "total|totals|totale|totaal|eindtotaal|totalt|totalsumma|totalsum|hovedtotal|totaux|sum|summe|summa|suma|somme|"
    "soma|gesamt|gesamtsumme|gesamtbetrag|gesamtergebnis|ergebnis|insgesamt|zwischensumme|razem|celkem|součet|toplam|"
    "összesen|végösszeg|yhteensä|jumlah|итого|итог|всего|tổng cộng|รวม|"
    "합계|합 계|총계|총 계|소계|소 계|총합계|계|전체|요약|"
    "合計|合 計|合　計|総計|総合計|小計|集計|總計|合计|总计|小计|汇总"
)
_PHRASE = (
    rf"(?:(?:grand|sub|sous|report|overall|genel|celkový|общий)[ -]?)?(?:{_WORDS})"
    r"(?: (?:g[ée]n[ée]ral|geral|complessivo|końcowa|netto|brutto|ttc|ht|amount|sales|revenue|costs?|spend|expenses"
    r"|eur|usd|gbp|chf|20\d\d)| ?(?:金额|金額|금액))?"
)
_SUFFIX = rf"(?: (?:{_WORDS})|합계|총계|소계|合計|総計|小計|總計|合计|总计|小计)[:：]?$"
"""Chinese, Japanese and Korean labels have no space before the word."""
# These patterns are compiled on first use, because most files never need them.
_LABEL_PATTERN = rf"(?is)[*(\[ ]*{_PHRASE}(?:[*)\]. ]*|\s*[:：(_].*| [-–] .*| (?:of|for) .*)"
_HINT_PATTERN = rf"(?i)^[*(\[ ]*{_PHRASE}(?![^\W\d_])|{_SUFFIX}"
_HINT_PREFILTER_PATTERN = rf"(?i)^[*(\[ ]*{_PHRASE}(?:$|[^a-z])|{_SUFFIX}"
"""For RE2, which has no lookahead. It matches a superset of `_HINT_PATTERN`."""
_SUBTOTAL_PATTERN = r"(?i)[*(\[ ]*(?:(?:sub|sous)[ -]?tota|zwischensumme|소 ?계|小計|小计)"
_WORD_LIST = _WORDS.split("|")
_SUMMARY_LABEL_PATTERN = r"(?i)overall|combined|(?:all|alle|tous|toutes|todos|todas|tutti)(?: \w+){0,2}"
_MEAN_LABEL_PATTERN = r"(?i)(?:average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|평균|平均)[.:]?"
_MIN_ARROW_SEARCH_SIZE = 10_000
"""Arrow compiles a pattern on every call, which takes longer than Python's search of fewer bytes."""


def is_total_label(label: str) -> bool:
    """Match `Total` and `Total: Account`, but not `Total Wine`."""
    return bool(re.fullmatch(_LABEL_PATTERN, label))


def is_unambiguous_total_label(total_label: str) -> bool:
    """Return True if `total_label`, such as `Grand total`, cannot be the name of a campaign or a shop."""
    return bool(re.search(r"(?i)[:：]\D*$|^(grand|sub)", total_label))


def is_subtotal_label(label: str) -> bool:
    return bool(re.match(_SUBTOTAL_PATTERN, label))


def is_summary_label(label: str) -> bool:
    """Match `Overall` and `All campaigns`, which label a total only if its sums match."""
    return bool(re.fullmatch(_SUMMARY_LABEL_PATTERN, label))


def is_mean_label(label: str) -> bool:
    """Match `Average`, which may also be a rating, so that its values must be checked."""
    return bool(re.fullmatch(_MEAN_LABEL_PATTERN, label))


def has_total_affix(label: str) -> bool:
    """Match `Total Wine` and `Brand Total`."""
    return bool(re.match(rf"(?i){_PHRASE}\W", label)) or has_total_suffix(label)


def has_total_suffix(label: str) -> bool:
    return bool(re.search(f"(?i){_SUFFIX}", label))


def build_total_hint_mask(cells: pa.StringArray) -> pa.BooleanArray:
    """Return a mask of the cells that are a total label, or that start or end with one."""
    content = get_data_buffer(cells)
    if not _contains_total_word(content):
        return repeat_boolean(False, len(cells))
    candidates = cells
    if len(content) >= _MIN_ARROW_SEARCH_SIZE:
        candidates = cells.filter(pc.match_substring_regex(cells, _HINT_PREFILTER_PATTERN))
    labels = filter(re.compile(_HINT_PATTERN).search, candidates.unique().drop_null().to_pylist())
    return pc.is_in(cells, pa.array(labels, pa.string()))


def _contains_total_word(content: pa.Buffer) -> bool:
    """Search a column's whole buffer at once, which is much faster than searching each cell."""
    if len(content) < _MIN_ARROW_SEARCH_SIZE:
        text = str(content, errors="replace").lower()
        return any(map(text.__contains__, _WORD_LIST))
    return bool(pc.match_substring_regex(wrap_as_single_cell(content), f"(?i){_WORDS}")[0].as_py())
