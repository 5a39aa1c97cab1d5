"""Runs aggregate queries on a source or a blend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from ingest_platform.config.model import format_choices
from ingest_platform.errors import Code, SettingsError
from ingest_platform.inference.fields import Field
from ingest_platform.names import format_names
from ingest_platform.query.blends import BlendDataset
from ingest_platform.query.datasets import Dataset, DateRange, SourceDataset, SourceNotLoadedError, format_ordinals
from ingest_platform.query.filters import Filter, build_filter_predicate
from ingest_platform.query.measures import TEMPORAL_KINDS, match_names, resolve_name
from ingest_platform.query.results import create_batch_reader, open_query_connection
from ingest_platform.warehouse.sql import Connection
from ingest_platform.workspace import Workspace

GRAINS = ("day", "week", "month", "quarter", "year")

_NULL_EXPLANATIONS = {
    "single": "not summed, so blank unless a group has exactly one value. Define it in `ratios`, or set `aggregate`.",
    "sum_by_currency": "blank if a group has several currencies or no amount. Add the currency column to --by.",
}


@dataclass(frozen=True)
class AggregateQuery:
    name: str
    """The name of a source or a blend."""
    by: Sequence[str] = ()
    """The breakdowns. If empty, the result is one row of totals."""
    metrics: Sequence[str] = ()
    """If empty, every metric and ratio."""
    first: date | str | None = None
    last: date | str | None = None
    """Inclusive, up to the end of this day."""
    grain: str | None = None
    """One of GRAINS. Truncates the date columns in `by` or, if there are none, the dataset's date column."""
    filters: Sequence[Filter] = ()
    """Conditions on the ungrouped rows."""


class ResolvedQuery(NamedTuple):
    """An AggregateQuery in the names and SQL of its dataset, as the arguments of `Dataset.build_aggregate_sql`."""

    sql_by_group: dict[str, str]
    metrics: list[str]
    date_range: DateRange | None
    predicate: str


def resolve_query(dataset: Dataset, query: AggregateQuery) -> ResolvedQuery:
    sql_by_group = _resolve_groups(dataset, query)
    metrics = _resolve_metrics(dataset, query, sql_by_group)
    predicate = build_filter_predicate(dataset, query.filters)
    return ResolvedQuery(sql_by_group, metrics, _parse_date_range(query), predicate)


def run_aggregate(workspace: Workspace, query: AggregateQuery) -> pa.Table:
    with stream_aggregate(workspace, query) as reader:
        return reader.read_all()


@contextmanager
def stream_aggregate(
    workspace: Workspace, query: AggregateQuery, on_note: Callable[[str], None] | None = None
) -> Iterator[pa.RecordBatchReader]:
    """Yield the result. When the block ends, call `on_note` to explain the NULLs in the batches that were read."""
    with open_query_connection(workspace) as connection:
        dataset = open_dataset(connection, workspace, query.name)
        resolved = resolve_query(dataset, query)
        sql = dataset.build_aggregate_sql(*resolved)
        if resolved.sql_by_group:
            sql += f" order by {format_ordinals(len(resolved.sql_by_group))}"
        reader = create_batch_reader(connection.sql(sql))
        if on_note is None:
            yield reader
            return
        names_with_nulls: set[str] = set()

        def record_nulls(batch: pa.RecordBatch) -> pa.RecordBatch:
            names_with_nulls.update(name for name in resolved.metrics if batch.column(name).null_count)
            return batch

        yield pa.RecordBatchReader.from_batches(reader.schema, map(record_nulls, reader))
        measures = [dataset.measures[name] for name in resolved.metrics if name in names_with_nulls]
        for aggregate, explanation in _NULL_EXPLANATIONS.items():
            if names := [
                item.field.name for item in measures if item.field.aggregate == aggregate and not item.formula
            ]:
                on_note(f"{format_names(names)}: {explanation}")


def list_fields(workspace: Workspace, name: str) -> list[Field]:
    """Return the breakdowns, metrics and ratios of the source or blend `name`; empty before its first load."""
    with open_query_connection(workspace) as connection:
        try:
            dataset = open_dataset(connection, workspace, name)
        except SourceNotLoadedError:
            return []
    return [field for field in dataset.fields if field.role == "metric" or field.name in dataset.breakdowns]


def parse_day(value: date | str) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise SettingsError(Code.INVALID_USAGE, f"{str(value)!r} is not a valid date such as 2026-01-31.") from None


def open_dataset(connection: Connection, workspace: Workspace, name: str) -> Dataset:
    source_names = workspace.list_source_names()
    # An exact source name does not need ingest.yaml, which may be invalid.
    candidates = source_names if name in source_names else [*source_names, *workspace.settings.blends]
    matches = match_names(name, dict.fromkeys(candidates))
    if not matches:
        cause = f"there is no source or blend {name!r}. {format_choices(name, candidates)}"
        raise SettingsError(Code.UNKNOWN_SOURCE, cause)
    if matches[0] in source_names:
        return SourceDataset(connection, workspace.read_source(matches[0]))
    return BlendDataset(connection, workspace, matches[0])


def _resolve_groups(dataset: Dataset, query: AggregateQuery) -> dict[str, str]:
    """Return the SQL expression of each group column, by name."""
    breakdowns = dataset.breakdowns
    for name in query.by:
        if not match_names(name, breakdowns) and match_names(name, dataset.measures):
            cause = f"cannot group by {name!r}. {format_choices(name, list(breakdowns))}"
            remedy = "A ratio is not a breakdown, and a blend can be grouped by its shared breakdowns only."
            raise SettingsError(Code.INVALID_QUERY, cause, query.name, remedy)
    names = [resolve_name(name, breakdowns, query.name, Code.INVALID_QUERY) for name in query.by]
    if not query.grain:
        return {name: breakdowns[name].sql for name in names}

    if query.grain not in GRAINS:
        cause = f"there is no grain {query.grain!r}. {format_choices(query.grain, list(GRAINS))}"
        raise SettingsError(Code.INVALID_QUERY, cause)
    date_names = [name for name in names if breakdowns[name].physical_type.kind in TEMPORAL_KINDS]
    if not date_names:
        date_names = [dataset.resolve_grain_breakdown()]
        names = date_names + names
    sql_by_group = {name: breakdowns[name].sql for name in names}
    for name in date_names:
        sql_by_group[name] = f"date_trunc('{query.grain}', {dataset.build_day_sql(name)})::date"
    return sql_by_group


def _resolve_metrics(dataset: Dataset, query: AggregateQuery, sql_by_group: dict[str, str]) -> list[str]:
    """Return the names of the measures to select, without duplicates and without the group columns."""
    if query.metrics:
        names = [
            resolve_name(name, dataset.measures, query.name, Code.INVALID_QUERY)
            for name in query.metrics
            if match_names(name, dataset.measures) or not match_names(name, sql_by_group)
        ]
    else:
        names = [
            name
            for name, measure in dataset.measures.items()
            if measure.field.role == "metric" or measure.field.aggregate != "single"
        ]
    if not names and not sql_by_group:
        cause = "there are no metrics to select."
        raise SettingsError(Code.INVALID_QUERY, cause, query.name, "Name a breakdown with --by.")
    return [name for name in dict.fromkeys(names) if name not in sql_by_group]


def _parse_date_range(query: AggregateQuery) -> DateRange | None:
    if not query.first and not query.last:
        return None
    first = parse_day(query.first or date.min)
    last = parse_day(query.last or date.max)
    if last < first:
        raise SettingsError(Code.INVALID_QUERY, f"the last day, {last}, is before the first day, {first}.")
    return DateRange(first, last)
