"""SQL quoting, and helpers that every DuckDB connection shares."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ingest_platform.warehouse.instances import acquire_instance

Connection = duckdb.DuckDBPyConnection


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def build_id_predicate(ids: Iterable[int], column: str = "_load_id") -> str:
    """Return SQL that tests `column` for membership in `ids`. The range lets DuckDB skip row groups."""
    sorted_ids = sorted(ids)
    if not sorted_ids:
        return "false"
    id_list = ", ".join(map(str, sorted_ids))
    return f"({column} between {sorted_ids[0]} and {sorted_ids[-1]} and {column} in ({id_list}))"


def fetch_value(connection: Connection, query: str) -> Any:
    """Return the first column of the first row of `query`."""
    return connection.execute(query).fetchall()[0][0]


def connect_in_memory(temp_directory: Path, **config: Any) -> Connection:
    """Open an in-memory database in UTC. DuckDB creates `temp_directory` if a query spills, and then removes it."""
    settings = {"temp_directory": temp_directory, "TimeZone": "UTC", "enable_progress_bar": False, **config}
    connection = acquire_instance()
    connection.execute("; ".join(f"set {name} = {quote_literal(str(value))}" for name, value in settings.items()))
    return connection


class _ArrowStream:
    """Exposes only Arrow's C interface. Given a pyarrow object, DuckDB imports pyarrow.dataset, which is slow."""

    def __init__(self, rows: pa.Table | pa.RecordBatchReader) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__
        self.__arrow_c_schema__ = rows.schema.__arrow_c_schema__


@contextmanager
def register_rows(connection: Connection, name: str, rows: pa.Table | pa.RecordBatchReader) -> Iterator[None]:
    """Expose `rows` as the view `name`. After an exception, the rollback of the transaction removes the view."""
    connection.register(name, _ArrowStream(rows))
    yield
    connection.unregister(name)


def read_column_types(connection: Connection, relation: str) -> dict[str, str]:
    """Return the SQL type of each column of `relation`, by name."""
    description = connection.execute(f"from {relation} limit 0").description
    return {name: str(sql_type) for name, sql_type, *_ in description}
