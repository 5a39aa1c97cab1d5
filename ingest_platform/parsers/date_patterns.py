"""Tokenizes date-fns patterns, for both formatting and parsing."""

import re
from collections.abc import Collection
from typing import NamedTuple

_TOKEN_PATTERN = re.compile(
    r"''|'(?P<quoted>(?:''|[^'])+)'?|(?P<field>do|(?P<letter>[A-Za-z])(?P=letter)*)|.", re.DOTALL
)
_STRFTIME_CODE = re.compile(r"%-?[A-Za-z]")
_FIELDS_BY_STRFTIME_CODE = {
    **{"%Y": "yyyy", "%y": "yy", "%m": "MM", "%-m": "M", "%b": "MMM", "%B": "MMMM", "%d": "dd", "%-d": "d", "%e": "d"},
    **{"%H": "HH", "%I": "hh", "%M": "mm", "%S": "ss", "%f": "SSS", "%p": "a", "%z": "xx", "%s": "t"},
    **{"%a": "EEE", "%A": "EEEE", "%F": "yyyy-MM-dd", "%T": "HH:mm:ss"},
}


class Token(NamedTuple):
    text: str
    is_field: bool


def reject_strftime_codes(pattern: str) -> None:
    """Raise ValueError, with the equivalent date-fns pattern if there is one, if `pattern` has a code such as `%d`."""
    codes = _STRFTIME_CODE.findall(re.sub("'[^']*'", "", pattern))
    if not codes:
        return
    remedy = "use date-fns letters, as in yyyy-MM-dd"
    if _FIELDS_BY_STRFTIME_CODE.keys() >= set(codes):
        parts = re.findall(rf"{_STRFTIME_CODE.pattern}|[A-Za-z]+|.", pattern)
        fields = (f"'{part}'" if part.isalpha() else _FIELDS_BY_STRFTIME_CODE.get(part, part) for part in parts)
        remedy = f'write "{"".join(fields)}"'
    raise ValueError(f"strftime codes such as {codes[0]} are not supported; {remedy}")


def tokenize_date_pattern(pattern: str, fields: Collection[str]) -> list[Token]:
    """Split `pattern` into fields and literals. Raise ValueError for unquoted letters that are not in `fields`."""
    tokens = []
    for match in _TOKEN_PATTERN.finditer(pattern):
        field = match["field"]
        if not field:
            literal = match["quoted"] or match[0]
            tokens.append(Token(literal.replace("''", "'"), is_field=False))
        elif field in fields:
            tokens.append(Token(field, is_field=True))
        else:
            raise ValueError(
                f"{field!r} is not a supported date field; use one of {', '.join(fields)}, "
                "and enclose literal letters in single quotes, as in yyyy-MM-dd'T'HH:mm"
            )
    return tokens
