"""One run of a source's asset: it syncs through the pipeline, publishes, and reconciles the partitions it covers."""

import gc
import time
from collections.abc import Iterator
from functools import partial

import dagster as dg
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from ingest_platform.alerts import AlertQueue
from ingest_platform.assets.checks import CheckResult, evaluate_reachability, evaluate_table_checks
from ingest_platform.assets.event_log import AssetEventLog
from ingest_platform.assets.failures import capture_error, make_failure, redact_errors
from ingest_platform.assets.partitions import format_failures_with_actions
from ingest_platform.assets.reconciliation import open_reconciler
from ingest_platform.assets.runs import hold_step_lock
from ingest_platform.assets.translator import OUTPUT_NAME, SourceTranslator
from ingest_platform.errors import FetchError, IngestError
from ingest_platform.models.delivery import Delivery
from ingest_platform.models.load import Load, LoadHistory, LoadStatus
from ingest_platform.names import format_count
from ingest_platform.pipeline.health import get_source_health
from ingest_platform.pipeline.pipeline import Pipeline
from ingest_platform.redaction import redact
from ingest_platform.resources import IngestResource
from ingest_platform.resources.ingest import RUN_ACTOR_PREFIX

DUE_TAG = "ingest/due"
"""Marks a run that fetches everything due. A run without it fetches its selected partitions, even loaded ones."""
PROGRESS_INTERVAL_SECONDS = 5.0

type RunEvent = dg.Output[None] | dg.AssetCheckResult


