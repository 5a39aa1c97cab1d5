"""The table of one source: its columns, their descriptions, and row insertion."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ingest_platform.concurrency import CPU_COUNT, prefetch_items
from ingest_platform.config.source import Source
from ingest_platform.inference.fields import build_fields
from ingest_platform.inference.naming import METADATA_COLUMNS, normalize_column_name
from ingest_platform.inference.schema import Schema
from ingest_platform.models.load import Load
from ingest_platform.parsers.physical_types import PhysicalType
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.sql import (
    Connection,
    build_id_predicate,
    fetch_value,
    quote_identifier,
    quote_literal,
    register_rows,
)
from ingest_platform.warehouse.store import MEMORY_LIMIT_MEGABYTES

if TYPE_CHECKING:
    from ingest_platform.inference.inferrer import TypedRows

_KEEP_COLUMN = " keep"
"""Column names are trimmed, so this cannot collide with one."""
KEEP_COLUMN_SQL = quote_identifier(_KEEP_COLUMN)

_PARTITION_COLUMN_TYPES = {"_date": PhysicalType("date"), "_account": PhysicalType("text")}
_METADATA_COLUMN_TYPES = {name: PhysicalType("text" if name == "_file" else "exact") for name in METADATA_COLUMNS}
_MEGABYTES_PER_COLUMN = 4
_MAX_PARALLEL_COLUMN_COUNT = 1000
"""Each thread of a write has its own buffers for every column."""
_PREFETCHED_BATCH_COUNT = 6
"""DuckDB pulls no batch while it compresses a row group, so conversion needs this buffer to continue meanwhile."""
_MAX_COLUMN_COPIES = 100_000
"""Each ALTER or COMMENT statement keeps a copy of every column's definition until the transaction ends."""


@dataclass(frozen=True)
class LoadRows:
    """The rows of one load that are about to be written."""

    load: Load
    rows: TypedRows
    keep_mask: pa.ChunkedArray | None = None
    """For each row, whether the source's filter keeps it. None if it keeps all."""
    table_labels: Sequence[str] | None = None
    """Replaces `_file`, with one value for each table of the delivery."""


def get_column_types(source: Source, schema: Schema) -> dict[str, PhysicalType]:
    partition_types = {name: _PARTITION_COLUMN_TYPES[name] for name in source.partition_columns}
    return partition_types | {column.name: column.physical_type for column in schema.columns} | _METADATA_COLUMN_TYPES


def stream_rows(source: Source, schema: Schema, inputs: Sequence[LoadRows]) -> pa.RecordBatchReader:
    """Return the rows of `inputs` in order, in the table's types, followed by the column KEEP_COLUMN_SQL."""
    types = {name: physical_type.arrow for name, physical_type in get_column_types(source, schema).items()}
    target = pa.schema(types | {"_file": pa.dictionary(pa.int32(), pa.string()), _KEEP_COLUMN: pa.bool_()})

    def iter_batches() -> Iterator[pa.RecordBatch]:
        for item in inputs:
            load = item.load
            constants = {"_load_id": load.load_id, "_date": load.day, "_account": load.account, _KEEP_COLUMN: True}
            offset = 0
            for batch in item.rows.iter_batches(target, constants, item.table_labels):
                if item.keep_mask is not None:
                    mask = item.keep_mask.slice(offset, len(batch)).combine_chunks()
                    batch = batch.set_column(batch.num_columns - 1, _KEEP_COLUMN, mask)
                offset += len(batch)
                yield batch

    return pa.RecordBatchReader.from_batches(target, iter_batches())


def quote_table_name(source_name: str) -> str:
    return f"main.{quote_identifier(source_name)}"


def count_rows(connection: Connection, source_name: str) -> int:
    return int(fetch_value(connection, f"select count(*) from {quote_table_name(source_name)}"))


def count_rows_by_load(connection: Connection, source_name: str, load_ids: Iterable[int]) -> dict[int, int]:
    """Return how many rows each of `load_ids` has in the table. Loads without rows are omitted."""
    query = f"select _load_id, count(*) from {quote_table_name(source_name)} where {build_id_predicate(load_ids)}"
    return dict(connection.execute(f"{query} group by _load_id").fetchall())


