"""Checks that the values of `unique_key` identify rows."""

from collections.abc import Iterator
from typing import NamedTuple

from ingest_platform.errors import Code, DeliveryRejectedError, format_location
from ingest_platform.fixes import Fix
from ingest_platform.formats.tables import RejectedRow
from ingest_platform.inference.bad_rows import make_quarantine_fix
from ingest_platform.inference.convert import FileRejection
from ingest_platform.inference.naming import METADATA_COLUMNS
from ingest_platform.warehouse import merge
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.sql import build_id_predicate, quote_identifier
from ingest_platform.warehouse.table_write import Rejections, TableWrite

_FIRST_FORMAT_WITH_KEY_RULES = 2
_ZERO_FRACTION = r"'^(-?\d+)\.0+$'"
_CHANGE_KEY_FIX = Fix("Choose other key columns", prompt="unique_key")


class _KeyRule(NamedTuple):
    row_id_query: str
    code: Code
    cause: str
    remedy: str


def check_key_values(write: TableWrite) -> Rejections:
    """Treat a row whose key cannot identify it as a bad row: reject its load, or quarantine it.

    Replays repeat this check, so that the same rows stay quarantined.
    """
    loads = (write.history[load_id] for load_id in write.load_ids)
    load_ids = [load.load_id for load in loads if load.format_version >= _FIRST_FORMAT_WITH_KEY_RULES]
    if not write.source.unique_key or not load_ids:
        return {}
    for rule in _iter_key_rules(write, build_id_predicate(load_ids)):
        if rejections := _apply_key_rule(write, rule):
            return rejections
    return {}


def _iter_key_rules(write: TableWrite, is_checked: str) -> Iterator[_KeyRule]:
    keys = write.keys
    declared_count = len(write.source.unique_key)
    checked_rows = keys.select_keys(is_checked, "stored.rowid as row_id")
    is_blank = " and ".join(f"{alias} is null" for alias in keys.aliases[:declared_count])
    key_names = ", ".join(keys.names[:declared_count])
    yield _KeyRule(
        f"select row_id from {checked_rows} where {is_blank}",
        Code.INVALID_CSV_ROW,
        f"the key ({key_names}) is blank, so the row would overwrite every other row without a key.",
        "Fill in the key, or add a column to `unique_key`",
    )
    for name, alias, physical_type in zip(keys.names, keys.aliases, keys.types, strict=True):
        if physical_type.kind != "text" or name in (*METADATA_COLUMNS, "_account"):
            continue
        column = f"stored.{quote_identifier(name)}"
        has_fraction = f"contains({column}, '.') and regexp_matches({column}, {_ZERO_FRACTION})"
        if not write.fetch_rows(f"from {keys.select_keys(has_fraction)} limit 1"):
            continue
        others = [other for other in keys.aliases if other != alias]
        integer_key = ", ".join([rf"regexp_replace({alias}, {_ZERO_FRACTION}, '\1')", *others])
        yield _KeyRule(
            f"""
            select row_id from {keys.select_keys("true", "stored.rowid as row_id")}
            qualify {alias} <> first({alias}) over (partition by {integer_key} order by load_id, row_id)
            intersect select row_id from {checked_rows}
            """,
            Code.CSV_COLUMN_TYPE_MISMATCHED,
            f"{name!r} differs from an existing key only by a fraction of zero, as 101.0 does from 101.",
            "Export the key in the form that the table has",
        )


