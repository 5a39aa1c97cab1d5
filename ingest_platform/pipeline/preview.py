"""Describes one delivery of a dry run: its layout, its column types with reasons, its first rows and its outcome."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ingest_platform.config.source import Source
from ingest_platform.errors import IngestError
from ingest_platform.fixes import Fix
from ingest_platform.formats.tables import Layout
from ingest_platform.inference.ambiguity import AmbiguousFormatError
from ingest_platform.inference.bad_rows import make_quarantine_fix
from ingest_platform.inference.convert import FileRejection
from ingest_platform.inference.evolution import evolve_schema
from ingest_platform.inference.fields import Field, build_fields
from ingest_platform.inference.inferrer import TypedRows
from ingest_platform.inference.schema import Column, Schema
from ingest_platform.models.delivery import Delivery
from ingest_platform.models.load import Load
from ingest_platform.names import format_count, format_names
from ingest_platform.parsers.column_names import get_text_reason
from ingest_platform.pipeline.reading import PendingDelivery
from ingest_platform.warehouse.table import LoadRows, stream_rows
from ingest_platform.warehouse.table_change import TableChange

SAMPLE_ROW_COUNT = 10
SAMPLE_REJECTION_COUNT = 50
_INFERENCE_REASONS = {
    "number": "every value is a number",
    "date": "every value is a date",
    "boolean": "every value is true or false",
    "array": "every value is a JSON array",
}


@dataclass(frozen=True)
class PreviewedColumn:
    name: str
    data_type: str
    sql_type: str
    reason: str


@dataclass
class Preview:
    """The field names are `--json` keys."""

    origin: str
    layouts: dict[str, Layout] = field(default_factory=dict)
    """By the name of each table in the delivery."""
    columns: list[PreviewedColumn] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    """The first typed rows."""
    row_count: int = 0
    """How many rows would load."""
    rows_replaced: int = 0
    """How many stored rows they would overwrite."""
    set_aside: list[FileRejection] = field(default_factory=list)
    """The first rows that would be set aside."""
    set_aside_count: int = 0
    changes: list[str] = field(default_factory=list)
    """How the table's columns would change."""
    notes: list[str] = field(default_factory=list)
    error: IngestError | None = None
    """Why the delivery would be refused. The other fields hold what was found before that."""
    choices: dict[str, list[str]] = field(default_factory=dict)
    """For an ambiguous column, the setting that resolves it and its possible values."""
    same_as: int | None = None
    """The load with the same content, if the delivery would be skipped."""
    fields: list[Field] = field(default_factory=list)
    """The table's fields after the delivery."""
    new_columns: list[str] = field(default_factory=list)
    """The delivery's columns that an existing table lacks."""
    absent_columns: list[str] = field(default_factory=list)
    """The table's columns that the delivery lacks."""
    suggestions: list[Fix] = field(default_factory=list)
    """Settings changes that may be intended, although the delivery loads without them."""
    table: TableChange | None = None


def describe_delivery(source: Source, schema: Schema, item: PendingDelivery) -> Preview:
    """Describe `item`, which was converted against `schema`, before any write check has run."""
    preview = Preview(item.delivery.origin)
    if item.survey:
        preview.layouts = {table.name: table.layout for table in item.survey.tables}
    if item.failure:
        _describe_error(preview, item.failure.error)
    elif item.rows:
        _describe_rows(preview, source, schema, item.delivery, item.rows)
        preview.suggestions = list(_iter_outlier_fixes(source, item.rows))
        if not schema.columns:
            preview.suggestions.extend(_iter_sheet_fixes(preview.layouts.values()))
    return preview


def _iter_sheet_fixes(layouts: Iterable[Layout]) -> Iterator[Fix]:
    """Yield a fix that selects each sheet that has data and was not read."""
    for name in dict.fromkeys(name for layout in layouts for name in layout.unread_sheet_names):
        yield Fix(f"Read the sheet {name} instead", {"sheet": name})


def _iter_outlier_fixes(source: Source, rows: TypedRows) -> Iterator[Fix]:
    """Yield a fix for each column that is text only because of a few values, such as `TBD` among amounts."""
    for path, stats in rows.conversion.stats.items():
        name = rows.names.get(path)
        if name is None or not stats.outlier_counts or not rows.resolved_columns[name].outliers:
            continue
        [(logical_type, outlier_count)] = stats.outlier_counts.most_common(1)
        settings = make_quarantine_fix(source, outlier_count, rows.conversion.row_count).settings
        values = format_names(stats.outliers, max_count=3)
        label = f"Make {name} a {logical_type} column, and set aside {format_count(outlier_count, 'row')} with {values}"
        yield Fix(label, {"columns": {name: {"type": logical_type}}, **settings})


