"""The `status` and `loads` commands, which report on the ledger."""

from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ingest_platform.cli.common import (
    JsonOption,
    SourceArgument,
    open_workspace,
    print_no_sources_hint,
    publish_workspace,
)
from ingest_platform.cli.output import print_error, print_json, print_message, print_table
from ingest_platform.cli.usage import parse_limit
from ingest_platform.errors import SettingsError

if TYPE_CHECKING:
    from ingest_platform.models.load import Load
    from ingest_platform.pipeline.health import SourceHealth

_DEFAULT_LOAD_LIMIT = 50


def show_status(
    check: Annotated[
        bool, typer.Option("--check", help="Exit with code 1 if a source needs attention or a stored file is missing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the health of every source.

    Lists each unresolved problem with its remedy.
    """
    workspace = open_workspace(connection_count=1 if as_json else 2)
    from ingest_platform.pipeline.health import get_source_health, list_orphaned_tables

    # Raises if the directory is not a workspace.
    workspace.list_source_names()
    if check:
        from ingest_platform.destinations.replication import audit_destinations

        # Invalid settings are reported with the health of each source.
        with suppress(SettingsError):
            audit_destinations(workspace)
    publish_workspace(workspace)
    reports = get_source_health(workspace)
    if as_json:
        print_json([_summarize_health(report) | {"advice": report.advice} for report in reports])
    else:
        _print_reports(reports, list_orphaned_tables(workspace))
    if check:
        from ingest_platform.pipeline.integrity import list_storage_problems

        storage_problems = list_storage_problems(workspace)
        for problem in storage_problems:
            print_error(problem)
        raise typer.Exit(1 if storage_problems or any(report.needs_attention for report in reports) else 0)


def _print_reports(reports: list[SourceHealth], orphaned_tables: list[str]) -> None:
    if reports:
        print_table([_summarize_health(report) for report in reports])
    else:
        print_no_sources_hint()
    for report in reports:
        for advice in report.advice:
            print_message(f"{report.source}: {advice}")
    for name in orphaned_tables:
        print_message(f"{name}: the table has no sources/{name}.yaml. Restore that file, or run `ingest drop {name}`.")


def show_loads(
    source: SourceArgument,
    limit: Annotated[
        int | None,
        typer.Option(parser=parse_limit, metavar="N", help="The number of loads. Default: 50, or all with --json."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List a source's loads, newest first."""
    workspace = open_workspace(connection_count=1)
    from ingest_platform.warehouse.reader import WarehouseReader

    publish_workspace(workspace)
    loads = list(WarehouseReader(workspace).read_history(source))
    loads.reverse()
    if not loads:
        # Raises if the source does not exist.
        workspace.read_source(source)
    if as_json:
        print_json([asdict(load) | {"files": [file.to_json() for file in load.files]} for load in loads[:limit]])
        return
    listed_loads = loads[: limit or _DEFAULT_LOAD_LIMIT]
    title = f"The newest {len(listed_loads)} of {len(loads):,} loads" if len(listed_loads) < len(loads) else None
    print_table([_summarize_load(load) for load in listed_loads], title=title)
    for load in listed_loads:
        if load.is_unsuccessful:
            print_message(f"Load {load.load_id}: {load.error_code}: {load.error} {load.remedy or ''}")


def _summarize_health(report: SourceHealth) -> dict[str, Any]:
    return {
        "source": report.source,
        "kind": report.kind,
        "state": report.state,
        "rows": report.rows,
        "last_load": _truncate_to_seconds(report.last_load),
        "newest_data": _truncate_to_seconds(report.newest_data),
        "problems": len(report.problems),
        "missing_days": len(report.missing_days),
    }


def _summarize_load(load: Load) -> dict[str, Any]:
    return {
        "load_id": load.load_id,
        "status": load.status.value,
        "recorded": _truncate_to_seconds(load.recorded_at),
        "origin": load.origin,
        "rows": load.rows_loaded,
        "replaced": load.rows_replaced,
        "set_aside": load.rows_set_aside,
        "error": load.error_code,
    }


def _truncate_to_seconds(timestamp: datetime | None) -> datetime | None:
    return timestamp.replace(microsecond=0) if timestamp else None
