"""Reports the health of each source, from the published file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from ingest_platform.config.source import Source
from ingest_platform.connectors.skipped import get_skipped_entry
from ingest_platform.destinations.cursors import list_failing_destinations
from ingest_platform.errors import IngestError, SettingsError
from ingest_platform.inference.evolution import has_changed_parse_settings, list_retyped_columns
from ingest_platform.models.load import Load, LoadHistory, LoadStatus
from ingest_platform.names import format_count, format_names
from ingest_platform.query.datasets import check_query_settings
from ingest_platform.warehouse.reader import WarehouseReader
from ingest_platform.warehouse.refreshes import read_refreshes
from ingest_platform.warehouse.repository import LoadRepository, SourceRecord
from ingest_platform.warehouse.sql import Connection
from ingest_platform.warehouse.table import count_rows, count_rows_by_load
from ingest_platform.workspace import Workspace

_MAX_REPORTED_SKIPS = 5
_ACCEPTED_STATUSES = (LoadStatus.LOADED, LoadStatus.UNCHANGED, LoadStatus.DUPLICATE)


@dataclass
class SourceHealth:
    """The field names are `--json` keys."""

    source: str
    kind: str | None = None
    state: Literal["ok", "empty", "attention", "broken"] = "empty"
    rows: int = 0
    last_load: datetime | None = None
    """When a delivery was last accepted."""
    newest_data: datetime | None = None
    """The `own_time` of the latest delivery."""
    problems: list[Load] = field(default_factory=list)
    """The refused and failed loads that are not resolved."""
    quarantined_rows: int = 0
    """The bad rows of the loads that are not superseded."""
    missing_days: list[date] = field(default_factory=list)
    vanished_columns: list[str] = field(default_factory=list)
    error: SettingsError | None = None
    destination_errors: list[str] = field(default_factory=list)
    """One sentence for each destination that failed to receive the latest changes."""
    advice: list[str] = field(default_factory=list)
    """One sentence for each problem, with its remedy."""

    @property
    def needs_attention(self) -> bool:
        return self.state in ("attention", "broken")


def get_source_health(workspace: Workspace, names: list[str] | None = None) -> list[SourceHealth]:
    """Return the health of the sources in `names`, or of all sources."""
    sources = workspace.read_sources() if names is None else {name: workspace.read_source(name) for name in names}
    histories = {name: LoadHistory() for name in sources}
    reports = []
    failing_destinations = list_failing_destinations(workspace)
    with WarehouseReader(workspace).connect() as connection:
        repository = LoadRepository(connection)
        records = repository.list_source_records()
        for name in [None] if names is None else names:
            for load in repository.list_loads(name):
                histories.setdefault(load.source, LoadHistory()).put_load(load)
        for name, source in sources.items():
            report = _summarize_history(name, histories[name])
            if name in records:
                report.rows = count_rows(connection, name)
                report.quarantined_rows = _count_quarantined_rows(connection, name, histories[name])
            if isinstance(source, SettingsError):
                report.state = "broken"
                report.error = source
                report.advice = [str(source)]
            elif source.is_derived:
                _assess_sql_source(report, connection, source)
            else:
                if name in records:
                    report.advice.extend(_iter_settings_advice(connection, source, records[name]))
                report.destination_errors = [str(lag) for lag in failing_destinations if lag.affects_source(name)]
                report.advice.extend(report.destination_errors)
                _assess_source(report, workspace, source, histories[name])
            reports.append(report)
    return reports


def list_orphaned_tables(workspace: Workspace) -> list[str]:
    """Return the tables whose source file was deleted or renamed. BI tools still see them."""
    with WarehouseReader(workspace).connect() as connection:
        return sorted(LoadRepository(connection).list_source_records().keys() - workspace.list_source_files().keys())


def _summarize_history(name: str, history: LoadHistory) -> SourceHealth:
    accepted_loads = [load for load in history if load.status in _ACCEPTED_STATUSES]
    data_times = (load.own_time for load in accepted_loads if load.status is not LoadStatus.DUPLICATE)
    filled_loads = (load for load in history.list_loaded() if load.rows_loaded)
    latest_load = max(filled_loads, key=lambda load: load.sort_key, default=None)
    return SourceHealth(
        name,
        last_load=max((load.recorded_at for load in accepted_loads), default=None),
        newest_data=max(data_times, default=None),
        problems=history.list_unresolved(),
        vanished_columns=list(latest_load.absent_columns) if latest_load else [],
    )


def _count_quarantined_rows(connection: Connection, name: str, history: LoadHistory) -> int:
    loads = history.list_loaded()
    quarantining_loads = [load for load in loads if load.rows_quarantined]
    if not quarantining_loads:
        return 0
    live_ids = count_rows_by_load(connection, name, (load.load_id for load in quarantining_loads)).keys()
    newest_ids = {load.key: load.load_id for load in loads}
    return sum(
        load.rows_quarantined
        for load in quarantining_loads
        if load.load_id in live_ids or (not load.rows_loaded and newest_ids[load.key] == load.load_id)
    )


def _iter_settings_advice(connection: Connection, source: Source, record: SourceRecord) -> Iterator[str]:
    rebuild_command = f"`ingest rebuild {source.name}`"
    if retyped_names := list_retyped_columns(source, record.schema):
        yield f"The new type of {format_names(retyped_names)} takes effect with {rebuild_command}."
    elif has_changed_parse_settings(source, record.schema):
        yield f"Earlier deliveries were read with other layout or format settings. {rebuild_command} reads them again."
    try:
        record.check_settings(source)
        check_query_settings(connection, source)
    except IngestError as error:
        yield str(error)


def _assess_source(report: SourceHealth, workspace: Workspace, source: Source, history: LoadHistory) -> None:
    report.kind = source.kind
    report.missing_days = source.partitioning.list_missing_days(workspace.state, history)
    report.problems = [load for load in report.problems if not source.partitioning.is_abandoned(workspace.state, load)]
    report.advice.extend(_iter_data_advice(report))
    if report.last_load or report.problems:
        report.state = "attention" if report.advice else "ok"
    _report_skipped_deliveries(report, workspace)


def _report_skipped_deliveries(report: SourceHealth, workspace: Workspace) -> None:
    """A skipped delivery needs attention only if it is unexpected and no data has arrived since."""
    skipped_deliveries = get_skipped_entry(workspace.state, report.source).read_cached() or []
    if len(skipped_deliveries) > _MAX_REPORTED_SKIPS:
        report.advice.append(f"Skipped {format_count(len(skipped_deliveries), 'delivery')}; the newest follow.")
    report.advice.extend(f"{skipped.description}." for skipped in skipped_deliveries[-_MAX_REPORTED_SKIPS:])
    for skipped in skipped_deliveries:
        if not skipped.is_expected and (report.newest_data is None or skipped.own_time > report.newest_data):
            report.state = "attention"


def _assess_sql_source(report: SourceHealth, connection: Connection, source: Source) -> None:
    from ingest_platform.pipeline.sql_sources import is_refresh_current

    report.kind = source.kind
    refresh = read_refreshes(connection).get(source.name)
    if refresh is None:
        return
    report.last_load = refresh.refreshed_at
    report.newest_data = refresh.refreshed_at
    if not is_refresh_current(refresh, source):
        report.advice.append(f"Its settings have changed. `ingest sync {source.name}` recomputes it.")
    elif refresh.status == "failed":
        report.advice.append(refresh.describe_failure())
    else:
        try:
            check_query_settings(connection, source)
        except IngestError as error:
            report.advice.append(str(error))
    if report.advice or refresh.revision:
        report.state = "attention" if report.advice else "ok"


def _iter_data_advice(report: SourceHealth) -> Iterator[str]:
    loads_by_code: dict[str | None, list[Load]] = {}
    for load in report.problems:
        loads_by_code.setdefault(load.error_code, []).append(load)
    for code, (*other_loads, load) in loads_by_code.items():
        suffix = f" (and {len(other_loads):,} more like it)" if other_loads else ""
        yield f"Load {load.load_id} {load.status}{suffix}. {code}: {load.error} {load.remedy or ''}".strip()
    if days := report.missing_days:
        subject = f"{days[0]} is" if len(days) == 1 else f"{len(days)} days between {days[0]} and {days[-1]} are"
        yield f"{subject} missing. Run `ingest sync {report.source}`."
    if report.vanished_columns:
        names = format_names(report.vanished_columns)
        yield f"The latest delivery lacks {names}. If renamed, set `aliases` and rebuild."
    if report.quarantined_rows:
        yield f"_ingest.rejects has {format_count(report.quarantined_rows, 'bad row')}."
