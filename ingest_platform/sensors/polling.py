"""Sensors that list pending partitions, and request one run for each source that has any."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

import dagster as dg
import msgspec

from ingest_platform.alerts import AlertQueue
from ingest_platform.assets.checks import evaluate_reachability
from ingest_platform.assets.failures import capture_error, redact_errors
from ingest_platform.assets.runs import format_blocking_run, read_active_runs
from ingest_platform.assets.sources import SourceDefinitions
from ingest_platform.assets.translator import SourceTranslator
from ingest_platform.errors import IngestError, SettingsError
from ingest_platform.models.load import LoadHistory
from ingest_platform.models.orchestration import SensorSpec
from ingest_platform.names import format_count
from ingest_platform.pipeline.pipeline import Pipeline
from ingest_platform.resources import IngestResource
from ingest_platform.sensors.backoff import Backoff
from ingest_platform.warehouse.repository import LoadRepository

# Dagster's tick timeout is 60 s. Sources that are not polled within this limit are polled first in the next tick.
_POLLING_TIMEOUT_SECONDS = 30
_MIN_FAILED_POLLS_FOR_ALERT = 3


class _PollState(msgspec.Struct, omit_defaults=True):
    """One source's entry in the sensor's cursor."""

    last_poll_time: float = msgspec.field(default=0, name="polled")
    failed_poll_count: int = msgspec.field(default=0, name="failed_polls")
    backoff: Backoff = msgspec.field(default_factory=Backoff)


def build_polling_sensors(sources: Sequence[SourceDefinitions]) -> list[dg.SensorDefinition]:
    """Return one sensor for each distinct `SensorSpec` of `sources`."""
    sources_by_spec: dict[SensorSpec, list[SourceDefinitions]] = {}
    for source in sources:
        if spec := source.translator.get_sensor_spec():
            sources_by_spec.setdefault(spec, []).append(source)
    return [_build_sensor(spec, members) for spec, members in sources_by_spec.items()]


def _build_sensor(spec: SensorSpec, sources: Sequence[SourceDefinitions]) -> dg.SensorDefinition:
    @dg.sensor(
        name=spec.name,
        description=spec.description,
        jobs=[source.job for source in sources],
        minimum_interval_seconds=spec.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    @redact_errors
    def poll_sources(context: dg.SensorEvaluationContext, ingest: IngestResource) -> dg.SensorResult:
        saved_states = msgspec.json.decode(context.cursor or "{}", type=dict[str, _PollState])
        states = {source.name: saved_states.get(source.name, _PollState()) for source in sources}
        # Read before the ledger, so that a run that ends between the two reads appears in at least one.
        active_runs = read_active_runs(context.instance, ingest.open_workspace().state)
        deadline = time.monotonic() + _POLLING_TIMEOUT_SECONDS
        with ingest.warehouse.get_connection() as connection:
            histories = LoadRepository(connection).read_histories(states)
        with ingest.open_pipeline() as pipeline:
            poller = _Poller(pipeline, histories)
            for source in sorted(sources, key=lambda source: states[source.name].last_poll_time):
                if run := active_runs.find_by_asset(source.translator.asset_key):
                    poller.skip_messages.append(f"{source.name}: {format_blocking_run(run)}")
                elif time.monotonic() < deadline:
                    poller.poll_source(source, states[source.name])
        skip_reason = None
        if not poller.run_requests:
            skip_reason = "\n".join(poller.skip_messages) or "No pending deliveries."
        return dg.SensorResult(
            run_requests=poller.run_requests,
            skip_reason=skip_reason,
            asset_events=list(poller.check_evaluations),
            cursor=msgspec.json.encode(states).decode(),
        )

    return poll_sources


class _Poller:
    """Accumulates the results of one tick."""

    def __init__(self, pipeline: Pipeline, histories: Mapping[str, LoadHistory]) -> None:
        self._pipeline = pipeline
        self._histories = histories
        self._alerts = AlertQueue(pipeline.workspace)
        self.run_requests: list[dg.RunRequest] = []
        self.check_evaluations: list[dg.AssetCheckEvaluation] = []
        self.skip_messages: list[str] = []

    def poll_source(self, source: SourceDefinitions, state: _PollState) -> None:
        """Update `state` in place. An error fails the source's `reachable` check, so other sources are still polled."""
        # If the poll does not contact the source, only a run can show that it is reachable.
        is_first_contact = not state.last_poll_time and source.translator.discovers_partitions
        state.last_poll_time = time.time()
        pending_keys = capture_error(partial(self._list_pending, source.translator))
        if isinstance(pending_keys, IngestError):
            self._record_failure(source, state, pending_keys)
            return
        if state.failed_poll_count or is_first_contact:
            self.check_evaluations.append(evaluate_reachability(None).to_evaluation(source.translator.asset_key))
        if state.failed_poll_count:
            state.failed_poll_count = 0
            self._alerts.clear_source_error(source.name)
        if not pending_keys:
            state.backoff = Backoff()
        elif state.backoff.try_acquire(self._build_request_key(source, pending_keys)):
            self.run_requests.append(source.build_run_request())
        else:
            delay_minutes = (state.backoff.next_attempt_time - time.time()) / 60
            self.skip_messages.append(
                f"{source.name}: {format_count(len(pending_keys), 'partition')} pending; "
                f"next attempt in {delay_minutes:.0f} min."
            )

    def _list_pending(self, translator: SourceTranslator) -> list[str]:
        history = self._histories[translator.source.name]
        pending_keys = self._pipeline.create_connector(translator.source).list_pending(history)
        return pending_keys if translator.needs_sensor_run(history, pending_keys) else []

    def _record_failure(self, source: SourceDefinitions, state: _PollState, error: IngestError) -> None:
        state.failed_poll_count += 1
        self.skip_messages.append(f"{source.name}: {error}")
        if state.failed_poll_count == 1:
            self.check_evaluations.append(evaluate_reachability(error).to_evaluation(source.translator.asset_key))
        if isinstance(error, SettingsError) or state.failed_poll_count >= _MIN_FAILED_POLLS_FOR_ALERT:
            self._alerts.report_source_error(source.name, error)

    def _build_request_key(self, source: SourceDefinitions, pending_keys: Sequence[str]) -> object:
        """Return a value that changes, and so resets the backoff, when settings are edited or a delivery arrives."""
        workspace = self._pipeline.workspace
        paths = [workspace.root / "ingest.yaml", workspace.root / ".env"]
        paths += workspace.root.glob(f"sources/{source.name}.y*ml", case_sensitive=False)
        modification_times = [path.stat().st_mtime_ns for path in paths if path.exists()]
        if source.translator.discovers_partitions:
            return modification_times, pending_keys
        return modification_times
