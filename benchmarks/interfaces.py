"""Jobs that time one feature through the command, the Python API, a Dagster run and the web UI."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import yaml
from python_calamine import CalamineWorkbook

from benchmarks.checks import combine_checks, expect_output, expect_totals
from benchmarks.commands import Installation
from benchmarks.context import BenchmarkContext, copy_backdated_files, create_dagster_instance
from benchmarks.inputs import Orders, describe_input
from benchmarks.timing import BenchmarkError, Check, Trial, run_command
from benchmarks.transforms import COMPUTED_COLUMNS

INTERFACES = {"command": "command", "python": "Python API", "dagster": "Dagster run", "web": "web UI"}
SMALL_ROW_COUNT = 1000

_SQL_SOURCE = {"kind": "sql", "query": "select day, campaign, clicks, spend, share from orders"}


class InterfaceJob(NamedTuple):
    write_input: Callable[[Orders], Path] = Orders.write_multiline_csv
    large_row_count: int = 500_000
    settings: Mapping[str, Any] = {}
    action: str = "load"
    """`load` or `upsert` load a file, the latter over earlier rows. `query`, `export` and `undo` follow a load."""
    has_sql_source: bool = False


def prepare_interface_trials(
    job: InterfaceJob, context: BenchmarkContext, installation: Installation, row_count: int
) -> tuple[str, dict[str, Trial]]:
    """Return a description of the input, and a trial for each interface that offers the job's action."""
    orders = context.make_orders(row_count)
    path = job.write_input(orders)
    other_path = job.write_input(Orders(orders.row_count, revision=1)) if "unique_key" in job.settings else None
    loaded_paths = {"load": [], "upsert": [other_path], "undo": [path, other_path]}.get(job.action, [path])
    action = "load" if job.action == "upsert" else job.action
    arguments_by_action = {
        "load": ["load", "orders", path],
        "query": ["query", "orders", "--by", "campaign", "--metrics", "clicks", "--json"],
        "export": ["query", "orders", "--by", "order_id", "--metrics", "clicks", "--output", "export.xlsx"],
        "undo": ["undo", "2"],
    }
    interfaces = {"load": list(INTERFACES), "query": ["command", "python", "web"]}.get(action, ["command", "web"])
    trials = {}
    for interface in interfaces:
        workspace = context.create_workspace(**job.settings)
        if job.has_sql_source:
            (workspace / "sources" / "derived.yaml").write_text(yaml.safe_dump(_SQL_SOURCE))
        for loaded_path in loaded_paths:
            # Files in the inbox rank by their modification time, so these precede the timed delivery.
            copy_backdated_files([loaded_path], workspace / "inbox" / "orders")
            run_command(workspace, installation.build_command("sync", "orders"))
        command = installation.build_script_command("call_interface", interface, action, path)
        if interface == "command":
            command = installation.build_command(*arguments_by_action[action])
        elif interface == "dagster":
            copy_backdated_files([path], workspace / "inbox" / "orders")
            create_dagster_instance(workspace)
        trials[interface] = Trial(workspace, command, _build_check(job, orders, interface))
    return describe_input(orders, path), trials


def _build_check(job: InterfaceJob, orders: Orders, interface: str) -> Check:
    if job.action == "export":
        return _expect_exported_clicks(orders)
    if job.action == "query":
        # The web UI shows only the first page of groups, and the total.
        groups = "" if interface == "web" else "group by campaign limit 1"
        [(clicks,)] = duckdb.execute(f"select sum(clicks) from ({orders.sql}) {groups}").fetchall()
        return expect_output(f"{clicks:,}" if interface == "web" else str(clicks))
    expected_query = f"from ({orders.sql}) where {job.settings.get('filter', 'true')}"
    tables = ["orders", "derived"] if job.has_sql_source else ["orders"]
    return combine_checks(*(expect_totals(expected_query, actual_query=f"from {table}") for table in tables))


def _expect_exported_clicks(orders: Orders) -> Check:
    [(expected_clicks,)] = duckdb.execute(f"select sum(clicks) from ({orders.sql})").fetchall()

    def check_export(directory: Path, _output: str) -> None:
        rows = CalamineWorkbook.from_path(directory / "export.xlsx").get_sheet_by_index(0).to_python()
        clicks = sum(row[1] for row in rows[1 : orders.row_count + 1])
        if clicks != expected_clicks:
            raise BenchmarkError(f"export.xlsx has {clicks} clicks; expected {expected_clicks}.")

    return check_export


INTERFACE_JOBS = {
    "quoted-newlines": InterfaceJob(),
    "long-text": InterfaceJob(Orders.write_long_text_csv, 20_000),
    "gzip-file": InterfaceJob(Orders.write_gzip_csv),
    "utf16-file": InterfaceJob(Orders.write_utf16_csv),
    "nested-json": InterfaceJob(Orders.write_nested_json, 250_000),
    "workbook": InterfaceJob(Orders.write_xlsx, 100_000),
    "parquet": InterfaceJob(Orders.write_parquet),
    "xml": InterfaceJob(Orders.write_xml, 100_000),
    "html": InterfaceJob(Orders.write_html, 50_000),
    "filter": InterfaceJob(settings={"filter": "clicks > 100"}),
    "computed-columns": InterfaceJob(settings={"computed": COMPUTED_COLUMNS}),
    "sql-source": InterfaceJob(has_sql_source=True),
    "upsert-all": InterfaceJob(settings={"unique_key": "order_id"}, action="upsert"),
    "undo": InterfaceJob(settings={"unique_key": "order_id"}, action="undo"),
    "query": InterfaceJob(Orders.write_csv, 2_000_000, action="query"),
    "export": InterfaceJob(Orders.write_csv, 100_000, action="export"),
}
