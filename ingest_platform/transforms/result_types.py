"""Maps the type of a SQL result to a column of the schema."""

from duckdb.sqltypes import DuckDBPyType
from msgspec import structs

from ingest_platform.config.source import DataType
from ingest_platform.inference.options import LOGICAL_TYPES
from ingest_platform.inference.schema import Column
from ingest_platform.parsers.base import LogicalType
from ingest_platform.parsers.number_formats import MAX_DECIMAL_DIGITS
from ingest_platform.parsers.physical_types import MAX_INT64_DIGITS, PhysicalType
from ingest_platform.transforms.sandbox import InvalidSqlError

_WIDE_DIGITS = 20
"""The most integer digits recorded for a DECIMAL, which leave room for a later, larger scale."""
_INTEGER_IDS = ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger")
_NESTED_IDS = ("list", "array", "struct", "map")
_TYPES_BY_ID: dict[str, tuple[LogicalType | None, PhysicalType]] = {
    **dict.fromkeys(_INTEGER_IDS, ("number", PhysicalType("exact", MAX_INT64_DIGITS))),
    **dict.fromkeys(("ubigint", "hugeint", "uhugeint"), ("number", PhysicalType("exact", _WIDE_DIGITS))),
    **dict.fromkeys(("float", "double"), ("number", PhysicalType("double"))),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms"), ("date", PhysicalType("timestamp"))),
    **dict.fromkeys(("list", "array"), ("array", PhysicalType("json"))),
    "timestamp with time zone": ("date", PhysicalType("instant")),
    "date": ("date", PhysicalType("date")),
    "boolean": ("boolean", PhysicalType("boolean")),
    "interval": ("duration", PhysicalType("exact", MAX_INT64_DIGITS - 6, 6)),
    "null": (None, PhysicalType()),
}
_TEXT_TYPES: tuple[LogicalType, PhysicalType] = ("text", PhysicalType("text"))


def mark_as_ratio(column: Column) -> Column:
    """Return `column` as a metric that does not sum, if it is a number."""
    if column.logical_type != "number":
        return column
    return structs.replace(column, inherited_field=("ratio", "metric", "single"))


def build_result_column(name: str, result_type: DuckDBPyType, declared_type: DataType | None) -> Column:
    """Return the column that stores `result_type`. Raise InvalidSqlError if `declared_type` contradicts it."""
    logical_type, physical_type = _get_column_types(result_type)
    declared_logical_type = LOGICAL_TYPES[declared_type] if declared_type else logical_type
    if declared_logical_type == "text":
        logical_type, physical_type = _TEXT_TYPES
    elif (logical_type, declared_logical_type) == ("number", "duration"):
        logical_type = "duration"
    elif logical_type not in (None, declared_logical_type):
        cause = f"{name!r} has the SQL type {result_type}, but `columns` declares {declared_type}; cast it in the SQL."
        raise InvalidSqlError(cause)
    return Column(name, (name,), logical_type, declared_type, physical_type)


def widen_result_type(recorded_type: PhysicalType, result_type: PhysicalType) -> PhysicalType:
    """Keep exact types exact, because their integer digits are DuckDB's upper bound and not those of the values."""
    if not recorded_type.kind == result_type.kind == "exact":
        return recorded_type.widen_type(result_type)
    scale = max(recorded_type.scale, result_type.scale)
    return PhysicalType("exact", min(max(recorded_type.digits, result_type.digits), MAX_DECIMAL_DIGITS - scale), scale)


def build_storage_cast(sql: str, result_type: DuckDBPyType, column: Column) -> str:
    """Return `sql`, which has `result_type`, converted to the type of `column`."""
    target = column.physical_type
    if result_type.id in _NESTED_IDS:
        sql = f"to_json({sql})"
    elif result_type.id == "interval" and target.kind == "exact":
        sql = f"epoch({sql})"
    elif result_type.id in ("float", "double") and target.kind == "double":
        # A division by zero gives infinity or NaN, which would propagate to every sum.
        return f"(case when isfinite({sql}) then {sql} end)::DOUBLE"
    return f"{sql}::{target.sql}"


def _get_column_types(result_type: DuckDBPyType) -> tuple[LogicalType | None, PhysicalType]:
    if str(result_type) == "JSON":
        return "array", PhysicalType("json")
    if result_type.id == "decimal":
        precision, scale = (int(str(value)) for _, value in result_type.children)
        return "number", PhysicalType("exact", min(precision - scale, _WIDE_DIGITS), scale)
    return _TYPES_BY_ID.get(result_type.id, _TEXT_TYPES)
