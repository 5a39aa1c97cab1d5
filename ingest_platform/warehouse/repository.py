"""The statements on the `_ingest` tables."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from datetime import UTC
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import pyarrow as pa

from ingest_platform.config.source import Source
from ingest_platform.errors import Code, SettingsError
from ingest_platform.fixes import decode_fixes, encode_fixes
from ingest_platform.inference.fields import Field
from ingest_platform.inference.naming import is_omitted_column, normalize_column_name
from ingest_platform.inference.schema import Schema
from ingest_platform.models.delivery import BlobRef
from ingest_platform.models.load import Load, LoadHistory, LoadStatus
from ingest_platform.names import format_names
from ingest_platform.redaction import redact
from ingest_platform.warehouse.sql import Connection, build_id_predicate, fetch_value, quote_literal, register_rows

if TYPE_CHECKING:
    from ingest_platform.inference.convert import FileRejection

_LOAD_COLUMNS = [field.name for field in fields(Load)]
_TIMESTAMP_COLUMNS = ("own_time", "fetched_at", "recorded_at")
# `*`, because a published file of an earlier format lacks the later columns. TIMESTAMPTZ values would import pytz.
_SELECT_LOADS = f"select * replace ({', '.join(f'{name}::timestamp as {name}' for name in _TIMESTAMP_COLUMNS)})"
_REJECT_COLUMNS = ("source", "load_id", "file", "line", "kind", "column", "reason", "row")


class SourceRecord(NamedTuple):
    """A row of `_ingest.sources`."""

    schema: Schema = Schema()
    update_settings_hash: str | None = None
    """The settings that the table was built with; None if there is no table."""

    def check_settings(self, source: Source) -> None:
        stored_columns = (column for column in self.schema.columns if source.omit and not column.is_computed)
        if self.update_settings_hash not in (None, _hash_update_settings(source)):
            cause = f"{_describe_change(source, self.update_settings_hash)} since the table was built."
        elif names := [column.name for column in stored_columns if is_omitted_column(source, column.path)]:
            cause = f"`omit` names {format_names(names)}, which the table still holds."
        else:
            return
        remedy = f"Run `ingest rebuild {source.name}`."
        raise SettingsError(Code.REBUILD_NEEDED, cause, f"sources/{source.name}.yaml", remedy)


def _describe_change(source: Source, stored_hash: str | None) -> str:
    """Only the hash of the old settings is stored, so a setting can be named only if it was added."""
    for name in "unique_key", "replace_by", "update", "filter", "pivot", "unpivot", "computed", "accounts":
        if name in source.model_fields_set:
            defaults: dict[str, object] = {name: type(source).model_fields[name].get_default(call_default_factory=True)}
            # `update` may have been added together with the key that implies it.
            for update in defaults, {**defaults, "update": None}:
                if _hash_update_settings(source.model_copy(update=update)) == stored_hash:
                    return f"`{name}` has been added"
    return "`update`, a key, `filter`, a transform, `accounts` or the use of $date has changed"


def _hash_update_settings(source: Source) -> str:
    """Hash the settings that cannot change without a rebuild. They are published, and a filter may hold a secret.

    The hash is stored: append a new setting to the list only when it is set.
    """
    method, columns = source.update_policy
    key_names = sorted(map(normalize_column_name, columns))
    settings: list[object] = [method, key_names, source.filter, source.partition_columns]
    if transform_settings := source.transform_settings:
        settings.append(transform_settings)
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()


class LoadRepository:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list_loads(self, source: str | None = None, since: int = 0) -> list[Load]:
        """Return the loads of `source`, or of all sources, that changed after revision `since`."""
        return self._select_loads(f"revision > {since:d} and {_match_source(source)}")

    def read_histories(self, sources: Iterable[str]) -> dict[str, LoadHistory]:
        """Return the history of each of `sources`, with one query."""
        histories = {source: LoadHistory() for source in sources}
        if histories:
            for load in self._select_loads(f"source in ({', '.join(map(quote_literal, histories))})"):
                histories[load.source].put_load(load)
        return histories

    def get_load(self, load_id: int) -> Load | None:
        return next(iter(self._select_loads(f"load_id = {load_id:d}")), None)

    def get_next_load_id(self) -> int:
        return int(fetch_value(self._connection, "select coalesce(max(load_id), 0) + 1 from _ingest.loads"))

    def get_max_revision(self) -> int:
        return int(fetch_value(self._connection, "select coalesce(max(revision), 0) from _ingest.loads"))

    def write_loads(self, loads: Sequence[Load], revision: int) -> list[Load]:
        """Insert or replace `loads`, and return them with `revision` set."""
        if not loads:
            return []
        loads = [replace(load, revision=revision) for load in loads]
        columns = {name: [getattr(load, name) for load in loads] for name in _LOAD_COLUMNS}
        columns["files"] = [[file._asdict() for file in load.files] for load in loads]
        columns["fixes"] = [encode_fixes(load.fixes) for load in loads]
        self._delete_by_load("loads", columns["load_id"])
        self._insert_columns("loads", columns)
        return loads

    def get_source_record(self, source: str) -> SourceRecord:
        return self.list_source_records(source).get(source, SourceRecord())

    def list_source_records(self, source: str | None = None) -> dict[str, SourceRecord]:
        query = f"select source, schema, merge from _ingest.sources where {_match_source(source)}"
        return {
            name: SourceRecord(msgspec.json.decode(schema, type=Schema), settings_hash)
            for name, schema, settings_hash in self._connection.execute(query).fetchall()
        }

    def write_source_record(self, source: Source, schema: Schema) -> None:
        self._delete_by_source("sources", source.name)
        values = (source.name, msgspec.json.encode(schema).decode(), _hash_update_settings(source))
        self._connection.execute(f"insert into _ingest.sources values ({', '.join(map(quote_literal, values))})")

    def reset_source(self, source: str) -> None:
        """Delete everything that was derived from the rows of `source`. Its loads and fields remain."""
        for table in ("sources", "overwrites", "tombstones", "rejects"):
            self._delete_by_source(table, source)

    def rename_source(self, source: str, new_name: str, revision: int) -> None:
        """Move every ledger row of `source` to `new_name`, and mark its loads as changed in `revision`."""
        self._connection.execute(f"update _ingest.loads set revision = {revision:d} where {_match_source(source)}")
        for table in ("sources", "fields", "loads", "overwrites", "tombstones", "rejects", "refreshes"):
            self._connection.execute(
                f"update _ingest.{table} set source = {quote_literal(new_name)} where {_match_source(source)}"
            )

    def list_fields(self, source: str) -> list[Field]:
        query = f"select name, data_type, role, aggregate from _ingest.fields where {_match_source(source)}"
        return [Field(*row) for row in self._connection.execute(f"{query} order by position").fetchall()]

    def write_fields(self, source: str, source_fields: Sequence[Field]) -> None:
        """Replace the fields of the source or blend named `source`."""
        self._delete_by_source("fields", source)
        rows = [
            f"({', '.join(map(quote_literal, (source, *field)))}, {position})"
            for position, field in enumerate(source_fields, 1)
        ]
        if rows:
            self._connection.execute(f"insert into _ingest.fields values {', '.join(rows)}")

    def delete_view_fields(self) -> None:
        self._connection.execute("delete from _ingest.fields where source not in (select source from _ingest.sources)")

    def write_rejects(self, source: str, rejections: Iterable[tuple[int, FileRejection]]) -> None:
        """Append `rejections`, each paired with its load id."""
        rows = [
            (source, load_id, file, row.line, row.kind, row.column, redact(row.reason), redact(row.text))
            for load_id, (file, row) in rejections
        ]
        if rows:
            columns = zip(*rows, strict=True)
            self._insert_columns("rejects", dict(zip(_REJECT_COLUMNS, columns, strict=True)))

    def count_rejects(self, load_id: int) -> int:
        return int(fetch_value(self._connection, f"select count(*) from _ingest.rejects where load_id = {load_id:d}"))

    def list_rejects(self, load_id: int, limit: int, offset: int) -> list[tuple[Any, ...]]:
        """Return one page of the rejected rows of `load_id`, as (file, line, kind, reason, row)."""
        query = f'select file, line, kind, reason, "row" from _ingest.rejects where load_id = {load_id:d}'
        return self._connection.execute(f"{query} order by all limit {limit:d} offset {offset:d}").fetchall()

    def list_rejections(self, load_id: int, limit: int) -> list[FileRejection]:
        """Return the first `limit` rejected rows of `load_id`, as `write_rejects` received them."""
        # Imported here, so that commands that only read the ledger do not import the conversion code.
        from ingest_platform.formats.tables import RejectedRow
        from ingest_platform.inference.convert import FileRejection

        query = f'select file, kind, line, "row", reason, "column" from _ingest.rejects where load_id = {load_id:d}'
        rows = self._connection.execute(f"{query} order by file, line limit {limit:d}").fetchall()
        return [FileRejection(file, RejectedRow(*values)) for file, *values in rows]

    def delete_load_details(self, load_ids: Sequence[int]) -> None:
        """Delete the rejected rows and the tombstones of `load_ids`."""
        if load_ids:
            self._delete_by_load("rejects", load_ids)
            self._delete_by_load("tombstones", load_ids)

    def list_overwrites(self, source: str | None = None) -> dict[int, list[int]]:
        """Return, for each load id, the ids of the loads whose rows it overwrote."""
        query = f"select by_load_id, list(distinct load_id) from _ingest.overwrites where {_match_source(source)}"
        return dict(self._connection.execute(f"{query} group by by_load_id").fetchall())

    def write_overwrites(self, source: str, pairs: Sequence[tuple[int, int]]) -> None:
        """Append `pairs` of an overwritten load id and the id of the load that overwrote it."""
        if pairs:
            load_ids, by_load_ids = zip(*pairs, strict=True)
            columns = {"source": [source] * len(pairs), "load_id": load_ids, "by_load_id": by_load_ids}
            self._insert_columns("overwrites", columns)

    def write_tombstones(self, source: str, query: str) -> None:
        """Append the rows of `query`, which selects a load id and a key hash."""
        self._connection.execute(f"insert into _ingest.tombstones select {quote_literal(source)}, * from ({query})")

    def copy_tombstones(self, source: str, from_database: str) -> None:
        query = f"select load_id, key_hash from {from_database}._ingest.tombstones where {_match_source(source)}"
        self.write_tombstones(source, query)

    @staticmethod
    def build_tombstone_query(load_ids: Iterable[int]) -> str:
        return f"select load_id, key_hash from _ingest.tombstones where {build_id_predicate(load_ids, 'load_id')}"

    def _delete_by_source(self, table: str, source: str) -> None:
        self._connection.execute(f"delete from _ingest.{table} where {_match_source(source)}")

    def _delete_by_load(self, table: str, load_ids: Iterable[int]) -> None:
        self._connection.execute(f"delete from _ingest.{table} where {build_id_predicate(load_ids, 'load_id')}")

    def _insert_columns(self, table: str, columns: dict[str, Any]) -> None:
        with register_rows(self._connection, "_entries", pa.table(columns)):
            self._connection.execute(f"insert into _ingest.{table} by name from _entries")

    def _select_loads(self, predicate: str) -> list[Load]:
        result = self._connection.execute(f"{_SELECT_LOADS} from _ingest.loads where {predicate} order by load_id")
        names = [name for name, *_ in result.description]
        return [_decode_load(dict(zip(names, row, strict=True))) for row in result.fetchall()]


def _match_source(source: str | None) -> str:
    return "true" if source is None else f"source = {quote_literal(source)}"


def _decode_load(row: dict[str, Any]) -> Load:
    for name in _TIMESTAMP_COLUMNS:
        row[name] = row[name].replace(tzinfo=UTC)
    row["status"] = LoadStatus(row["status"])
    row["files"] = tuple(BlobRef(**file) for file in row["files"])
    row["notes"] = tuple(row["notes"])
    row["absent_columns"] = tuple(row["absent_columns"])
    row["fixes"] = decode_fixes(row.get("fixes"))
    return Load(**row)
