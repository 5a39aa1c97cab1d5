"""A source's health as asset checks. A check covers the whole table, whichever partitions a run covers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import dagster as dg

from ingest_platform.assets.partitions import format_failures_with_actions
from ingest_platform.errors import IngestError
from ingest_platform.names import format_list
from ingest_platform.pipeline.health import SourceHealth
from ingest_platform.redaction import redact

COMMON_CHECKS = {
    "reachable": "The settings are valid and the source responds.",
    "no_refused_deliveries": "Every delivery was fetched and loaded.",
    "no_rows_set_aside": "No bad rows were quarantined.",
    "no_vanished_columns": "The latest delivery has every column that has had values.",
}
"""Descriptions by check name."""
DAILY_CHECKS = COMMON_CHECKS | {"no_missing_days": "Every day since the first is loaded."}
DESTINATION_CHECKS = {"destinations_are_current": "Every destination has received the latest changes."}

_MAX_LISTED_VALUES = 20


class CheckResult(NamedTuple):
    check_name: str
    violation_count: int
    failure_message: str
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.WARN

    def to_run_result(self) -> dg.AssetCheckResult:
        """Return the form that a run yields."""
        return dg.AssetCheckResult(
            check_name=self.check_name,
            passed=not self.violation_count,
            severity=self.severity,
            description=self._description,
            metadata={"found": self.violation_count},
        )

    def to_evaluation(self, asset_key: dg.AssetKey) -> dg.AssetCheckEvaluation:
        """Return the form that a sensor reports."""
        return dg.AssetCheckEvaluation(
            asset_key=asset_key,
            check_name=self.check_name,
            passed=not self.violation_count,
            severity=self.severity,
            description=self._description,
            metadata={"found": self.violation_count},
        )

    @property
    def _description(self) -> str | None:
        return redact(self.failure_message) if self.violation_count else None


def evaluate_reachability(error: IngestError | None) -> CheckResult:
    violation_count = 0 if error is None else 1
    return CheckResult("reachable", violation_count, str(error), dg.AssetCheckSeverity.ERROR)


def evaluate_destinations(errors: Sequence[str]) -> CheckResult:
    return CheckResult("destinations_are_current", len(errors), " ".join(errors), dg.AssetCheckSeverity.ERROR)


def evaluate_table_checks(health: SourceHealth, check_names: Collection[str]) -> list[CheckResult]:
    """Return the results of the checks in `check_names`, except `reachable`."""
    failed_loads = health.problems
    vanished_columns = format_list(health.vanished_columns, _MAX_LISTED_VALUES)
    missing_days = format_list(health.missing_days, _MAX_LISTED_VALUES)
    results = [
        CheckResult(
            "no_refused_deliveries",
            len(failed_loads),
            format_failures_with_actions(failed_loads),
            dg.AssetCheckSeverity.ERROR,
        ),
        CheckResult("no_rows_set_aside", health.quarantined_rows, "The rows and their reasons are in _ingest.rejects."),
        CheckResult(
            "no_vanished_columns",
            len(health.vanished_columns),
            f"Absent: {vanished_columns}. If renamed, set `aliases` and rebuild.",
        ),
        CheckResult(
            "no_missing_days",
            len(health.missing_days),
            f"Missing: {missing_days}. Materialize these partitions to fetch them now.",
        ),
        evaluate_destinations(health.destination_errors),
    ]
    return [result for result in results if result.check_name in check_names]