def read_first_rows(
    connection: Connection, source_name: str, load_id: int, column_names: Sequence[str], limit: int
) -> list[dict[str, Any]]:
    """Return the first `limit` rows that the load `load_id` has in the table."""
    columns = ", ".join(map(quote_identifier, column_names))
    query = f"select {columns} from {quote_table_name(source_name)} where {build_id_predicate([load_id])}"
    rows = connection.execute(f"{query} order by rowid limit {limit:d}").fetchall()
    return [dict(zip(column_names, row, strict=True)) for row in rows]


def drop_table(connection: Connection, source_name: str) -> None:
    LoadRepository(connection).write_fields(source_name, [])
    connection.execute(f"drop table if exists {quote_table_name(source_name)}")


class SourceTable:
    """The table as `schema` describes it. In a transaction, DuckDB requires ALTER before any change to the rows."""

    def __init__(self, connection: Connection, source: Source, schema: Schema) -> None:
        self.connection = connection
        self.source = source
        self.schema = schema
        self.name = quote_table_name(source.name)
        self.column_types = get_column_types(source, schema)

    def create_table(self) -> None:
        columns = ", ".join(f"{quote_identifier(name)} {type_.sql}" for name, type_ in self.column_types.items())
        self.connection.execute(f"create or replace table {self.name} ({columns})")
        self.update_descriptions(is_new_table=True)

    def alter_table(self, previous_schema: Schema) -> None:
        old_types = get_column_types(self.source, previous_schema)
        changes = [f"drop column {quote_identifier(name)}" for name in old_types if name not in self.column_types]
        for name, new_type in self.column_types.items():
            column = quote_identifier(name)
            if name not in old_types:
                changes.append(f"add column {column} {new_type.sql}")
            elif old_types[name].sql != new_type.sql:
                cast = build_widening_cast(column, old_types[name], new_type)
                changes.append(f"alter column {column} type {new_type.sql} using {cast}")
        if len(changes) * len(self.column_types) > _MAX_COLUMN_COPIES:
            self._rewrite_table(old_types)
            return
        for change in changes:
            self.connection.execute(f"alter table {self.name} {change}")
        self.update_descriptions()

    def _rewrite_table(self, old_types: dict[str, PhysicalType]) -> None:
        """Apply all column changes in one statement."""
        expressions = []
        for name, new_type in self.column_types.items():
            column = quote_identifier(name)
            value = build_widening_cast(column, old_types[name], new_type) if name in old_types else "null"
            if name in old_types and old_types[name].sql == new_type.sql:
                value = column
            expressions.append(f"({value})::{new_type.sql} as {column}")
        self._configure_wide_write()
        self.connection.execute(
            f"create or replace table {self.name} as select {', '.join(expressions)} from {self.name}"
        )
        self.update_descriptions(is_new_table=True)

    def update_descriptions(self, is_new_table: bool = False) -> None:
        """Make `_ingest.fields` and the column comments match the schema and the settings.

        If a wide table needs too many comments, only those that are out of date are written.
        """
        repository = LoadRepository(self.connection)
        old_fields = repository.list_fields(self.source.name)
        new_fields = build_fields(self.source, self.schema)
        commented_fields = set() if is_new_table else set(old_fields)
        pending_fields = [field for field in new_fields if field not in commented_fields]
        if len(pending_fields) * len(new_fields) > _MAX_COLUMN_COPIES:
            query = (
                "select column_name from duckdb_columns() "
                "where schema_name = 'main' and table_name = ? and comment <> ''"
            )
            commented_names = {name for (name,) in self.connection.execute(query, [self.source.name]).fetchall()}
            pending_fields = [field for field in pending_fields if field.name in commented_names]
        statements = [
            f"comment on column {self.name}.{quote_identifier(field.name)} is "
            + quote_literal(f"{field.data_type}, {field.role}, aggregate: {field.aggregate}")
            for field in pending_fields
        ]
        if statements:
            self.connection.execute(";".join(statements))
        if new_fields != old_fields:
            repository.write_fields(self.source.name, new_fields)

    @contextmanager
    def register_inputs(self, inputs: Sequence[LoadRows]) -> Iterator[str]:
        """Yield the name of a view of `stream_rows`, which can be scanned once."""
        with register_rows(self.connection, "_incoming", stream_rows(self.source, self.schema, inputs)):
            yield "_incoming"

    def insert_rows(self, inputs: Sequence[LoadRows]) -> None:
        """Insert, in order, the rows that the source's filter keeps."""
        self._configure_wide_write()
        # `is true` keeps DuckDB from pushing the predicate into the stream, which only pyarrow.dataset could apply.
        predicate = f"{KEEP_COLUMN_SQL} is true" if self.source.filter else "true"
        if any(not item.rows.conversion.batches.is_complete for item in inputs):
            # The other cores convert the rows. A parallel insert costs more CPU time in total, to restore their order.
            self.connection.execute(f"set threads = {max(CPU_COUNT // 2, 1)}; set write_buffer_row_group_count = 1")
        reader = stream_rows(self.source, self.schema, inputs)
        with (
            prefetch_items(iter(reader), _PREFETCHED_BATCH_COUNT) as batches,
            register_rows(self.connection, "_incoming", pa.RecordBatchReader.from_batches(reader.schema, batches)),
        ):
            self.connection.execute(
                f"insert into {self.name} by name select * exclude ({KEEP_COLUMN_SQL}) from _incoming where {predicate}"
            )
        self.connection.execute("reset threads")

    def _configure_wide_write(self) -> None:
        """DuckDB reserves blocks for each column of a write, however few values the column has."""
        megabytes = len(self.column_types) * _MEGABYTES_PER_COLUMN
        if megabytes > MEMORY_LIMIT_MEGABYTES:
            self.connection.execute(f"set memory_limit = '{megabytes}MB'")
        if len(self.column_types) > _MAX_PARALLEL_COLUMN_COUNT:
            self.connection.execute("set threads = 1")

    def delete_rows(self, load_ids: Sequence[int]) -> None:
        if load_ids:
            self.connection.execute(f"delete from {self.name} where {build_id_predicate(load_ids)}")

    def build_range_predicate(self, names: Sequence[str], load_ids: Sequence[int]) -> str:
        """Return SQL that holds for every row whose values in `names` are within the range of `load_ids`.

        It lets DuckDB skip the row groups of history that those loads do not touch.
        """
        if not names:
            return "true"
        columns = list(map(quote_identifier, names))
        aggregates = ", ".join(
            f"min({column})::varchar, max({column})::varchar, count({column}) < count(*)" for column in columns
        )
        query = f"select {aggregates} from {self.name} where {build_id_predicate(load_ids)}"
        [bounds] = self.connection.execute(query).fetchall()
        conditions = []
        for index, (name, column) in enumerate(zip(names, columns, strict=True)):
            minimum, maximum, has_nulls = bounds[3 * index : 3 * index + 3]
            sql_type = self.column_types[name].sql
            alternatives = [f"{column} is null"] if has_nulls else []
            if minimum is not None:
                limits = f"{quote_literal(minimum)}::{sql_type} and {quote_literal(maximum)}::{sql_type}"
                alternatives.append(f"{column} between {limits}")
            conditions.append(f"({' or '.join(alternatives) or 'false'})")
        return " and ".join(conditions)

    def find_column(self, name: str) -> str | None:
        """Return the column that `name` refers to in a setting."""
        if name in self.column_types:
            return name
        normalized_name = normalize_column_name(name)
        return next((column for column in self.column_types if normalize_column_name(column) == normalized_name), None)


def build_widening_cast(column: str, old_type: PhysicalType, new_type: PhysicalType) -> str:
    if old_type.kind == "blank":
        # The column held only blank markers, such as N/A.
        return "null"
    if new_type.kind == "double":
        # A cast through text gives the nearest double.
        return f"{column}::varchar::double"
    return f"{column}::{new_type.sql}"
