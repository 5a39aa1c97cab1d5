"""Date formats, as regular expressions over shapes (text with every digit replaced by 9)."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ingest_platform.parsers.date_patterns import reject_strftime_codes, tokenize_date_pattern

type DateOrder = Literal["day first", "month first"]

# These values are stored in `Column.conventions`.
DAY_FIRST: DateOrder = "day first"
MONTH_FIRST: DateOrder = "month first"
DATE_ORDERS = (DAY_FIRST, MONTH_FIRST)

YEAR_FIRST_FORMAT_NAME = "year first"
UNIX_TIME_PATTERNS = ("t", "T")

ZONE_OFFSET_HOURS = {
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "EST": -5, "EDT": -4},
    **{"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
"""CST, CDT, IST and BST are absent, because each is in common use for several offsets."""

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
_WEEKDAY_NAMES = (
    "monday tuesday wednesday thursday friday saturday sunday weds",
    "montag dienstag mittwoch donnerstag freitag samstag sonnabend sonntag",
    "lundi mardi mercredi jeudi vendredi samedi dimanche",
    "lunes martes miércoles miercoles jueves viernes sábado sabado domingo",
    "lunedì martedì mercoledì giovedì venerdì sabato domenica",
    "segunda-feira terça-feira quarta-feira quinta-feira sexta-feira",
    "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag",
    "måndag tisdag onsdag torsdag fredag lördag söndag mandag tirsdag lørdag søndag",
    "poniedziałek wtorek środa czwartek piątek sobota niedziela pn pt sb nd",
    "понедельник вторник среда четверг пятница суббота воскресенье пн пт чт сб вс",
    "월요일 화요일 수요일 목요일 금요일 토요일 일요일",
    "月曜日 火曜日 水曜日 木曜日 金曜日 土曜日 日曜日",
    "星期一 星期二 星期三 星期四 星期五 星期六 星期日 星期天 周一 周二 周三 周四 周五 周六 周日",
)
CALENDAR_WORDS = frozenset(" ".join((*_MONTH_NAMES, *_WEEKDAY_NAMES)).split())
_IRREGULAR_MONTH_ABBREVIATIONS = {"mrz": 3, "mrt": 3}

_MONTH_NAME = r"(?P<month_name>[^\W\d_]{3,10})\.?"
_WEEKDAY_CANDIDATE = r"[(（]?(?!(?<=9)[日일])(?P<word>[^\W\d_]+(?:-feira)?)\.?[)）]?,?(?: (?:den|le)\b)?"
_ORDINAL_DAY = r"(?P<day>99?)(?:st|nd|rd|th|er)?"
_ZONE = (
    rf"(?P<zone>Z|UTC|GMT|(?P<zone_name>{'|'.join(ZONE_OFFSET_HOURS)})"
    r"|(?:UTC|GMT)?(?P<zone_sign>[+-])(?P<zone_hour>99)(?::?(?P<zone_minute>99))?)"
)
_MERIDIEM = r"(?P<meridiem>[ap])\.?m\.?"
_OPTIONAL_TIME = (
    r"(?:(?:T|,?\s+(?:at\s)?)(?P<hour>99?):(?P<minute>99)(?::(?P<second>99)(?:[.,](?P<fraction>9{1,9}))?)?"
    rf"(?:\s?{_MERIDIEM})?(?:\s?{_ZONE})?)?"
)


class DateFormat(NamedTuple):
    name: str
    """Formats with the same name may be mixed in one column. If day and month are ambiguous, it is the separator."""
    pattern: re.Pattern[str]


def _build_date_format(name: str, date_regex: str) -> DateFormat:
    return DateFormat(name, re.compile(date_regex + _OPTIONAL_TIME, re.IGNORECASE))


@cache
def get_default_date_formats() -> tuple[DateFormat, ...]:
    """Return the inferred formats. The groups `first` and `last` are day and month, in either order."""
    return (
        _build_date_format(
            YEAR_FIRST_FORMAT_NAME, r"(?P<year>9999)(?P<separator>[-/]|\. ?)(?P<month>99?)(?P=separator)(?P<day>99?)\.?"
        ),
        _build_date_format(YEAR_FIRST_FORMAT_NAME, r"(?P<year>9999)[年년] ?(?P<month>99?)[月월] ?(?P<day>99?)[日일]"),
        _build_date_format("/", r"(?P<first>99?)/(?P<last>99?)/(?P<year>9999|99)"),
        _build_date_format("-", r"(?P<first>99?)-(?P<last>99?)-(?P<year>9999)"),
        _build_date_format(".", r"(?P<first>99?)\. ?(?P<last>99?)\. ?(?P<year>9999)\.?"),
        # A two-digit year requires two-digit fields, so that a version number such as 1.2.10 does not match.
        _build_date_format("-", r"(?P<first>99)-(?P<last>99)-(?P<year>99)"),
        _build_date_format(".", r"(?P<first>99)\.(?P<last>99)\.(?P<year>99)"),
        _build_date_format(
            "month name",
            rf"{_ORDINAL_DAY}(?:\.? (?:de )?|[-/]?)"
            rf"{_MONTH_NAME}(?:,? (?:de )?|[-/]?)(?P<year>9999|99)",
        ),
        _build_date_format("month name", rf"{_MONTH_NAME}[ -]{_ORDINAL_DAY}(?:,? |[,-])(?P<year>9999)"),
        _build_date_format("month name", rf"(?P<year>9999)[ -]{_MONTH_NAME}[ -](?P<day>99?)"),
    )


@cache
def get_compact_date_format() -> DateFormat:
    """Return the format of 20260113, which applies only to columns that are typed or named as dates."""
    return _build_date_format(YEAR_FIRST_FORMAT_NAME, r"(?P<year>9999)(?P<month>99)(?P<day>99)")


SERIAL_DATE_FORMAT = DateFormat("serial number", re.compile("(?P<serial>99999)"))
"""A spreadsheet's serial date (a day count), as exported from a cell without a date format."""

