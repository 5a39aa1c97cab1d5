"""Jobs that time a transform against the same work without it."""

from benchmarks.checks import combine_checks, expect_totals
from benchmarks.commands import Installation
from benchmarks.context import BenchmarkContext
from benchmarks.inputs import describe_input
from benchmarks.scaling import ScalingCase, ScalingJob
from benchmarks.timing import Trial, run_command

COMPUTED_COLUMNS = {
    "net_spend": "spend * 0.81",
    "brand": "split_part(campaign, ' ', 2)",
    "month": "date_trunc('month', day)::date",
}
_UNION_SOURCES = ("orders", "orders_2", "orders_3")
_UNION_QUERY = " union all ".join(
    f"select '{name}' as platform, day, campaign, clicks, spend, share from {name}" for name in _UNION_SOURCES
)
_UNION_ENGINES = ("duckdb", "ingest")


def prepare_computed_load(context: BenchmarkContext, installation: Installation, column_count: int) -> ScalingCase:
    orders = context.make_orders(2_000_000)
    path = orders.write_csv()
    workspace = context.create_workspace(computed=dict(list(COMPUTED_COLUMNS.items())[:column_count]))
    check = expect_totals(orders.sql)
    if column_count:
        expected_query = f"select * replace (spend * 0.81 as spend) from ({orders.sql})"
        actual_query = "select * replace (net_spend as spend) from orders"
        check = combine_checks(check, expect_totals(expected_query, actual_query=actual_query))
    trial = Trial(workspace, installation.build_command("load", "orders", path), check)
    return ScalingCase(f"{column_count} computed columns, {describe_input(orders, path)}", {"load": trial})


def prepare_union(context: BenchmarkContext, installation: Installation, engine_index: int) -> ScalingCase:
    orders = context.make_orders(1_000_000)
    workspace = context.create_workspace()
    run_command(workspace, installation.build_script_command("load_sources", orders.write_csv(), *_UNION_SOURCES))
    engine = _UNION_ENGINES[engine_index]
    command = installation.build_script_command("refresh_union", engine, _UNION_QUERY)
    check = expect_totals(" union all ".join([orders.sql] * len(_UNION_SOURCES)), actual_query="from combined")
    # Copying the workspace changes its inodes, so the next two publishes compare the whole store with their copies.
    small_path = context.make_orders(1).write_csv()
    warmup_commands = [installation.build_command("load", "recent", small_path)] * 2
    description = f"{engine}, {len(_UNION_SOURCES)} tables of {orders.row_count:,} rows"
    return ScalingCase(description, {"refresh": Trial(workspace, command, check, warmup_commands)})


TRANSFORM_JOBS = {
    "computed": ScalingJob(prepare_computed_load, (0, len(COMPUTED_COLUMNS)), 1.1),
    "union": ScalingJob(prepare_union, (0, 1), 1.5, compared_step="refresh"),
}
