"""Reads one page of a table's rows, optionally searched and sorted."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from ingest_platform.inference.naming import METADATA_COLUMNS
from ingest_platform.warehouse.sql import Connection, quote_identifier, quote_literal, read_column_types
from ingest_platform.warehouse.table import quote_table_name

_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,12})?")
_DATE_PREFIX = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_NUMERIC_TYPES = ("BIGINT", "INTEGER", "SMALLINT", "TINYINT", "HUGEINT", "DECIMAL", "DOUBLE", "FLOAT")
_PERIOD_BY_PART_COUNT = {1: "year", 2: "month", 3: "day"}


@dataclass(frozen=True)
class GridQuery:
    search: str = ""
    """Matches text that contains it in any letter case, an equal number, or a date in that year, month or day."""
    sort_column: str | None = None
    is_descending: bool = False
    page_number: int = 1
    page_size: int = 50


class GridPage(NamedTuple):
    column_names: list[str]
    rows: list[dict[str, Any]]
    has_next_page: bool
    """Matches are not counted, so that a search stops reading when the page is full."""


def read_grid_page(connection: Connection, table_name: str, query: GridQuery) -> GridPage:
    table = quote_table_name(table_name)
    types = {
        name: type_ for name, type_ in read_column_types(connection, table).items() if name not in METADATA_COLUMNS
    }
    predicate = _build_search_predicate(types, query.search.replace("\0", "").strip())
    order = "order by rowid"
    id_order = ""
    if query.sort_column in types:
        direction = "desc" if query.is_descending else "asc"
        order = f"order by {quote_identifier(query.sort_column)} {direction} nulls last, rowid"
        id_order = order
    offset = (query.page_number - 1) * query.page_size
    # Selecting the row ids first keeps the scan and the sort from reading the columns that they do not test.
    id_query = f"select rowid from {table} where {predicate} {id_order} limit {query.page_size + 1} offset {offset}"
    columns = ", ".join(map(quote_identifier, types))
    rows = connection.execute(f"select {columns} from {table} where rowid in ({id_query}) {order}").fetchall()
    page_rows = [dict(zip(types, row, strict=True)) for row in rows[: query.page_size]]
    return GridPage(list(types), page_rows, has_next_page=len(rows) > query.page_size)


def _build_search_predicate(types: dict[str, str], search: str) -> str:
    if not search:
        return "true"
    conditions = (_build_condition(quote_identifier(name), sql_type, search) for name, sql_type in types.items())
    return " or ".join(filter(None, conditions)) or "false"


def _build_condition(column: str, sql_type: str, search: str) -> str | None:
    if sql_type in ("VARCHAR", "JSON"):
        if search.lower() == search.upper():
            return f"contains({column}, {quote_literal(search)})"
        if set(search).isdisjoint("%_"):
            # This is faster than the general form below.
            return f"{column} ilike {quote_literal(f'%{search}%')}"
        return f"contains(lower({column}), lower({quote_literal(search)}))"
    number = search.replace(",", "")
    if sql_type.startswith(_NUMERIC_TYPES) and _NUMBER.fullmatch(number):
        return f"{column} = {number}"
    if sql_type.startswith(("DATE", "TIMESTAMP")) and _DATE_PREFIX.fullmatch(search):
        period = _PERIOD_BY_PART_COUNT[len(search.split("-"))]
        start = f"try_cast('{(search + '-01-01')[:10]}' as date)"
        return f"({column} >= {start} and {column} < {start} + interval 1 {period})"
    if sql_type == "BOOLEAN" and search.lower() in ("true", "false"):
        return f"{column} = {search}"
    return None