def _describe_error(preview: Preview, error: IngestError) -> None:
    preview.error = error
    if isinstance(error, AmbiguousFormatError):
        for fix in error.fixes:
            for setting in fix.settings.keys() - {"columns"}:
                preview.choices.setdefault(setting, []).append(fix.settings[setting])


def describe_outcome(preview: Preview, load: Load) -> None:
    if load.is_unsuccessful:
        preview.error = load.to_error()
        return
    preview.notes.extend(load.notes)
    if load.same_as:
        preview.same_as = load.same_as
        preview.row_count = 0
        return
    preview.row_count = load.rows_loaded
    preview.rows_replaced = load.rows_replaced
    preview.set_aside_count = load.rows_set_aside
    if load.rows_filtered or load.rows_collapsed:
        preview.notes.append(
            f"{format_count(load.rows_filtered, 'row')} filtered out, {load.rows_collapsed:,} collapsed."
        )
    if load.rows_replaced:
        preview.notes.append(f"It replaces {format_count(load.rows_replaced, 'stored row')}.")


def _describe_rows(preview: Preview, source: Source, old_schema: Schema, delivery: Delivery, rows: TypedRows) -> None:
    new_schema = evolve_schema(source, old_schema, rows)
    old_columns = {column.name: column for column in old_schema.columns}
    preview.fields = build_fields(source, new_schema)
    data_types = {field.name: field.data_type for field in preview.fields}
    for column in rows.columns:
        reason = _explain_type(source, column, old_columns.get(column.name), rows)
        preview.columns.append(PreviewedColumn(column.name, data_types[column.name], column.physical_type.sql, reason))
    if old_columns:
        preview.new_columns = [name for name in rows.resolved_columns if name not in old_columns]
        preview.absent_columns = [name for name in old_columns if name not in rows.resolved_columns]
    preview.row_count = rows.conversion.row_count
    preview.set_aside = rows.conversion.rejections[:SAMPLE_REJECTION_COUNT]
    preview.set_aside_count = len(rows.conversion.rejections)
    preview.changes = _list_schema_changes(old_columns, {column.name: column for column in new_schema.columns})
    load = Load.from_delivery(delivery, load_id=0, source=source.name, recorded_at=delivery.fetched_at)
    for batch in stream_rows(source, new_schema, [LoadRows(load, rows)]):
        missing_count = SAMPLE_ROW_COUNT - len(preview.rows)
        preview.rows += batch.select(list(rows.resolved_columns))[:missing_count].to_pylist()
        if len(preview.rows) == SAMPLE_ROW_COUNT:
            break


def _list_schema_changes(old_columns: dict[str, Column], new_columns: dict[str, Column]) -> list[str]:
    if not old_columns:
        return [f"A new table with {format_count(len(new_columns), 'column')}."] if new_columns else []
    changes = [f"{name} is removed." for name in old_columns if name not in new_columns]
    for name, column in new_columns.items():
        new_type = column.physical_type.sql
        if name not in old_columns:
            changes.append(f"{name} is added, as {new_type}.")
        elif new_type != (old_type := old_columns[name].physical_type.sql):
            changes.append(f"{name} widens from {old_type} to {new_type}.")
    return changes


def _explain_type(source: Source, column: Column, old_column: Column | None, rows: TypedRows) -> str:
    if column.declared_type:
        reason = "set in `columns`"
    elif column.is_computed:
        reason = "computed"
    elif old_column and old_column.logical_type:
        reason = "as in earlier deliveries"
    elif column.logical_type is None:
        reason = "no values yet"
    else:
        reason = (
            get_text_reason(column.name, source.keeps_percentage_columns_as_text)
            or rows.resolved_columns[column.name].text_reason
            or _INFERENCE_REASONS.get(column.logical_type, "as before the rebuild")
        )
    conventions = {f"decimal mark {value!r}" if len(value) == 1 else value for value in column.conventions.values()}
    units = [column.unit] if column.unit else []
    return ", ".join([reason, *sorted(conventions), *units])
