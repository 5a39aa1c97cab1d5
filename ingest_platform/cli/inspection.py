"""The `check` and `preview` commands, which change no data."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ingest_platform.cli.common import JsonOption, create_pipeline, open_published_workspace, print_no_sources_hint
from ingest_platform.cli.output import print_error, print_json, print_message, print_table
from ingest_platform.errors import Code, IngestError, SettingsError
from ingest_platform.fixes import format_fixes
from ingest_platform.names import format_count

if TYPE_CHECKING:
    from ingest_platform.pipeline.pipeline import Pipeline
    from ingest_platform.pipeline.preview import Preview

_MAX_LISTED_LAYOUTS = 10


def check_sources(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="SOURCE", help="Default: all sources, blends and destinations.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Validate the settings and test each connection.

    Sends real requests, but loads nothing.
    """
    pipeline = create_pipeline()
    workspace = open_published_workspace()
    blends = workspace.settings.blends
    exit_code = 0
    results = []
    destinations = {f"destinations.{name}": name for name in workspace.settings.destinations}
    names = sources or [*workspace.list_source_names(), *blends, *destinations]
    if not names and not as_json:
        print_no_sources_hint()
    for name in names:
        findings: list[str] = []
        error = None
        try:
            if name in blends:
                _check_blend(pipeline, name)
            elif name in destinations:
                from ingest_platform.destinations.replication import create_destination

                findings = [create_destination(workspace, destinations[name]).check_connection()]
            else:
                findings = pipeline.check_source(name)
        except IngestError as check_error:
            error = check_error
            exit_code = max(exit_code, error.exit_code)
        if as_json:
            results.append({"source": name, "ok": error is None, "found": findings, **_serialize_error(error)})
        elif error:
            print_error(f"{name}: {error}")
        else:
            print_message("\n  ".join([f"{name}: ok", *findings]))
    if as_json:
        print_json(results)
    if not sources:
        workspace.check_connection_kinds()
    raise typer.Exit(exit_code)


def _check_blend(pipeline: Pipeline, name: str) -> None:
    from ingest_platform.query.views import check_blend
    from ingest_platform.warehouse.reader import WarehouseReader

    with WarehouseReader(pipeline.workspace).connect() as connection:
        check_blend(connection, pipeline.workspace, name)


def preview_delivery(
    source: Annotated[str, typer.Argument(metavar="SOURCE|FILE", help="A source, or a file to read without settings.")],
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="A file to read with the source's settings. Default: its newest day, email, or folder or inbox file.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show how a file or a source would load, without loading it.

    Prints the detected layout, each column's type with its reason, the first rows and any schema change.

    Example: ingest preview sales march.xlsx
    """
    pipeline = create_pipeline()
    workspace = open_published_workspace()
    if source in workspace.list_source_files():
        preview = pipeline.preview_source(workspace.read_source(source), file)
    elif file or Path(source).exists():
        preview = pipeline.preview_file(file or Path(source))
    else:
        raise SettingsError(Code.UNKNOWN_SOURCE, f"{source!r} is neither a source nor a file.")
    if as_json:
        rejected_rows = [{"file": file_name, **asdict(row)} for file_name, row in preview.set_aside]
        print_json([{**asdict(preview), "set_aside": rejected_rows, **_serialize_error(preview.error)}])
    else:
        _print_preview(preview)
    raise typer.Exit(1 if preview.error else 0)


def _print_preview(preview: Preview) -> None:
    for table_name, layout in list(preview.layouts.items())[:_MAX_LISTED_LAYOUTS]:
        properties = [
            f"{key.replace('_', ' ')} {value!r}"
            for key, value in asdict(layout).items()
            if value and key not in ("notes", "sheet_names")
        ]
        print_message(f"{table_name}: {', '.join(properties)}")
    if preview.columns:
        print_table([asdict(column) for column in preview.columns], title="Columns")
        title = format_count(preview.row_count, "row")
        if len(preview.rows) < preview.row_count:
            title = f"First {len(preview.rows)} of {title}"
        print_table(preview.rows, title=title)
    if preview.set_aside:
        rejected_rows = [
            {"line": row.line, "kind": row.kind, "reason": row.reason, "row": row.text} for _, row in preview.set_aside
        ]
        print_table(rejected_rows, title=f"Set aside: {preview.set_aside_count:,}")
    if preview.table and not preview.error:
        totals = [{"name": "(rows)", "before": preview.table.rows_before, "after": preview.table.rows_after}]
        print_table([*totals, *map(asdict, preview.table.totals)], title="Totals")
    for line in (*preview.changes, *preview.notes, *format_fixes(preview.suggestions)):
        print_message(line)
    if preview.error:
        print_error(f"It would not load. {preview.error}")


def _serialize_error(error: IngestError | None) -> dict[str, Any]:
    if error is None:
        return {"error_code": None, "error": None, "remedy": None, "fixes": []}
    return {"error_code": error.code, "error": error.message, "remedy": error.remedy, "fixes": error.fixes}
