"""The syntax of request placeholders such as `$date` and `$page`, and the formatting of dates for them."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from difflib import get_close_matches
from typing import Any

from ingest_platform.parsers.date_patterns import reject_strftime_codes, tokenize_date_pattern

_PLACEHOLDER_NAMES = "date|endDate|plusOneDate|page|offset|limit|cursor|account|token|refreshToken"
# `$dateT00:00` contains a placeholder; `$pageSize` and `$limits` do not.
PLACEHOLDER = re.compile(
    r"\$(?:\$|\{env:(?P<env>[A-Za-z_]\w*)\}"
    r"|\{(?P<kind>date|endDate|plusOneDate|account|step):(?P<argument>[^{}$]+)\}"
    rf"|(?P<name>{_PLACEHOLDER_NAMES})(?![A-Z]?[a-z]))"
)
DATE_PLACEHOLDERS = ("date", "endDate", "plusOneDate")
_REFERENCE = re.compile(r"\$\$|\$\{(?P<content>[^}\s]{0,80})\}?")

_WHOLE_URL_VALUE = re.compile(r"(?<=[=/])\$\w+(?=[&/#]|$|\?|\.\w+(?:$|\?))")
_DATE_SYNONYMS = re.compile(
    r"(?:|start|begin|from|since|report|request|current|run)(?:date|day|dt)|today|yesterday|start|from|since"
    r"|(?P<end>(?:end|to|until|stop)(?:date|day|dt)?|(?:date|day)(?:end|to))|(?:date|day)(?:start|from)"
)

_MONTH_NAMES = "January February March April May June July August September October November December".split()  # noqa: SIM905
_FORMATTERS_BY_FIELD: dict[str, Callable[[datetime], object]] = {
    "yyyy": lambda value: f"{value.year:04}",
    "yy": lambda value: f"{value:%y}",
    "MMMM": lambda value: _MONTH_NAMES[value.month - 1],
    "MMM": lambda value: _MONTH_NAMES[value.month - 1][:3],
    "MM": lambda value: f"{value:%m}",
    "M": lambda value: value.month,
    "dd": lambda value: f"{value:%d}",
    "d": lambda value: value.day,
    "HH": lambda value: f"{value:%H}",
    "mm": lambda value: f"{value:%M}",
    "ss": lambda value: f"{value:%S}",
    "SSS": lambda value: f"{value:%f}"[:3],
    "xxx": lambda value: value.isoformat()[-6:],
    "xx": lambda value: f"{value:%z}",
    "XXX": lambda value: value.isoformat()[-6:] if value.utcoffset() else "Z",
    "XX": lambda value: f"{value:%z}" if value.utcoffset() else "Z",
    "t": lambda value: int(value.timestamp()),
    "T": lambda value: int(value.timestamp()) * 1000,
}


def find_placeholder_names(setting: Any) -> set[str]:
    """Return the placeholder names in a string, or in the keys and values of nested lists and dicts."""
    names: set[str] = set()
    for text in _iter_strings(setting):
        names.update(filter(None, (match["name"] or match["kind"] for match in PLACEHOLDER.finditer(text))))
    return names


def find_references(setting: Any, kind: str) -> set[str]:
    """Return the argument of each `${kind:ARGUMENT}` in `setting`."""
    arguments: set[str] = set()
    for text in _iter_strings(setting):
        arguments.update(match["argument"] for match in PLACEHOLDER.finditer(text) if match["kind"] == kind)
    return arguments


def validate_references(setting: Any) -> None:
    """Raise ValueError for an unknown or nested `${…}`, which would be sent literally."""
    for text in _iter_strings(setting):
        for match in _REFERENCE.finditer(text):
            if placeholder := PLACEHOLDER.match(text, match.start()):
                if placeholder["kind"] in DATE_PLACEHOLDERS:
                    _list_date_fields(placeholder["argument"])
                continue
            content = match["content"]
            if "$" in content:
                remedy = "placeholders cannot be nested, so use records in `accounts` and write ${account:FIELD}"
            elif re.fullmatch(_PLACEHOLDER_NAMES, content):
                remedy = f"write ${content}"
            elif re.fullmatch(r"[A-Z][A-Z0-9_]+", content):
                remedy = f"write ${{env:{content}}}"
            else:
                remedy = "write ${env:NAME} for an environment variable, or $${ for a literal ${"
            raise ValueError(f"{match[0]} would be sent literally; {remedy}")


def reject_misspelled_placeholders(url: str, fields: Any) -> None:
    """Raise ValueError if a query value, a path segment or a value in `fields` is a misspelled placeholder."""
    values = _WHOLE_URL_VALUE.findall(url)
    # In a MongoDB query, which has keys such as `$group`, `$day` refers to a field.
    if not re.search(r'"\$\w+":', json.dumps(fields)):
        values += [text for text in _iter_strings(fields) if re.fullmatch(r"\$\w+", text)]
    for value in values:
        if not PLACEHOLDER.match(value) and (name := _find_intended_placeholder(value)):
            raise ValueError(f"{value} is not a placeholder; write ${name}, or ${value} to send a literal {value}")


def _find_intended_placeholder(value: str) -> str | None:
    """Return None for an unrelated `value`, such as OData's `$count` or `$value`."""
    key = value.removeprefix("$").replace("_", "").lower()
    names_by_key = {name.lower(): name for name in _PLACEHOLDER_NAMES.split("|")}
    if synonym := _DATE_SYNONYMS.fullmatch(key):
        return "endDate" if synonym["end"] else "date"
    transposed_keys = [name for name in names_by_key if sorted(name) == sorted(key)]
    similar_keys = transposed_keys or get_close_matches(key, names_by_key, n=1, cutoff=0.85)
    return names_by_key[similar_keys[0]] if similar_keys else None


def _iter_strings(setting: Any) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict):
        yield from _iter_strings([*setting.keys(), *setting.values()])
    elif isinstance(setting, list):
        for item in setting:
            yield from _iter_strings(item)


def _list_date_fields(pattern: str) -> set[str]:
    """Raise ValueError if `pattern` has a letter that is commonly misused."""
    reject_strftime_codes(pattern)
    unquoted_pattern = re.sub("'[^']*'", "", pattern)
    if re.search("Y|D", unquoted_pattern):
        raise ValueError("YYYY is the week-based year and DD the day of the year; write yyyy and dd, as in yyyy-MM-dd")
    fields = {text for text, is_field in tokenize_date_pattern(pattern, _FORMATTERS_BY_FIELD) if is_field}
    if fields & {"t", "T"} and len(fields) > 1:
        raise ValueError("an unquoted T is Unix time in milliseconds; for the literal letter, write 'T' in quotes")
    if not fields:
        raise ValueError(f"the date format {pattern!r} has no field such as yyyy, MM or dd")
    return fields


def validate_request_date_format(pattern: str) -> str:
    fields = _list_date_fields(pattern)
    has_unix_time = bool(fields & {"t", "T"})
    has_month_and_day = bool(fields & {"dd", "d"} and fields & {"MMMM", "MMM", "MM", "M"})
    if not has_unix_time and not has_month_and_day:
        raise ValueError("must contain a month (MM; mm is the minute) and a day (dd), or Unix time (t)")
    return pattern


def format_datetime(value: datetime, pattern: str) -> str:
    """Format `value` with the date-fns `pattern`."""
    parts = []
    for text, is_field in tokenize_date_pattern(pattern, _FORMATTERS_BY_FIELD):
        parts.append(str(_FORMATTERS_BY_FIELD[text](value)) if is_field else text)
    return "".join(parts)
