"""Jobs that time ingest at two sizes, to show how a command's cost grows with its input or its workspace."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import servers
from benchmarks.checks import expect_output, expect_totals
from benchmarks.commands import Installation
from benchmarks.context import BenchmarkContext, create_dagster_instance
from benchmarks.inputs import Orders, describe_input
from benchmarks.report_jobs import prepare_report_trial
from benchmarks.timing import Trial, run_command

_SMALL_DELIVERY = Orders(1000, revision=1)
_ROWS_PER_HISTORY_DELIVERY = 20
_WIDE_COLUMN_COUNT = 500
_WIDE_ROW_COUNT = 20_000


class ScalingCase(NamedTuple):
    input_description: str
    trials_by_step: dict[str, Trial]


class ScalingJob(NamedTuple):
    prepare_case: Callable[[BenchmarkContext, Installation, int], ScalingCase]
    sizes: tuple[int, int]
    max_time_ratio: float | None = None
    """The target for the time at the second size divided by the time at the first."""
    compared_step: str | None = None
    """The step that the ratio compares, if not the whole process."""


def _create_loaded_workspace(
    context: BenchmarkContext, installation: Installation, paths: list[Path], **source_settings: str
) -> Path:
    workspace = context.create_workspace(**source_settings)
    run_command(workspace, installation.build_command("load", "orders", *paths))
    return workspace


def _build_append_trial(workspace: Path, installation: Installation, delivery: Orders, source: str = "orders") -> Trial:
    last_load_query = f"from {source} where _load_id = (select max(_load_id) from {source})"
    command = installation.build_command("load", source, delivery.write_csv())
    return Trial(workspace, command, expect_totals(delivery.sql, actual_query=last_load_query))


def _prepare_idle_trials(workspace: Path, installation: Installation) -> dict[str, Trial]:
    """Return trials of `ingest status` and of Dagster's sensors, after the sensors have caught up."""
    create_dagster_instance(workspace)
    tick_command = installation.build_script_command("tick_sensors")
    run_command(workspace, tick_command)
    return {
        "status": Trial(workspace, installation.build_command("status"), expect_output("orders")),
        "Dagster": Trial(workspace, tick_command, expect_output("Sensors are idle")),
    }


def _prepare_file_load(context: BenchmarkContext, installation: Installation, orders: Orders, path: Path) -> Trial:
    command = installation.build_command("load", "orders", path)
    return Trial(context.create_workspace(), command, expect_totals(orders.sql))


def prepare_csv_load(context: BenchmarkContext, installation: Installation, row_count: int) -> ScalingCase:
    orders = context.make_orders(row_count)
    path = orders.write_csv()
    return ScalingCase(describe_input(orders, path), {"load": _prepare_file_load(context, installation, orders, path)})


def prepare_download(
    write_input: Callable[[Orders], Path], context: BenchmarkContext, installation: Installation, row_count: int
) -> ScalingCase:
    orders = context.make_orders(row_count)
    path = write_input(orders)
    workspace = context.create_workspace(kind="url", url=context.exit_stack.enter_context(servers.serve_file(path)))
    trial = Trial(workspace, installation.build_command("sync"), expect_totals(orders.sql))
    return ScalingCase(describe_input(orders, path), {"sync": trial})


def prepare_large_store(context: BenchmarkContext, installation: Installation, megabytes: int) -> ScalingCase:
    """Load one row into the small table `recent` and into `orders`, which fills the store to `megabytes`."""
    first_row = Orders(1)
    new_row = Orders(1, offset=1)
    workspace = _create_loaded_workspace(context, installation, [first_row.write_csv()], update="append")
    published_path = workspace / "data" / "warehouse.duckdb"
    while published_path.stat().st_size < megabytes * 1e6 * context.scale:
        path = context.make_orders(2_000_000).write_csv()
        run_command(workspace, installation.build_command("load", "orders", path, "--again"))
    trials = {
        "load 1 row into another table": _build_append_trial(workspace, installation, new_row, "recent"),
        "skip a duplicate": _build_append_trial(workspace, installation, first_row, "recent"),
        "append 1 row to the large table": _build_append_trial(workspace, installation, new_row),
    }
    # Copying the workspace changes its inodes, so the next two publishes compare the whole store with their copies.
    warmup_commands = [installation.build_command("load", "recent", first_row.write_csv())] * 2
    trials = {step: replace(trial, warmup_commands=warmup_commands) for step, trial in trials.items()}
    return ScalingCase(f"a store of {published_path.stat().st_size / 1e6:,.0f} MB", trials)


