"""The queryable fields and rows of a source, derived from its current settings and its recorded schema."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple, override

from ingest_platform.config.source import Source
from ingest_platform.errors import Code, SettingsError
from ingest_platform.inference.field_names import list_currency_columns
from ingest_platform.inference.fields import Field, build_fields
from ingest_platform.names import format_names
from ingest_platform.query.currencies import restrict_to_one_currency
from ingest_platform.query.measures import (
    TEMPORAL_KINDS,
    Breakdown,
    Measure,
    build_measure,
    resolve_name,
)
from ingest_platform.query.ratios import add_ratios
from ingest_platform.query.time_zones import convert_to_local_time, resolve_time_zone
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.sql import Connection, quote_identifier
from ingest_platform.warehouse.table import get_column_types

_LINEAGE_FIELDS = (Field("_file", "text", "breakdown", "single"), Field("_load_id", "number", "breakdown", "single"))


class SourceNotLoadedError(SettingsError):
    """The source has no table yet."""


class DateRange(NamedTuple):
    """A range that includes both ends."""

    first: date
    last: date

    def build_predicate(self, date_sql: str) -> str:
        return f"{date_sql} between '{self.first}'::date and '{self.last}'::date"


class Dataset(ABC):
    """A source or a blend, as the target of an aggregate query."""

    breakdowns: dict[str, Breakdown]
    measures: dict[str, Measure]

    @property
    @abstractmethod
    def fields(self) -> list[Field]: ...

    @abstractmethod
    def resolve_date_breakdown(self) -> str:
        """Return the name of the breakdown that date ranges and grains apply to, or raise SettingsError."""

    def resolve_grain_breakdown(self) -> str:
        """Return the name of the breakdown that a grain adds to a query that does not group by a date."""
        return self.resolve_date_breakdown()

    @abstractmethod
    def build_rows_sql(self, date_range: DateRange | None) -> str:
        """Return a query for the ungrouped rows that the SQL of `breakdowns` and `measures` refers to."""

    @abstractmethod
    def build_day_sql(self, name: str) -> str:
        """Return the local date of the temporal breakdown `name` in the ungrouped rows, or raise SettingsError."""

    def build_aggregate_sql(
        self,
        sql_by_group: Mapping[str, str],
        metrics: Sequence[str],
        date_range: DateRange | None = None,
        predicate: str = "true",
    ) -> str:
        """Return a query that groups the sources' own rows, so that no aggregate is computed from another."""
        columns = [f"{sql} as {quote_identifier(name)}" for name, sql in sql_by_group.items()]
        columns += [f"{self.measures[name].get_sql()} as {quote_identifier(name)}" for name in metrics]
        query = f"select {', '.join(columns)} from ({self.build_rows_sql(date_range)}) as _rows where {predicate}"
        if sql_by_group:
            query += f" group by {format_ordinals(len(sql_by_group))}"
        return query

    def build_day_queries(self, name: str, metrics: Sequence[str]) -> list[str]:
        """Return, for each source that `metrics` are computed from, a query for its local dates in `name`."""
        return [f"select {self.build_day_sql(name)} from ({self.build_rows_sql(None)}) as _rows"]

    def list_temporal_breakdowns(self) -> list[str]:
        return [name for name, column in self.breakdowns.items() if column.physical_type.kind in TEMPORAL_KINDS]


def format_ordinals(column_count: int) -> str:
    """Return `1, 2, ...` for a GROUP BY or ORDER BY clause over the first `column_count` columns."""
    return ", ".join(str(ordinal) for ordinal in range(1, column_count + 1))


