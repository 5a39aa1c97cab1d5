"""An in-memory database that a dry run commits to instead of the store.

It starts with one source's published ledger and an empty table. Before each merge, it copies only the published rows
that the merge or a write check can read, so its size follows the delivery and not the table.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from ingest_platform.config.source import Source
from ingest_platform.inference.fields import Field
from ingest_platform.inference.schema import Schema
from ingest_platform.parsers.physical_types import PhysicalType
from ingest_platform.warehouse.affected_rows import build_affected_predicate
from ingest_platform.warehouse.migrations import FORMAT_VERSION, create_tables, read_format_version
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.sql import (
    Connection,
    connect_in_memory,
    quote_identifier,
    quote_literal,
    read_column_types,
)
from ingest_platform.warehouse.store import MEMORY_LIMIT_MEGABYTES
from ingest_platform.warehouse.table import SourceTable, build_widening_cast, quote_table_name
from ingest_platform.warehouse.table_write import TableWrite

_IS_UNCOPIED = "rowid not in (select row_id from _copied_rows)"


class MemoryStore:
    def __init__(self, source: Source, temp_directory: Path, published_path: Path | None) -> None:
        """The settings of `source` may differ from those that its published table was built with."""
        self._source = source
        self._connection = connect_in_memory(temp_directory, memory_limit=f"{MEMORY_LIMIT_MEGABYTES}MB")
        self._published_types: dict[str, PhysicalType] = {}
        self._is_published_table_discarded = False
        self.published_table: str | None = None
        """The qualified name of the source's published table, if it has one."""
        self.published_fields: list[Field] = []
        create_tables(self._connection)
        self._connection.execute("create table _copied_rows (row_id bigint)")
        if published_path and published_path.exists():
            self._copy_ledger(published_path)

    def close(self) -> None:
        self._connection.close()

    def exists(self) -> bool:
        return True

    def open(self) -> AbstractContextManager[Connection]:
        return nullcontext(self._connection)

    @contextmanager
    def begin_transaction(
        self, connection: Connection, *, erases_data: bool = False, source: str | None = None
    ) -> Iterator[int]:
        connection.begin()
        try:
            yield LoadRepository(connection).get_max_revision() + 1
        except BaseException:
            connection.rollback()
            raise
        connection.commit()

    def discard_published_rows(self) -> None:
        """Call this when the table is built anew, so that the in-memory rows are all that it has."""
        self._is_published_table_discarded = True

    def copy_affected_rows(self, write: TableWrite) -> None:
        """Insert the published rows that `write` can affect, in its transaction. Each row is copied at most once."""
        if self._source.replaces_whole_table:
            if any(load.can_replace_rows(self._source.allow_empty) for load in write.new_loads):
                self.discard_published_rows()
            return
        if not self.published_table or self._is_published_table_discarded:
            return
        predicate = build_affected_predicate(write)
        if predicate is None:
            return
        rows = f"select rowid, {self._build_select_list(write.table)} from {self.published_table} where {_IS_UNCOPIED}"
        write.fetch_rows(f"""
            create or replace temp table _affected_rows as select rowid as row_id from ({rows}) stored where {predicate}
        """)
        [(first_id, last_id)] = write.fetch_rows("select min(row_id), max(row_id) from _affected_rows")
        if first_id is None:
            return
        write.fetch_rows(f"""
            insert into {write.table.name} by name
            select {self._build_select_list(write.table)} from {self.published_table}
            where rowid between {first_id} and {last_id} and rowid in (select row_id from _affected_rows)
        """)
        write.fetch_rows("insert into _copied_rows from _affected_rows")

    def build_result_relation(self, schema: Schema) -> str:
        """Return SQL for all rows that the table would have: those in memory and the uncopied published ones."""
        table = SourceTable(self._connection, self._source, schema)
        if not self.published_table or self._is_published_table_discarded:
            return table.name
        published_rows = f"select {self._build_select_list(table)} from {self.published_table} where {_IS_UNCOPIED}"
        return f"(from {table.name} union all by name {published_rows})"

    def _copy_ledger(self, published_path: Path) -> None:
        connection = self._connection
        name = self._source.name
        repository = LoadRepository(connection)
        connection.execute(f"attach {quote_literal(str(published_path))} as published (read_only); use published")
        format_version = read_format_version(connection, published_path)
        loads = repository.list_loads(name)
        schema = repository.get_source_record(name).schema
        self.published_fields = repository.list_fields(name)
        connection.execute("use memory")
        repository.write_loads(loads, revision=1)
        if not schema.columns:
            return
        repository.write_source_record(self._source, schema)
        table = SourceTable(connection, self._source, schema)
        table.create_table()
        self.published_table = f"published.{quote_table_name(name)}"
        stored_names = read_column_types(connection, self.published_table)
        self._published_types = {name: type_ for name, type_ in table.column_types.items() if name in stored_names}
        if format_version == FORMAT_VERSION:
            repository.copy_tombstones(name, from_database="published")

    def _build_select_list(self, table: SourceTable) -> str:
        """Return the published columns in the types of `table`, which deliveries may have widened."""
        expressions = []
        for name, new_type in table.column_types.items():
            column = quote_identifier(name)
            old_type = self._published_types.get(name)
            if old_type is None:
                expressions.append(f"null::{new_type.sql} as {column}")
            elif old_type.sql == new_type.sql:
                expressions.append(column)
            else:
                expressions.append(f"({build_widening_cast(column, old_type, new_type)})::{new_type.sql} as {column}")
        return ", ".join(expressions)
