"""The `undo`, `rebuild`, `drop`, `prune` and `backup` commands, which work on data that is already stored."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from ingest_platform.cli.common import SourceArgument, open_pipeline
from ingest_platform.cli.output import print_message
from ingest_platform.cli.reporting import report_loads, show_progress
from ingest_platform.cli.usage import parse_load_id
from ingest_platform.errors import Code, SettingsError
from ingest_platform.names import format_count

_AGE_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def undo_load(
    load_id: Annotated[
        int, typer.Argument(parser=parse_load_id, metavar="LOAD_ID", help="An ID from `ingest loads SOURCE`.")
    ],
) -> None:
    """Revert a load.

    Restores the rows that it overwrote. Undoing a refused load dismisses its error.
    """
    with open_pipeline() as pipeline, show_progress(f"Undoing load {load_id}"):
        load = pipeline.undo_load(load_id)
    print_message(f"{load.source}: load {load_id}, {load.origin}: undone")
    if load.day:
        print_message(f"  To load this day again, run `ingest sync {load.source} --from {load.day} --to {load.day}`.")


def rebuild_source(
    source: SourceArgument,
    reinfer: Annotated[
        bool, typer.Option("--reinfer", help="Discard the recorded types, and infer them from all deliveries.")
    ] = False,
) -> None:
    """Apply changed settings to everything that a source has received.

    Recreates the table from the stored originals, without network access, and retries refused deliveries. Changes
    nothing if an accepted delivery would now fail.
    """
    with open_pipeline() as pipeline, show_progress(f"Rebuilding {source}"):
        loads = pipeline.rebuild_source(source, reinfer)
        pruned_count = sum(load.pruned for load in pipeline.read_history(source).list_loaded())
    if pipeline.workspace.read_source(source).is_derived:
        print_message(f"{source}: recomputed")
        return
    exit_code = report_loads(source, loads)
    if pruned_count:
        deliveries = format_count(pruned_count, "superseded delivery")
        print_message(f"{source}: skipped {deliveries} whose originals have been pruned.")
    raise typer.Exit(exit_code)


def drop_source(source: SourceArgument) -> None:
    """Drop the table of a deleted source.

    Delete sources/SOURCE.yaml first. Its loads are undone, and its originals remain until `ingest prune`.
    """
    with open_pipeline() as pipeline:
        load_count = pipeline.drop_source(source)
    loads = format_count(load_count, "load")
    print_message(f"{source}: dropped the table and undid {loads}. `ingest prune` deletes the originals.")


def prune_originals(
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="The minimum age of a load, such as 12h, 30d or 8w.")
    ] = "30d",
) -> None:
    """Delete stored originals that no current row depends on.

    These belong to undone and fully superseded loads. An undo that would need one fails afterwards.
    """
    min_age = _parse_age(older_than)
    with open_pipeline() as pipeline:
        file_count, byte_count = pipeline.prune_originals(min_age)
    print_message(f"Deleted {format_count(file_count, 'original')}, {byte_count / 1e6:,.1f} MB.")


def _parse_age(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,4})([smhdw])", text)
    if not match:
        raise SettingsError(Code.INVALID_USAGE, f"{text!r} is not an age such as 30d, 12h or 8w.", "--older-than")
    quantity, unit = match.groups()
    return timedelta(**{_AGE_UNITS[unit]: int(quantity)})


def create_backup(directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty directory.")]) -> None:
    """Copy the workspace to a backup directory.

    The copy has the settings, store, originals and credentials, and is consistent even while loads run.
    """
    from ingest_platform.pipeline import backup
    from ingest_platform.workspace import Workspace

    size = backup.create_backup(Workspace(), directory)
    print_message(f"Backed up {size / 1e6:,.1f} MB to {directory}. To restore, use that directory as the workspace.")
