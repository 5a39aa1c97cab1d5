"""Materializations, with the metadata that Dagster's UI shows for a table and its partitions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import dagster as dg

from ingest_platform.assets.event_log import build_version_tags
from ingest_platform.assets.partitions import PartitionState, compute_digest
from ingest_platform.inference.naming import METADATA_COLUMNS
from ingest_platform.models.load import Load
from ingest_platform.names import format_list
from ingest_platform.redaction import redact, truncate_redacted
from ingest_platform.warehouse.inspector import ColumnDescription, WarehouseInspector

_MAX_PREVIEW_ROWS = 5
_MAX_PREVIEW_COLUMNS = 20
_MAX_LISTED_VALUES = 10
_COLUMN_DESCRIPTIONS = {
    "_load_id": "The load that inserted the row.",
    "_file": "The file that the row came from.",
    "_line": "The row's number in that file.",
}


def build_table_schema(columns: Sequence[ColumnDescription]) -> dg.TableSchema:
    table_columns = []
    for column in columns:
        description = _COLUMN_DESCRIPTIONS.get(column.name, column.field_summary or None)
        table_columns.append(dg.TableColumn(redact(column.name), column.sql_type, description=description))
    return dg.TableSchema(table_columns)


class MaterializationBuilder:
    """Builds the materializations of one source. It reads each property of the table once, when it is needed."""

    def __init__(self, inspector: WarehouseInspector, asset_key: dg.AssetKey, source_name: str) -> None:
        self._inspector = inspector
        self._asset_key = asset_key
        self._source_name = source_name

    @cached_property
    def table_version(self) -> str:
        return compute_digest(self._inspector.get_table_version(self._source_name))

    def build_materialization(
        self, partition: PartitionState, data_version: str, describes_columns: bool
    ) -> dg.AssetMaterialization:
        """The schema and preview are most of an event's size, so only the last event of a report includes them."""
        loads = partition.accepted_loads
        writing_loads = partition.writing_loads
        metadata: dict[str, Any] = {
            "dagster/row_count": self._row_count,
            "dagster/partition_row_count": sum(load.rows_loaded for load in writing_loads),
            "rows_filtered": sum(load.rows_filtered for load in writing_loads),
            "rows_set_aside": sum(load.rows_set_aside for load in writing_loads),
            "rows_collapsed": sum(load.rows_collapsed for load in writing_loads),
            "origin": _format_distinct([load.origin for load in loads]),
            "loads": _format_distinct([f"{load.load_id}: {load.status}" for load in loads]),
        }
        if notes := [note for load in writing_loads for note in load.notes]:
            metadata["notes"] = _format_distinct(notes)
        if describes_columns:
            metadata |= self._build_table_metadata()
            if preview := self._read_preview(writing_loads):
                metadata["preview"] = preview
        return dg.AssetMaterialization(
            self._asset_key, partition=partition.key, metadata=metadata, tags=build_version_tags(data_version)
        )

    def build_table_materialization(self) -> dg.AssetMaterialization:
        """Return an event without a partition, for a table that has no complete partition left."""
        return dg.AssetMaterialization(
            self._asset_key, metadata=self._build_table_metadata(), tags=build_version_tags(self.table_version)
        )

    def matches_table(self, event: dg.AssetMaterialization) -> bool:
        """Return True if `event` describes the table's current rows."""
        values = {name: entry.value for name, entry in event.metadata.items()}
        if "table_version" in values:
            return values["table_version"] == self.table_version
        # An earlier release recorded no data version; a report that was interrupted has not described the columns.
        return not event.tags and values.get("dagster/row_count") == self._row_count

    @cached_property
    def _columns(self) -> list[ColumnDescription]:
        return self._inspector.list_columns(self._source_name)

    @cached_property
    def _row_count(self) -> int:
        return self._inspector.count_rows(self._source_name) if self._columns else 0

    def _build_table_metadata(self) -> dict[str, Any]:
        return {
            "dagster/row_count": self._row_count,
            "dagster/column_schema": build_table_schema(self._columns),
            "table_version": self.table_version,
        }

    def _read_preview(self, loads: Sequence[Load]) -> dg.TableMetadataValue | None:
        columns = [column for column in self._columns if column.name not in METADATA_COLUMNS][:_MAX_PREVIEW_COLUMNS]
        if not columns:
            return None
        schema = build_table_schema(columns)
        names = [column.name for column in columns]
        load_ids = [load.load_id for load in loads]
        records = []
        for row in self._inspector.read_text_rows(self._source_name, names, load_ids, _MAX_PREVIEW_ROWS):
            cells = zip(schema.columns, row, strict=True)
            records.append(dg.TableRecord({column.name: cell and truncate_redacted(cell) for column, cell in cells}))
        return dg.MetadataValue.table(records, schema) if records else None


def _format_distinct(values: Sequence[str]) -> str:
    return redact(format_list(list(dict.fromkeys(values)), _MAX_LISTED_VALUES, "; "))