def _apply_key_rule(write: TableWrite, rule: _KeyRule) -> Rejections:
    table = write.table
    source = write.source
    write.fetch_rows(f"create or replace temp table _bad_rows as {rule.row_id_query}")
    if not write.fetch_rows("from _bad_rows limit 1"):
        return {}
    is_bad = "stored.rowid in (select row_id from _bad_rows)"
    bad_rows = write.keys.select_keys(is_bad, "stored._file as file", "stored._line as line")
    summaries = write.fetch_rows(f"""
        select load_id, count(*), arg_min(file, line), min(line), arg_min({write.keys.build_text_list()}, line)
        from {bad_rows} group by load_id
    """)
    rejections: Rejections = {}
    for load_id, row_count, file, line, key_text in summaries:
        load = write.history[load_id]
        bad_row_count = load.rows_quarantined + row_count
        total_row_count = load.rows_quarantined + load.rows_loaded + load.rows_filtered
        if source.bad_rows == "refuse" or source.max_bad_rows.is_exceeded(bad_row_count, total_row_count):
            cause = f"{rule.cause} Affected rows: {row_count:,} of {total_row_count:,}."
            remedy = f"{rule.remedy}; `bad_rows: quarantine` sets such rows aside, up to `max_bad_rows`."
            where = format_location(file, line)
            if any(key_text):
                where += f", {write.keys.format_key(key_text)}"
            fixes = [make_quarantine_fix(source, bad_row_count, total_row_count), _CHANGE_KEY_FIX]
            rejections[load_id] = DeliveryRejectedError(rule.code, cause, where, remedy, fixes)
        write.add_row_counts(load_id, rows_loaded=-row_count, rows_set_aside=row_count, rows_quarantined=row_count)
    if rejections:
        return rejections
    columns = map(quote_identifier, (column.name for column in table.schema.columns))
    row_json = f"to_json(struct_pack({', '.join(f'{column} := stored.{column}::varchar' for column in columns)}))"
    rows = write.fetch_rows(f"select _load_id, _file, _line, {row_json} from {table.name} stored where {is_bad}")
    LoadRepository(table.connection).write_rejects(
        source.name,
        (
            (load_id, FileRejection(file, RejectedRow("bad", line, text, rule.cause, write.keys.names[0])))
            for load_id, file, line, text in rows
        ),
    )
    write.fetch_rows(f"delete from {table.name} stored where {is_bad}")
    merge.find_repeated_keys(write)
    return {}


def check_duplicate_keys(write: TableWrite) -> Rejections:
    """Reject a load that has differing rows with one key, unless `duplicate_keys` is `last`."""
    if not write.source.unique_key or write.source.duplicate_keys != "refuse":
        return {}
    if not write.fetch_rows(f"from {merge.REPEATED_KEYS} limit 1"):
        return {}
    keys = write.keys
    repeated_key = ", ".join(f"repeated.{alias}" for alias in ("load_id", *keys.aliases))
    values = ", ".join(f"stored.{quote_identifier(column.name)}" for column in write.table.schema.columns)
    conflicts = write.fetch_rows(f"""
        select load_id, any_value(file), list_sort(list(line))[:2] as lines, {keys.build_text_list()},
            count(*) over (partition by load_id)
        from (
            select {repeated_key}, min(stored._file) as file, min(stored._line) as line
            from {write.table.name} stored join {merge.REPEATED_KEYS} repeated on {keys.match_stored("repeated")}
            group by {repeated_key}, {values}
        )
        group by load_id, {keys.alias_list} having count(*) > 1
        qualify row_number() over (partition by load_id order by lines) = 1
    """)
    rejections: Rejections = {}
    for load_id, file, (first_line, line), key_text, key_count in conflicts:
        cause = (
            f"this row and line {first_line} differ, and have the same key ({keys.format_key(key_text)}). "
            f"Keys affected: {key_count:,}."
        )
        remedy = (
            "Add the column that distinguishes them to `unique_key`, or set `duplicate_keys: last`; "
            f"then run `ingest rebuild {write.source.name}`."
        )
        fixes = [_CHANGE_KEY_FIX, Fix("Keep the last row of each key", {"duplicate_keys": "last"})]
        rejections[load_id] = DeliveryRejectedError(
            Code.DUPLICATE_KEY, cause, format_location(file, line), remedy, fixes
        )
    return rejections
