"""The sensor that reconciles Dagster with the published ledger for all changes that no run has reported."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, partial

import dagster as dg
import msgspec

from ingest_platform.alerts import AlertQueue
from ingest_platform.assets.checks import evaluate_table_checks
from ingest_platform.assets.derived import DerivedTable
from ingest_platform.assets.event_log import AssetEventLog, build_version_tags, read_provenance_tags
from ingest_platform.assets.failures import capture_error, redact_errors
from ingest_platform.assets.reconciliation import SourceReconciler, open_reconciler
from ingest_platform.assets.runs import format_blocking_run, read_active_runs, targets_asset
from ingest_platform.assets.translator import SourceTranslator
from ingest_platform.errors import IngestError
from ingest_platform.models.load import Load, LoadStatus
from ingest_platform.names import format_count
from ingest_platform.pipeline.health import get_source_health
from ingest_platform.redaction import redact
from ingest_platform.resources import IngestResource
from ingest_platform.resources.ingest import RUN_ACTOR_PREFIX
from ingest_platform.sensors.freshness import report_overdue_sources
from ingest_platform.warehouse.inspector import WarehouseInspector
from ingest_platform.warehouse.reader import WarehouseReader
from ingest_platform.warehouse.sql import Connection

# Dagster's tick timeout is 60 s. The remaining work continues in the next tick.
TICK_TIMEOUT_SECONDS = 30.0
_MAX_CLOCK_SKEW_SECONDS = 5
_FINISHED_STATUSES = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


class _LedgerCursor(msgspec.Struct):
    """It only selects the assets to reconcile, so losing it reports no partition twice."""

    positions: dict[str, tuple[int, int]] = msgspec.field(default_factory=dict)
    """The `(revision, load_id)` last reported, by source: a source can have loads before its asset is defined."""
    derived_versions: dict[str, str] = msgspec.field(default_factory=dict, name="blends")
    pending_names: set[str] = msgspec.field(default_factory=set, name="pending")
    """The sources that await reconciliation."""
    last_tick_time: float | None = None
    audit_index: int = 0


def build_ledger_sensor(
    translators: Mapping[str, SourceTranslator], derived_tables: Mapping[str, DerivedTable]
) -> dg.SensorDefinition:
    @dg.sensor(
        name="ledger",
        description="Makes partitions, row counts, checks and blends match the ledger after any change outside a run.",
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    @redact_errors
    def reconcile_assets(context: dg.SensorEvaluationContext, ingest: IngestResource) -> dg.SensorResult:
        cursor = msgspec.json.decode(context.cursor or "{}", type=_LedgerCursor)
        tick = _LedgerTick(context.instance, ingest, cursor)
        with ingest.warehouse.get_connection() as connection:
            inspector = WarehouseInspector(connection)
            tick.select_sources(translators, inspector)
            report_overdue_sources(tick.workspace, [item.source for item in translators.values()], inspector)
        tick.reconcile_sources(translators)
        if derived_tables:
            tick.reconcile_derived_tables(derived_tables)
        return dg.SensorResult(
            asset_events=list(tick.check_evaluations),
            skip_reason="\n".join([f"Reported {format_count(tick.event_count, 'event')}.", *tick.messages]),
            cursor=msgspec.json.encode(cursor).decode(),
        )

    return reconcile_assets


def _get_position(load: Load) -> tuple[int, int]:
    return load.revision, load.load_id


class _LedgerTick:
    """One evaluation of the sensor. It advances `cursor` in place."""

    def __init__(self, instance: dg.DagsterInstance, ingest: IngestResource, cursor: _LedgerCursor) -> None:
        self.workspace = ingest.open_workspace()
        self._instance = instance
        self._ingest = ingest
        self._cursor = cursor
        self._deadline = time.monotonic() + TICK_TIMEOUT_SECONDS
        self._active_runs = read_active_runs(instance, self.workspace.state)
        self._has_run = cache(instance.has_run)
        self.check_evaluations: list[dg.AssetCheckEvaluation] = []
        self.messages: list[str] = []
        self.event_count = 0

    def select_sources(self, translators: Mapping[str, SourceTranslator], inspector: WarehouseInspector) -> None:
        """Queue the sources with a new load or a finished run."""
        cursor = self._cursor
        is_first_tick = cursor.last_tick_time is None
        finished_runs = self._list_finished_runs()
        positions = inspector.get_latest_positions()
        cursor.pending_names &= translators.keys()
        for name, translator in translators.items():
            has_finished_run = any(targets_asset(run, translator.asset_key) for run in finished_runs)
            if is_first_tick or has_finished_run or positions.get(name) != cursor.positions.get(name):
                cursor.pending_names.add(name)
        if translators:
            # One source for each tick, in rotation, detects changes without a run, such as a wiped asset.
            cursor.audit_index = (cursor.audit_index + 1) % len(translators)
            cursor.pending_names.add(list(translators)[cursor.audit_index])

    def reconcile_sources(self, translators: Mapping[str, SourceTranslator]) -> None:
        """An error affects only its own source, which stays queued."""
        for name in sorted(self._cursor.pending_names, key=lambda name: self._cursor.positions.get(name, (0, 0))):
            if time.monotonic() >= self._deadline and self.event_count:
                return
            if run := self._active_runs.find_by_asset(translators[name].asset_key):
                self.messages.append(f"{name}: {format_blocking_run(run)}")
                continue
            result = capture_error(partial(self._reconcile_source, translators[name]))
            if isinstance(result, IngestError):
                self.messages.append(redact(f"{name}: {result}"))

    def reconcile_derived_tables(self, tables: Mapping[str, DerivedTable]) -> None:
        """`tables` is in dependency order. A table waits until its upstream assets have been reported."""
        if capture_error(WarehouseReader(self.workspace).has_unpublished_changes) is not False:
            return
        with self._ingest.warehouse.get_connection() as connection:
            for table in tables.values():
                is_running = any(map(self._active_runs.find_by_asset, [table.asset_key, *table.upstream_keys]))
                is_waiting = is_running or not self._cursor.pending_names.isdisjoint(table.upstream_names)
                if not is_waiting and time.monotonic() < self._deadline:
                    data_version = table.compute_data_version(WarehouseInspector(connection), tables)
                    self._reconcile_derived_table(table, connection, data_version)

    def _list_finished_runs(self) -> list[dg.DagsterRun]:
        previous_time = self._cursor.last_tick_time
        self._cursor.last_tick_time = time.time()
        if previous_time is None:
            return []
        since = datetime.fromtimestamp(previous_time - _MAX_CLOCK_SKEW_SECONDS, UTC)
        return list(self._instance.get_runs(dg.RunsFilter(statuses=_FINISHED_STATUSES, updated_after=since)))

    def _reconcile_source(self, translator: SourceTranslator) -> None:
        name = translator.source.name
        reported_position = self._cursor.positions.get(name, (0, 0))
        with open_reconciler(
            self._ingest, translator, AssetEventLog(self._instance, translator.asset_key)
        ) as reconciler:
            new_loads = [load for load in reconciler.history if _get_position(load) > reported_position]
            external_loads = [
                load for load in new_loads if not self._has_run(load.actor.removeprefix(RUN_ACTOR_PREFIX))
            ]
            # A command's unchanged refetch has no new data version, but one materialization keeps the asset fresh.
            refetched_keys = [load.partition for load in external_loads if load.status is LoadStatus.UNCHANGED]
            is_finished = reconciler.reconcile_partitions(
                refreshed_keys=refetched_keys[-1:] if name in self._cursor.positions else (),
                changed_keys={load.partition for load in external_loads},
                deadline=self._deadline,
            )
        self.event_count += reconciler.event_count
        if not is_finished:
            return
        if new_loads:
            self._enqueue_alerts(name, reconciler, new_loads, external_loads)
            self._evaluate_checks(translator)
        self._cursor.pending_names.remove(name)
        self._cursor.positions.pop(name, None)
        if latest_position := max(map(_get_position, reconciler.history), default=None):
            self._cursor.positions[name] = latest_position

    def _enqueue_alerts(
        self, name: str, reconciler: SourceReconciler, new_loads: list[Load], external_loads: list[Load]
    ) -> None:
        """Include refusals by runs, which may have crashed before their alert. The queue drops repeated alerts."""
        load_ids = {load.load_id for load in external_loads}
        load_ids.update(load.load_id for load in new_loads if load.status is LoadStatus.REFUSED)
        unresolved_loads = reconciler.history.list_unresolved()
        failed_loads = [load for load in unresolved_loads if load.load_id in load_ids]
        AlertQueue(self.workspace).report_failed_loads(name, failed_loads, unresolved_loads)

    def _evaluate_checks(self, translator: SourceTranslator) -> None:
        reports = capture_error(partial(get_source_health, self.workspace, [translator.source.name]))
        if not isinstance(reports, IngestError):
            for result in evaluate_table_checks(reports[0], translator.checks):
                self.check_evaluations.append(result.to_evaluation(translator.asset_key))

    def _reconcile_derived_table(self, table: DerivedTable, connection: Connection, data_version: str) -> None:
        event_log = AssetEventLog(self._instance, table.asset_key)
        reported_version = event_log.read_data_version()
        is_known_version = self._cursor.derived_versions.get(table.name) == data_version
        self._cursor.derived_versions[table.name] = data_version
        if reported_version == data_version and not event_log.has_failed_last_run():
            return
        tags = build_version_tags(data_version) | read_provenance_tags(self._instance, table.upstream_keys)
        result = capture_error(partial(table.build_materialization, connection, self.workspace, tags))
        if not isinstance(result, IngestError):
            event_log.report_event(result)
            self.event_count += 1
        elif not is_known_version:
            cause = redact(str(result))
            event_log.report_cause(None, cause)
            if reported_version is not None:
                event_log.mark_failed([None], cause)
            self.event_count += 1
