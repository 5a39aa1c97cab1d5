"""The state of one transaction's write to a table, shared by the write strategy and the write checks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ingest_platform.config.source import Source
from ingest_platform.errors import IngestError
from ingest_platform.inference.schema import Schema
from ingest_platform.models.load import Load, LoadHistory
from ingest_platform.warehouse.keys import KeyColumns
from ingest_platform.warehouse.table import LoadRows, SourceTable

type Rejections = dict[int, IngestError]
"""The reason for refusing each load, by load id."""


@dataclass
class TableWrite:
    table: SourceTable
    history: LoadHistory
    """Includes the loads being written, whose row counts the write updates."""
    inputs: list[LoadRows]
    new_load_ids: list[int]
    """The inputs that were not accepted before, in arrival order. The others are being replayed."""
    removed_load_ids: list[int] = field(default_factory=list)
    """The loads whose stored rows are deleted first, because they are undone or replayed."""
    previous_schema: Schema = field(default_factory=Schema)
    """The table's schema before this write."""

    @property
    def source(self) -> Source:
        return self.table.source

    @property
    def load_ids(self) -> list[int]:
        return [item.load.load_id for item in self.inputs]

    @property
    def filtered_inputs(self) -> list[LoadRows]:
        return [item for item in self.inputs if item.keep_mask is not None]

    @property
    def new_loads(self) -> list[Load]:
        return [self.history[load_id] for load_id in self.new_load_ids]

    @cached_property
    def keys(self) -> KeyColumns:
        return KeyColumns(self.table)

    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.table.connection.execute(query).fetchall()

    def add_row_counts(self, load_id: int, **increments: int) -> None:
        load = self.history[load_id]
        counts: dict[str, Any] = {name: getattr(load, name) + increment for name, increment in increments.items()}
        self.history.put_load(replace(load, **counts))