_FIELD_REGEXES = {
    "yyyy": "(?P<year>9999)",
    "yy": "(?P<year>99)",
    "MMMM": _MONTH_NAME,
    "MMM": _MONTH_NAME,
    "MM": "(?P<month>99?)",
    "M": "(?P<month>99?)",
    "dd": "(?P<day>99?)",
    "d": "(?P<day>99?)",
    "do": _ORDINAL_DAY,
    **dict.fromkeys(("EEEE", "EEE"), r"[^\W\d_]+\.?"),
    **dict.fromkeys(("HH", "H", "hh", "h"), "(?P<hour>99?)"),
    "mm": "(?P<minute>99)",
    "ss": "(?P<second>99)",
    **dict.fromkeys(("SSS", "SSSSSS"), "(?P<fraction>9{1,9})"),
    **dict.fromkeys(("a", "aaa"), _MERIDIEM),
    **dict.fromkeys(("X", "XX", "XXX", "x", "xx", "xxx"), _ZONE),
    "t": "(?P<epoch_seconds>9{1,11})",
    "T": "(?P<epoch_milliseconds>9{1,14})",
}
# Moment.js tokens, common in API documentation. Their date-fns meanings (week year, day of year) are not supported.
_FIELD_ALIASES = {"YYYY": "yyyy", "YY": "yy", "DD": "dd", "D": "d"}
_TIME_GROUPS = {"hour", "minute", "second", "fraction", "meridiem", "zone"}


@cache
def compile_date_pattern(pattern: str) -> DateFormat:
    """Compile a date-fns `pattern`. Raise ValueError if it does not specify a date."""
    reject_strftime_codes(pattern)
    regex = _translate_date_pattern(pattern)
    try:
        groups = set(re.compile(regex).groupindex)
        if groups.isdisjoint(_TIME_GROUPS):
            regex += _OPTIONAL_TIME
        compiled_regex = re.compile(regex, re.IGNORECASE)
    except re.error:
        raise ValueError("a date field occurs twice; MM is the month and mm is the minute") from None
    has_year_and_month = "year" in groups and ("month" in groups or "month_name" in groups)
    if not has_year_and_month and pattern not in UNIX_TIME_PATTERNS:
        raise ValueError("a date format requires a year (yyyy) and a month (MM; mm is the minute), as in dd/MM/yyyy")
    return DateFormat(pattern, compiled_regex)


def _translate_date_pattern(pattern: str) -> str:
    tokens = tokenize_date_pattern(pattern, [*_FIELD_REGEXES, *_FIELD_ALIASES])
    regex = ""
    for text, is_field in tokens:
        if is_field:
            regex += _FIELD_REGEXES[_FIELD_ALIASES.get(text, text)]
        else:
            regex += re.escape(re.sub("[0-9]", "9", text))
    # Adjacent fields, as in yyyyMMdd, can be separated only if they have a fixed width.
    if any(left.is_field and right.is_field for left, right in pairwise(tokens)):
        regex = regex.replace("(?P<month>99?)", "(?P<month>99)").replace("(?P<day>99?)", "(?P<day>99)")
    return regex


def get_date_order(date_format: DateFormat) -> DateOrder | None:
    """Return the order of day and month, or None if one is not numeric or the year precedes the day."""
    group_indices = date_format.pattern.groupindex
    if not {"day", "month", "year"} <= group_indices.keys() or group_indices["year"] < group_indices["day"]:
        return None
    return DAY_FIRST if group_indices["day"] < group_indices["month"] else MONTH_FIRST


def iter_shapes_without_weekday(shape: str) -> Iterator[str]:
    """Yield `shape` with each word that may be a weekday replaced, in turn, by whitespace of the same length."""
    # A shape that is not ASCII must remain so, because its fields are then located by character instead of by byte.
    space = " " if shape.isascii() else "\N{NO-BREAK SPACE}"
    for match in re.finditer(_WEEKDAY_CANDIDATE, shape):
        if unicodedata.normalize("NFC", match["word"].lower()) in _build_weekday_names():
            yield shape[: match.start()] + space * len(match[0]) + shape[match.end() :]


@cache
def _build_weekday_names() -> frozenset[str]:
    """Return the names and their prefixes. A single letter is an abbreviation only in Korean and Japanese."""
    names: set[str] = set()
    for name in " ".join(_WEEKDAY_NAMES).split():
        min_length = 1 if name.endswith(("요일", "曜日")) else 2
        names.update(name[:length] for length in range(min_length, len(name) + 1))
    return frozenset(names)


def get_month_number(name: str) -> int | None:
    return _build_month_table().get(unicodedata.normalize("NFC", name.lower()))


@cache
def _build_month_table() -> dict[str, int]:
    """Map each month name, and its three- and four-letter abbreviations, to the month number."""
    month_numbers = dict(_IRREGULAR_MONTH_ABBREVIATIONS)
    for names in _MONTH_NAMES:
        for number, name in enumerate(names.split(), 1):
            month_numbers.update(dict.fromkeys((name, name[:3], name[:4]), number))
    del month_numbers["jui"]  # Ambiguous: juin or juillet.
    return month_numbers
