"""Measures how a dry run changes a table: its row count, its totals, the replaced rows and the changed dates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from ingest_platform.inference.fields import Field
from ingest_platform.warehouse.sql import Connection, build_id_predicate, quote_identifier, read_column_types
from ingest_platform.warehouse.table import KEEP_COLUMN_SQL
from ingest_platform.warehouse.table_write import TableWrite

type Number = int | float | Decimal

_MAX_TOTAL_COUNT = 8
_MAX_CHANGED_ROW_COUNT = 20


@dataclass(frozen=True)
class Total:
    """The sum of a column. It is None where the column is absent, empty or not an additive metric."""

    name: str
    before: Number | None
    after: Number | None


@dataclass(frozen=True)
class ChangedRow:
    version: Literal["before", "after"]
    values: dict[str, Any]


@dataclass(frozen=True)
class DateChange:
    """The stored values of a date column that a rebuild parses differently. `before` and `after` are one example."""

    name: str
    row_count: int
    before: str
    after: str


@dataclass
class TableChange:
    """The field names are `--json` keys."""

    rows_before: int = 0
    rows_after: int = 0
    totals: list[Total] = field(default_factory=list)
    changed_rows: list[ChangedRow] = field(default_factory=list)
    """The first stored rows that are deleted or replaced by different values, with their replacements, in key order."""


def measure_change(
    connection: Connection,
    old_relation: str | None,
    old_fields: Sequence[Field],
    new_relation: str | None,
    new_fields: Sequence[Field],
) -> TableChange:
    """Compare two versions of a table. A relation is None if that version has no table."""
    old_names = _list_additive_names(old_fields)
    new_names = _list_additive_names(new_fields)
    # Columns whose role changes come first, so that the limit never hides them.
    names = sorted(dict.fromkeys([*new_names, *old_names]), key=lambda name: name in old_names and name in new_names)
    names = names[:_MAX_TOTAL_COUNT]
    rows_before, old_sums = _sum_columns(connection, old_relation, [name for name in names if name in old_names])
    rows_after, new_sums = _sum_columns(connection, new_relation, [name for name in names if name in new_names])
    totals = [Total(name, old_sums.get(name), new_sums.get(name)) for name in names]
    return TableChange(rows_before, rows_after, totals)


def list_changed_rows(write: TableWrite) -> list[ChangedRow]:
    """Return the first rows that merging `write` would change. Call this before the merge."""
    if not write.source.update_policy.columns:
        return []
    keys = write.keys
    names = [column.name for column in write.table.schema.columns]
    aliases = [f"value_{index}" for index in range(len(names))]
    values = [f"stored.{quote_identifier(name)} as {alias}" for name, alias in zip(names, aliases, strict=True)]
    is_new = build_id_predicate(write.load_ids)
    row_hash = f"hash({', '.join(f'stored.{quote_identifier(name)}' for name in names)})"
    hashes = keys.select_keys("true", f"{row_hash} as row_hash", f"{is_new} as is_new")
    if inputs := write.filtered_inputs:
        # A row that the filter drops deletes the stored rows of its key.
        with write.table.register_inputs(inputs) as view:
            dropped_keys = keys.select_keys(f"not stored.{KEEP_COLUMN_SQL}", relation=view)
            write.fetch_rows(f"create or replace temp table _dropped_keys as select distinct * from {dropped_keys}")
        hashes = f"({hashes} union all select *, 0::ubigint, true from _dropped_keys)"
    # Checksums find the first changed keys, so that whole rows are compared only for those.
    rows = write.fetch_rows(f"""
        with changed as materialized (
            select {keys.alias_list} from {hashes}
            group by all having sum(row_hash) filter (is_new) <> sum(row_hash) filter (not is_new)
            order by all limit {_MAX_CHANGED_ROW_COUNT}
        ),
        compared as materialized (
            from {keys.select_keys("true", f"{is_new} as is_new", *values)} candidate
            semi join changed on {keys.match_aliases("candidate", "changed")}
        ),
        replaced as (select * exclude (load_id, is_new) from compared where not is_new),
        replacing as (select * exclude (load_id, is_new) from compared where is_new)
        select version, {", ".join(aliases)} from (
            select 'before' as version, * from (from replaced except all from replacing)
            union all select 'after', * from (from replacing except all from replaced)
        )
        order by {keys.alias_list}, version desc, {aliases[0]} limit {_MAX_CHANGED_ROW_COUNT}
    """)
    return [ChangedRow(version, dict(zip(names, row, strict=True))) for version, *row in rows]


def list_date_changes(connection: Connection, old_relation: str, new_relation: str) -> list[DateChange]:
    """Compare the dates of the rows that both versions of a table have, matched by load, file and line."""
    new_names = _list_date_names(connection, new_relation)
    changes = []
    for name in _list_date_names(connection, old_relation):
        if name not in new_names:
            continue
        # A line with several rows, as in minified JSON, is represented by its earliest date.
        select = f"select _load_id, _file, _line, min({quote_identifier(name)}) as value"
        [(row_count, example)] = connection.execute(f"""
            select count(*), arg_min([old.value::varchar, new.value::varchar], old.value)
            from ({select} from {old_relation} group by all) old
            join ({select} from {new_relation} group by all) new using (_load_id, _file, _line)
            where old.value != new.value
        """).fetchall()
        if row_count:
            changes.append(DateChange(name, row_count, *example))
    return changes


def _list_date_names(connection: Connection, relation: str) -> list[str]:
    types = read_column_types(connection, relation)
    return [name for name, sql_type in types.items() if sql_type.startswith(("DATE", "TIMESTAMP"))]


def _list_additive_names(fields: Sequence[Field]) -> list[str]:
    return [field.name for field in fields if field.aggregate == "sum" and field.data_type in ("number", "currency")]


def _sum_columns(connection: Connection, relation: str | None, names: list[str]) -> tuple[int, dict[str, Any]]:
    """Return the row count of `relation`, and the sums of its columns `names`."""
    if relation is None:
        return 0, {}
    # A column without values is stored as text, whatever its declared type.
    types = read_column_types(connection, relation)
    names = [name for name in names if types.get(name) != "VARCHAR"]
    aggregates = ", ".join(["count(*)", *(f"sum({quote_identifier(name)})" for name in names)])
    [(row_count, *sums)] = connection.execute(f"select {aggregates} from {relation}").fetchall()
    return row_count, dict(zip(names, sums, strict=True))