class SourceDataset(Dataset):
    def __init__(self, connection: Connection, source: Source) -> None:
        self.source = source
        self.table_sql = f"main.{quote_identifier(source.name)}"
        self._where = f"sources/{source.name}.yaml"
        record = LoadRepository(connection).get_source_record(source.name)
        if record.update_settings_hash is None or not record.schema.columns:
            remedy = "Run `ingest sync` or `ingest load` first."
            raise SourceNotLoadedError(Code.INVALID_QUERY, "nothing has been loaded yet.", source.name, remedy)

        # Until a rebuild, the settings may imply a partition column that the table lacks.
        table_columns = {name for name, *_ in connection.execute(f"describe {self.table_sql}").fetchall()}
        fields = [field for field in build_fields(source, record.schema) if field.name in table_columns]
        physical_types = get_column_types(source, record.schema)
        self.breakdowns = {
            field.name: Breakdown(field, quote_identifier(f"{source.name}.{field.name}"), physical_types[field.name])
            for field in (*fields, *_LINEAGE_FIELDS)
            if field.name in table_columns
        }
        self._columns = {column.name: column for column in record.schema.columns}
        column_measures = {field.name: self._build_measure(self.breakdowns[field.name]) for field in fields}
        self.measures = add_ratios(column_measures, source.ratios, self._where)

    @property
    @override
    def fields(self) -> list[Field]:
        return [measure.field for measure in self.measures.values()]

    @property
    def date_column(self) -> str | None:
        """The `date_column` setting as written, which defaults to the partition column `_date`."""
        if self.source.date_column:
            return self.source.date_column
        return "_date" if "_date" in self.breakdowns else None

    @override
    def resolve_grain_breakdown(self) -> str:
        """Default to the only date column. Unlike a date range, a grain shows its column in the result."""
        candidates = self.list_temporal_breakdowns()
        if self.date_column is None and len(candidates) == 1:
            return candidates[0]
        return self.resolve_date_breakdown()

    @override
    def resolve_date_breakdown(self) -> str:
        if self.date_column is None:
            remedy = f"Set `date_column` in {self._where}."
            if candidates := self.list_temporal_breakdowns():
                remedy += f" Its date columns are {format_names(candidates)}."
            cause = (
                "`date_column` is not set. A date range needs it, and so does a grain unless there is one date column."
            )
            raise SettingsError(Code.INVALID_QUERY, cause, self.source.name, remedy)
        where = f"{self._where}, `date_column`"
        name = resolve_name(self.date_column, self.breakdowns, where)
        physical_type = self.breakdowns[name].physical_type
        if physical_type.kind not in (*TEMPORAL_KINDS, "blank"):
            cause = f"column {name!r} has type {physical_type.sql}; expected a date or timestamp."
            remedy = f"Give it `type: date` and a `format` under `columns`; run `ingest rebuild {self.source.name}`."
            raise SettingsError(Code.INVALID_SETTINGS, cause, where, remedy)
        return name

    @override
    def build_rows_sql(self, date_range: DateRange | None) -> str:
        columns = [f"{self.build_column_sql(name)} as {column.sql}" for name, column in self.breakdowns.items()]
        query = f"select {', '.join(columns)} from {self.table_sql}"
        if date_range:
            query += f" where {date_range.build_predicate(self.build_date_sql(self.resolve_date_breakdown()))}"
        return query

    def build_column_sql(self, name: str) -> str:
        """Return a reference to column `name` that reads an empty JSON string as NULL, like an empty cell."""
        sql = f"{quote_identifier(self.source.name)}.{quote_identifier(name)}"
        if self.breakdowns[name].physical_type.kind in ("text", "json", "blank"):
            return f"nullif({sql}::varchar, '')"
        return sql

    def build_date_sql(self, name: str) -> str:
        """Return the local date of the table's column `name`."""
        return self._convert_to_date(name, self.build_column_sql(name))

    @override
    def build_day_sql(self, name: str) -> str:
        return self._convert_to_date(name, self.breakdowns[name].sql)

    def _convert_to_date(self, name: str, sql: str) -> str:
        physical_type = self.breakdowns[name].physical_type
        if physical_type.kind == "blank":
            return "null::date"
        if physical_type.kind == "instant":
            sql = convert_to_local_time(sql, physical_type, resolve_time_zone(self.source, self._columns[name]))
        return f"{sql}::date"

    def _build_measure(self, column: Breakdown) -> Measure:
        measure = build_measure(column, self._where)
        measure = measure._replace(column=self._columns.get(column.field.name), column_sql=column.sql)
        if column.field.aggregate != "sum_by_currency":
            return measure
        names = list_currency_columns(column.field.name, list(self._columns.values()))
        return restrict_to_one_currency(measure, column, [self.breakdowns[name] for name in names])


def check_query_settings(connection: Connection, source: Source) -> None:
    """Raise SettingsError if `ratios`, `date_column` or an `aggregate` does not fit the loaded table's columns."""
    if not source.ratios and source.date_column in (None, "_date") and not source.columns:
        return
    with suppress(SourceNotLoadedError):
        dataset = SourceDataset(connection, source)
        for measure in dataset.measures.values():
            measure.get_sql()
        if dataset.date_column:
            dataset.resolve_date_breakdown()
