"""The Python API: load, sync and query a workspace."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from pathlib import Path

import pyarrow as pa

from ingest_platform.config.model import split_comma_list
from ingest_platform.destinations.publisher import publish_before_reading
from ingest_platform.errors import Code, SettingsError
from ingest_platform.inference.fields import Field
from ingest_platform.models.load import Load
from ingest_platform.pipeline.pipeline import Pipeline, list_days_between
from ingest_platform.query.aggregate import AggregateQuery, list_fields, parse_day, run_aggregate
from ingest_platform.query.sql_sources.failures import list_failed_inputs
from ingest_platform.query.statements import run_sql
from ingest_platform.warehouse.refreshes import Refresh
from ingest_platform.workspace import Workspace

type Day = date | str | None
type FilePath = str | os.PathLike[str]


class Ingest:
    """The workspace at `root`, else $INGEST_HOME, else the current directory. Each call rereads the settings."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Workspace(root).root

    def load(
        self,
        source: str,
        *files: FilePath | Iterable[FilePath],
        again: bool = False,
        together: bool = False,
        check: bool = True,
    ) -> list[Load]:
        """Load each of `files` as a delivery, or all as one if `together`. Create an upload source if there is none.

        Each of `files` is a path or an iterable of paths.
        If `check` is true, raise the first refused load's error after the other files are loaded and published.
        """
        paths: list[Path] = []
        for item in files:
            paths += [Path(item)] if isinstance(item, str | os.PathLike) else map(Path, item)
        return self._run_pipeline(lambda pipeline: pipeline.load_files(source, paths, again, together=together), check)

    def sync(self, source: str, *, first: Day = None, last: Day = None, check: bool = True) -> list[Load]:
        """Fetch pending deliveries, or the days `first` to `last` of a URL source. `check` is as for `load`."""
        days = list_days_between(parse_day(first) if first else None, parse_day(last) if last else None)
        if days and not Workspace(self.root).read_source(source).partitioning.is_refetchable:
            raise SettingsError(Code.INVALID_USAGE, "`first` and `last` apply to URL sources only.", source)
        return self._run_pipeline(lambda pipeline: pipeline.sync_source(source, days), check)

    def query(
        self,
        name: str,
        by: Sequence[str] | str = (),
        metrics: Sequence[str] | str = (),
        *,
        first: Day = None,
        last: Day = None,
        grain: str | None = None,
    ) -> pa.Table:
        """Aggregate the source or blend `name`."""
        query = AggregateQuery(name, split_comma_list(by), split_comma_list(metrics), first, last, grain)
        workspace = self._open_published_workspace()
        _warn_of_failures(list_failed_inputs(workspace, [name]))
        return run_aggregate(workspace, query)

    def sql(self, statement: str) -> pa.Table:
        """Run one read-only statement."""
        workspace = self._open_published_workspace()
        _warn_of_failures(list_failed_inputs(workspace, statement=statement))
        return run_sql(workspace, statement)

    def fields(self, name: str) -> list[Field]:
        """Return the breakdowns, metrics and ratios of the source or blend `name`."""
        return list_fields(self._open_published_workspace(), name)

    def _open_published_workspace(self) -> Workspace:
        """Return the workspace, whose published file exists and has current SQL sources."""
        workspace = Workspace(self.root)
        publish_before_reading(workspace)
        return workspace

    def _run_pipeline(self, operation: Callable[[Pipeline], list[Load]], check: bool) -> list[Load]:
        pipeline = Pipeline(Workspace(self.root), actor="python")
        try:
            loads = operation(pipeline)
        finally:
            pipeline.publish_changes()
        _warn_of_failures(pipeline.list_failed_refreshes())
        for load in loads:
            if check and load.is_unsuccessful:
                raise load.to_error()
        return loads


def _warn_of_failures(refreshes: Sequence[Refresh]) -> None:
    for refresh in refreshes:
        message = f"{refresh.source}: {refresh.describe_failure()}"
        warnings.warn(message, RuntimeWarning, skip_file_prefixes=(f"{Path(__file__).parent}{os.sep}",))
