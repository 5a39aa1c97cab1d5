"""The notes that a load shows to the user."""

from collections import Counter
from collections.abc import Iterator

from ingest_platform.config.source import Source
from ingest_platform.inference.inferrer import TypedRows
from ingest_platform.inference.naming import has_reserved_header, normalize_column_name
from ingest_platform.inference.schema import Schema
from ingest_platform.names import format_count, format_names


def list_absent_columns(source: Source, schema: Schema, rows: TypedRows) -> list[str]:
    """Return the columns of `schema` that have had values and that `rows` lacks."""
    if not rows.columns or source.replaces_whole_table:
        return []
    return [
        column.name for column in schema.columns if column.logical_type and column.name not in rows.resolved_columns
    ]


def iter_notes(source: Source, schema: Schema, rows: TypedRows) -> Iterator[str]:
    """Yield the notes for `rows`, which were typed against `schema`."""
    conversion = rows.conversion
    yield from dict.fromkeys(note for table in conversion.tables for note in table.layout.notes)
    if counts := Counter(rejection.row.kind for rejection in conversion.rejections):
        summaries = (format_count(count, f"{kind} row") for kind, count in counts.items())
        yield f"Set aside: {', '.join(summaries)}."
    stored_names = {column.name for column in schema.columns}
    for name, resolved in rows.resolved_columns.items():
        if name not in stored_names and has_reserved_header(resolved.column):
            yield f"{'_'.join(resolved.column.path)!r} is a reserved name, so the column is stored as {name!r}."
        if resolved.outliers:
            locations = "; ".join(sample.format_location() for sample in resolved.outliers)
            yield f"{name!r} is text because of {locations}. `columns` can give it a type."
    if absent_names := list_absent_columns(source, schema, rows):
        names = format_names(absent_names)
        yield f"The delivery lacks {names}: empty in its rows, including those that replace others."
    if rows.columns and not schema.columns:
        present_names = set(map(normalize_column_name, rows.resolved_columns))
        if unused_names := [name for name in source.columns if normalize_column_name(name) not in present_names]:
            yield f"`columns` names {format_names(unused_names)}, which this delivery does not have."
