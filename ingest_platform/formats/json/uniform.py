"""The fast path for JSON rows that all have the structure of the first few: Arrow parses them without the GIL.

It returns None if any row differs, or if an Arrow type could change the value of a number.
"""

import re
from collections.abc import Iterable, Iterator
from decimal import Context, Decimal
from itertools import chain, islice
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.structs import iter_leaves
from ingest_platform.formats.tables import RawBatch
from ingest_platform.formats.text import check_cell_lengths, compose_unicode
from ingest_platform.parsers.shapes import get_bytes, replace_selected, wrap_as_single_cell

_SAMPLE_ROW_COUNTS = (8, 512)
"""The second sample finds optional keys, and the types of values that are null or whole in the first rows."""

_DECIMAL_TYPE = pa.decimal128(38, 20)
_DECIMAL_CONTEXT = Context(prec=38)
# A string, which Arrow would parse as a decimal even if it is "007", or a number that would silently overflow.
_UNSAFE_DECIMAL = r'"|-?[0-9]{19}|-?[0-9.]{38}|-?[0-9.]+[eE](?:\+?[0-9]|-[1-9][0-9]|-[0-9]{3})'
_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: _DECIMAL_TYPE}


def parse_uniform_rows(content: bytes, rows: Iterable[Any], lines: pa.Int64Array, file: InputFile) -> RawBatch | None:
    """Parse `content`, one object per line, with the schema of the first of `rows`, which are its undecoded lines.

    Return None if the rows need `flatten_rows`.
    """
    rows = iter(rows)
    sample: list[Any] = []
    failed_type = None
    for row_count in _SAMPLE_ROW_COUNTS:
        try:
            sample.extend(map(msgspec.json.decode, islice(rows, row_count - len(sample))))
            row_type = _infer_arrow_type(sample)
        except msgspec.DecodeError, TypeError, UnicodeError:
            return None
        if row_type != failed_type and (batch := _parse_rows(content, row_type, lines, file)):
            return batch
        failed_type = row_type
    return None


def _parse_rows(content: bytes, row_type: pa.DataType, lines: pa.Int64Array, file: InputFile) -> RawBatch | None:
    try:
        if not pa.types.is_struct(row_type) or _has_unsafe_decimals(content, row_type):
            return None
        table = pyarrow.json.read_json(
            pa.BufferReader(content),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pyarrow.json.ParseOptions(pa.schema(row_type), unexpected_field_behavior="error"),
        ).combine_chunks()
        table.validate(full=not content.isascii())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError:
        return None
    arrays = [column.chunk(0) for column in table.columns]
    leaves = dict(iter_leaves(table.column_names, arrays, (), file))
    if len(table) != len(lines) or len(leaves) > file.limits.columns:
        return None
    columns = {path: _cast_to_text(values) for path, values in leaves.items()}
    for cells in columns.values():
        check_cell_lengths(cells, file)
    decimal_paths = frozenset(path for path, values in leaves.items() if values.type == _DECIMAL_TYPE)
    return RawBatch(columns, lines, native_fractions=decimal_paths)


def _infer_arrow_type(values: list[Any]) -> pa.DataType:
    """Return the Arrow type of decoded JSON `values`. Raise TypeError for arrays and for mixed types."""
    values = [value for value in values if value is not None]
    value_types = set(map(type, values))
    if not value_types:
        return pa.string()
    if value_types == {int, float}:
        return _DECIMAL_TYPE
    if value_types == {dict}:
        fields = {}
        for key in dict.fromkeys(chain.from_iterable(values)):
            fields[key] = _infer_arrow_type([value.get(key) for value in values])
        return pa.struct(fields)
    if len(value_types) > 1 or not value_types <= _ARROW_TYPES.keys():
        raise TypeError(f"no Arrow type represents {value_types}")
    return _ARROW_TYPES[value_types.pop()]


def _has_unsafe_decimals(content: bytes, row_type: pa.StructType) -> bool:
    keys = list(_iter_decimal_keys(row_type))
    if not keys:
        return False
    # A key that may be escaped in `content` cannot be searched for.
    if not all(re.fullmatch(r"[\w -]+", key, re.ASCII) for key in keys):
        return True
    pattern = rf'"(?:{"|".join(keys)})"\s*:\s*(?:{_UNSAFE_DECIMAL})'
    return bool(pc.match_substring_regex(wrap_as_single_cell(content).view(pa.binary()), pattern)[0].as_py())


def _iter_decimal_keys(struct_type: pa.StructType) -> Iterator[str]:
    for field in struct_type:
        if field.type == _DECIMAL_TYPE:
            yield field.name
        elif pa.types.is_struct(field.type):
            yield from _iter_decimal_keys(field.type)


def _cast_to_text(values: pa.Array) -> pa.StringArray:
    if values.type == pa.string():
        return compose_unicode(values)
    texts = values.cast(pa.string())
    if values.type != _DECIMAL_TYPE:
        return texts
    trimmed = pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")
    if b"E" not in get_bytes(texts):
        return trimmed
    # Arrow formats zero as 0E-20, and 0.0000001 as 1.0000000000000E-7.
    exponent_mask = pc.match_substring(texts, "E").fill_null(False)
    normalized = replace_selected(texts, exponent_mask, lambda text: str(Decimal(text).normalize(_DECIMAL_CONTEXT)))
    return pc.if_else(exponent_mask, normalized, trimmed)
