"""The `load` and `sync` commands."""

from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from ingest_platform.cli.common import SourceArgument, open_pipeline, print_no_sources_hint
from ingest_platform.cli.output import print_error, print_message
from ingest_platform.cli.reporting import report_loads, show_progress
from ingest_platform.cli.usage import parse_day
from ingest_platform.errors import Code, FetchError, IngestError, SettingsError


def load_files(
    source: SourceArgument,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="One or more files. The format is detected from the content.")
    ],
    again: Annotated[bool, typer.Option("--again", help="Load a file even if its content was loaded before.")] = False,
    together: Annotated[
        bool, typer.Option("--together", help="Load the files as one delivery, such as the parts of one export.")
    ] = False,
) -> None:
    """Load files into a source's table.

    Creates an upload source if SOURCE does not exist. Each file loads completely or not at all.

    Example: ingest load sales january.xlsx february.csv
    """
    with open_pipeline() as pipeline, show_progress(source) as record_delivery:
        is_new_workspace = not (pipeline.workspace.root / "sources").exists()
        existing_names = list(pipeline.workspace.list_source_files())
        loads = pipeline.load_files(source, files, again, record_delivery, together)
    if is_new_workspace:
        print_message(f"Created a workspace in {pipeline.workspace.root}.")
    if source not in existing_names:
        print_message(f"Created the upload source sources/{source}.yaml.")
        if similar_names := get_close_matches(source, existing_names, n=1):
            print_message(f"  If you meant {similar_names[0]}, delete that file and run `ingest drop {source}`.")
    raise typer.Exit(report_loads(source, loads))


def sync_sources(
    sources: Annotated[list[str] | None, typer.Argument(metavar="SOURCE", help="Default: all sources.")] = None,
    first: Annotated[
        date | None,
        typer.Option("--from", parser=parse_day, metavar="DAY", help="The first day, as YYYY-MM-DD. Requires --to."),
    ] = None,
    last: Annotated[
        date | None,
        typer.Option("--to", parser=parse_day, metavar="DAY", help="The last day to fetch, inclusive."),
    ] = None,
    account_ids: Annotated[
        list[str] | None, typer.Option("--account", metavar="ID", help="Fetch only this account. Can be repeated.")
    ] = None,
) -> None:
    """Fetch new data from APIs, mailboxes and folders.

    The first sync of a URL source is its backfill. With --from and --to, fetches exactly those days of URL sources.

    Example: ingest sync ads --from 2026-01-01 --to 2026-01-31
    """
    from ingest_platform.connectors.base import UnknownAccountError
    from ingest_platform.pipeline.ordering import sort_upstream_first
    from ingest_platform.pipeline.pipeline import list_days_between

    days = list_days_between(first, last)
    exit_code = 0
    has_synced = False
    with open_pipeline() as pipeline:
        names = sources or pipeline.workspace.list_source_names()
        if not names:
            print_no_sources_hint()
        for name in sort_upstream_first(pipeline.workspace, names):
            try:
                if days and not pipeline.workspace.read_source(name).partitioning.is_refetchable:
                    if sources:
                        raise SettingsError(Code.INVALID_USAGE, "--from and --to apply to URL sources only.", name)
                    continue
                with show_progress(name) as record_delivery:
                    loads = pipeline.sync_source(name, days, record_delivery, account_ids=account_ids or ())
                has_synced = True
                exit_code = max(exit_code, report_loads(name, loads))
            except IngestError as error:
                if isinstance(error, UnknownAccountError) and not sources:
                    continue
                if isinstance(error, FetchError) and error.committed:
                    report_loads(name, error.committed)
                print_error(f"{name}: {error}")
                exit_code = max(exit_code, error.exit_code)
    if account_ids and not has_synced and not exit_code:
        raise SettingsError(Code.INVALID_USAGE, f"no source has the accounts {', '.join(account_ids)}.")
    raise typer.Exit(exit_code)