def prepare_equal_size(context: BenchmarkContext, installation: Installation, column_count: int) -> ScalingCase:
    """Load a file of `column_count` columns that has about as many bytes as the 500-column file."""
    wide_orders = context.make_orders(_WIDE_ROW_COUNT)
    wide_bytes = wide_orders.write_wide_csv(_WIDE_COLUMN_COUNT).stat().st_size
    size_ratio = wide_bytes / wide_orders.write_wide_csv(column_count).stat().st_size
    orders = Orders(round(wide_orders.row_count * size_ratio))
    path = orders.write_wide_csv(column_count)
    trial = _prepare_file_load(context, installation, orders, path)
    return ScalingCase(f"{column_count} columns, {describe_input(orders, path)}", {"load": trial})


def prepare_many_columns(context: BenchmarkContext, installation: Installation, column_count: int) -> ScalingCase:
    orders = context.make_orders(_WIDE_ROW_COUNT)
    path = orders.write_wide_csv(column_count)
    trials = {"load": _prepare_file_load(context, installation, orders, path)}
    trials |= _prepare_idle_trials(_create_loaded_workspace(context, installation, [path]), installation)
    return ScalingCase(f"{column_count} columns, {orders.row_count:,} rows", trials)


def prepare_many_sources(context: BenchmarkContext, installation: Installation, source_count: int) -> ScalingCase:
    names = ["orders", *(f"source_{index}" for index in range(1, context.scale_count(source_count)))]
    workspace = context.create_workspace()
    run_command(workspace, installation.build_script_command("load_sources", Orders(1000).write_csv(), *names))
    trials = {"load 1,000 rows": _build_append_trial(workspace, installation, _SMALL_DELIVERY)}
    trials |= _prepare_idle_trials(workspace, installation)
    return ScalingCase(f"{len(names):,} sources", trials)


def prepare_long_history(context: BenchmarkContext, installation: Installation, delivery_count: int) -> ScalingCase:
    orders = Orders(context.scale_count(delivery_count) * _ROWS_PER_HISTORY_DELIVERY)
    paths = orders.write_small_csvs(_ROWS_PER_HISTORY_DELIVERY)
    workspace = _create_loaded_workspace(context, installation, paths)
    trials = {"load 1,000 rows": _build_append_trial(workspace, installation, _SMALL_DELIVERY)}
    trials |= _prepare_idle_trials(workspace, installation)
    return ScalingCase(f"{len(paths):,} deliveries", trials)


def prepare_preview(context: BenchmarkContext, installation: Installation, row_count: int) -> ScalingCase:
    orders = context.make_orders(row_count)
    command = installation.build_command("preview", orders.write_csv())
    trial = Trial(context.create_workspace(), command, expect_output(f"of {orders.row_count:,} rows"))
    return ScalingCase(describe_input(orders, orders.write_csv()), {"preview": trial})


def prepare_rebuild(context: BenchmarkContext, installation: Installation, row_count: int) -> ScalingCase:
    orders = context.make_orders(row_count)
    workspace = _create_loaded_workspace(context, installation, [orders.write_csv()])
    trial = Trial(workspace, installation.build_command("rebuild", "orders"), expect_totals(orders.sql))
    return ScalingCase(describe_input(orders, orders.write_csv()), {"rebuild": trial})


def prepare_report_jobs(context: BenchmarkContext, installation: Installation, account_count: int) -> ScalingCase:
    description, trial = prepare_report_trial(context, installation, account_count)
    return ScalingCase(description, {"sync": trial})


SCALING_JOBS = {
    "report-jobs": ScalingJob(prepare_report_jobs, (1, 30)),
    "csv-10x": ScalingJob(prepare_csv_load, (2_000_000, 20_000_000), 11),
    "gzip": ScalingJob(partial(prepare_download, Orders.write_gzip_csv), (2_000_000, 20_000_000), 11),
    "utf16": ScalingJob(partial(prepare_download, Orders.write_utf16_csv), (2_000_000, 20_000_000), 11),
    "store": ScalingJob(prepare_large_store, (0, 1000), 2),
    "width": ScalingJob(prepare_equal_size, (12, _WIDE_COLUMN_COUNT), 2),
    "columns": ScalingJob(prepare_many_columns, (50, _WIDE_COLUMN_COUNT)),
    "sources": ScalingJob(prepare_many_sources, (20, 200)),
    "history": ScalingJob(prepare_long_history, (500, 5000)),
    "preview": ScalingJob(prepare_preview, (1000, 2_000_000)),
    "rebuild": ScalingJob(prepare_rebuild, (1000, 2_000_000)),
}