class SyncRun:
    def __init__(self, context: dg.AssetExecutionContext, ingest: IngestResource, translator: SourceTranslator) -> None:
        self._context = context
        self._ingest = ingest
        self._translator = translator
        self._source_name = translator.source.name
        self._event_log = AssetEventLog(context.instance, translator.asset_key, context)
        has_partitions = context.has_partition_key or context.has_partition_key_range
        is_manual = has_partitions and DUE_TAG not in context.run.tags
        self._selected_keys = set(context.partition_keys) if is_manual else set()
        self._reported_keys: set[str] = set()
        self._fetched_count = 0
        self._last_progress_time = time.monotonic()

    def execute(self) -> Iterator[RunEvent]:
        """Yield the run's events, or raise `dagster.Failure` if the sync or any of its deliveries failed."""
        if not self._context.selected_asset_keys:
            # Only asset checks are selected.
            yield from self._evaluate_checks(self._check_connection())
            return
        with hold_step_lock(self._ingest.open_workspace().state, self._context.run.run_id, self._source_name):
            sync_error = capture_error(self._sync_source)
            history, failed_loads = self._reconcile_partitions(includes_selection=sync_error is None)
            self._enqueue_alerts(sync_error, failed_loads, history)
            yield from self._evaluate_checks(sync_error)
        if sync_error or failed_loads:
            raise make_failure(f"{sync_error or ''}\n{format_failures_with_actions(failed_loads)}".strip())
        # Downstream steps need an output. Without this marker, Dagster would also record a materialization for every
        # selected partition, with one data version for all, whether or not the partition has been loaded.
        yield dg.Output(None, OUTPUT_NAME, metadata={SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True})

    def _sync_source(self) -> None:
        keys = self._translator.select_keys_to_fetch(sorted(self._selected_keys)) if self._selected_keys else None
        with self._ingest.open_pipeline(self._context.run.run_id) as pipeline:
            # Garbage collection then skips the objects that importing Dagster allocated.
            gc.freeze()
            try:
                pipeline.sync_source(
                    self._source_name, keys, self._count_delivery, partial(self._report_progress, pipeline)
                )
                if self._selected_keys and self._has_earlier_refusals(pipeline):
                    self._context.log.info("Rebuilding to retry the refused deliveries with the current settings.")
                    pipeline.rebuild_source(self._source_name)
            except FetchError as error:
                self._record_skipped_deliveries(pipeline, keys or [], error)
                raise
            finally:
                gc.unfreeze()
                pipeline.publish_changes()

    def _count_delivery(self, delivery: Delivery) -> None:
        self._fetched_count += 1

    def _report_progress(self, pipeline: Pipeline) -> None:
        if time.monotonic() - self._last_progress_time < PROGRESS_INTERVAL_SECONDS:
            return
        result = capture_error(partial(self._publish_progress, pipeline))
        if isinstance(result, IngestError):
            self._context.log.warning(redact(f"Loading continues, but its progress was not published. {result}"))
        self._context.log.info(
            f"Fetched {format_count(self._fetched_count, 'delivery')}; "
            f"published {format_count(len(self._reported_keys), 'partition')}."
        )
        self._last_progress_time = time.monotonic()

    def _publish_progress(self, pipeline: Pipeline) -> None:
        pipeline.publish_changes(throttle=True)
        self._reconcile_partitions(includes_selection=False)

    def _record_skipped_deliveries(self, pipeline: Pipeline, keys: list[str], error: FetchError) -> None:
        """Record the deliveries of `keys` that `error` prevented as failed, so that they remain due."""
        attempted_keys = {load.key for load in error.committed}
        deliveries = self._translator.build_failed_deliveries(keys, error)
        if skipped_deliveries := [delivery for delivery in deliveries if delivery.key not in attempted_keys]:
            pipeline.load_deliveries(self._translator.source, lambda _: iter(skipped_deliveries))

    def _has_earlier_refusals(self, pipeline: Pipeline) -> bool:
        """Return True if a selected partition was refused before this run. A sync does not fetch it again."""
        for load in pipeline.read_history(self._source_name).list_unresolved():
            is_selected = load.partition in self._selected_keys
            if is_selected and load.status is LoadStatus.REFUSED and not self._is_from_this_run(load):
                return True
        return False

    def _is_from_this_run(self, load: Load) -> bool:
        return load.actor == RUN_ACTOR_PREFIX + self._context.run.run_id

    @redact_errors
    def _reconcile_partitions(self, includes_selection: bool) -> tuple[LoadHistory, list[Load]]:
        """Report each partition that this run has changed or confirmed. Return the history and the run's failures."""
        with open_reconciler(self._ingest, self._translator, self._event_log) as reconciler:
            scope = {load.partition for load in reconciler.history if self._is_from_this_run(load)}
            if includes_selection:
                scope |= self._selected_keys
            reconciler.reconcile_partitions(scope, refreshed_keys=scope - self._reported_keys)
        failed_loads = []
        for key, state in reconciler.states.items():
            if key in scope and state.is_complete:
                self._reported_keys.add(key)
            failed_loads += [
                load for load in state.failed_loads if key in self._selected_keys or self._is_from_this_run(load)
            ]
        return reconciler.history, failed_loads

    def _enqueue_alerts(self, sync_error: IngestError | None, failed_loads: list[Load], history: LoadHistory) -> None:
        alerts = AlertQueue(self._ingest.open_workspace())
        if sync_error:
            alerts.report_source_error(self._source_name, sync_error)
            # The fetches that failed before `sync_error` have the same cause, so only refusals need another alert.
            failed_loads = [load for load in failed_loads if load.status is LoadStatus.REFUSED]
        else:
            alerts.clear_source_error(self._source_name)
        alerts.report_failed_loads(self._source_name, failed_loads, history.list_unresolved())

    def _check_connection(self) -> IngestError | None:
        with self._ingest.open_pipeline(self._context.run.run_id) as pipeline:
            result = capture_error(lambda: pipeline.check_source(self._source_name))
        return result if isinstance(result, IngestError) else None

    def _evaluate_checks(self, source_error: IngestError | None) -> Iterator[dg.AssetCheckResult]:
        results = [evaluate_reachability(source_error)]
        table_results = capture_error(self._evaluate_table_checks)
        if not isinstance(table_results, IngestError):
            results += table_results
        selected_names = {key.name for key in self._context.selected_asset_check_keys}
        for result in results:
            if result.check_name in selected_names:
                yield result.to_run_result()

    def _evaluate_table_checks(self) -> list[CheckResult]:
        (health,) = get_source_health(self._ingest.open_workspace(), [self._source_name])
        return evaluate_table_checks(health, self._translator.checks)
