"""Parameters and pipeline construction shared by the commands."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from ingest_platform.cli.output import print_error, print_message

if TYPE_CHECKING:
    from ingest_platform.pipeline.pipeline import Pipeline
    from ingest_platform.warehouse.refreshes import Refresh
    from ingest_platform.workspace import Workspace

# Typer ignores parameters declared through `type` aliases.
SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help="The source's name, as in sources/SOURCE.yaml.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a list of JSON objects.")]


def print_no_sources_hint() -> None:
    print_message("The workspace has no sources. Create one with `ingest load NAME FILE` or `ingest new NAME`.")


def print_failed_refreshes(refreshes: Iterable[Refresh]) -> None:
    for refresh in refreshes:
        print_error(f"{refresh.source}: {refresh.describe_failure()}")


def open_workspace(connection_count: int) -> Workspace:
    """Call this before importing other modules: it starts DuckDB for `connection_count` connections meanwhile."""
    from ingest_platform.warehouse.instances import prestart_instances

    prestart_instances(connection_count)
    from ingest_platform.workspace import Workspace

    return Workspace()


def open_published_workspace() -> Workspace:
    """Return the workspace for a command that reads the published file, with current SQL sources."""
    workspace = open_workspace(connection_count=1)
    if not workspace.published.exists() or workspace.list_sql_source_candidates():
        from ingest_platform.destinations.publisher import publish_before_reading

        publish_before_reading(workspace)
    return workspace


def publish_workspace(workspace: Workspace) -> None:
    """Publish pending changes without importing the pipeline."""
    from ingest_platform.destinations.publisher import publish_changes
    from ingest_platform.warehouse.store import Store

    publish_changes(Store(workspace))


def create_pipeline() -> Pipeline:
    # One connection creates the store or reads the ledger, and one commits.
    workspace = open_workspace(connection_count=2)
    from ingest_platform.pipeline.pipeline import Pipeline

    return Pipeline(workspace)


@contextmanager
def open_pipeline() -> Iterator[Pipeline]:
    """Yield a pipeline and publish on exit, even after an error, because some deliveries may have been committed."""
    pipeline = create_pipeline()
    pipeline.workspace.check_not_nested()
    try:
        yield pipeline
    finally:
        pipeline.publish_changes()
        print_failed_refreshes(pipeline.list_failed_refreshes())
        if pipeline.workspace.settings.destinations:
            from ingest_platform.destinations.cursors import list_failing_destinations

            for lag in list_failing_destinations(pipeline.workspace):
                print_error(str(lag))
