"""The `demo` command."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ingest_platform.cli.output import print_message, print_table
from ingest_platform.cli.reporting import report_loads, show_progress
from ingest_platform.cli.up import serve_workspace
from ingest_platform.cli.usage import parse_port


def run_demo(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty directory, or that of an earlier demo.")
    ] = Path("demo-workspace"),
    no_ui: Annotated[bool, typer.Option("--no-ui", help="Exit after loading, without starting the UIs.")] = False,
    port: Annotated[
        int, typer.Option(parser=parse_port, metavar="PORT", help="Dagster's port; the web UI uses the next.")
    ] = 3000,
) -> None:
    """Load sample data and run the UIs on it.

    The API and the mailbox are local mocks, so no network or account is needed.
    """
    from ingest_platform.demo.sample import SPREADSHEET, serve_sample_workspace
    from ingest_platform.pipeline.pipeline import Pipeline
    from ingest_platform.query.aggregate import AggregateQuery, run_aggregate
    from ingest_platform.workspace import Workspace

    with serve_sample_workspace(directory):
        workspace = Workspace(directory)
        pipeline = Pipeline(workspace)
        loads_by_source = {"sales": pipeline.load_files("sales", [directory / SPREADSHEET])}
        for name in "ads", "client_ads", "affiliates":
            with show_progress(name) as record_delivery:
                loads_by_source[name] = pipeline.sync_source(name, progress=record_delivery)
        pipeline.publish_changes()
        exit_code = max(report_loads(name, loads, is_brief=True) for name, loads in loads_by_source.items())

        query = AggregateQuery("spend_vs_sales", by=("campaign",), metrics=("spend", "clicks", "Revenue", "roas"))
        print_message("")
        print_table(run_aggregate(workspace, query).to_pylist(), title="Spend against sales, over 180 days")
        query = AggregateQuery("channels", by=("channel",), metrics=("spend", "clicks", "cpc"))
        print_table(run_aggregate(workspace, query).to_pylist(), title="Spend across channels")
        print_message(f"BI tools open {workspace.published}")
        print_message(f"The settings are in {workspace.root / 'sources'}")
        program = "ingest" if shutil.which("ingest") else shlex.join([sys.executable, "-m", "ingest_platform"])
        print_message(f"Try: INGEST_HOME={shlex.quote(str(directory))} {program} query ads --by device")
        if exit_code or no_ui:
            raise typer.Exit(exit_code)
        print_message("A new affiliate report arrives by email every minute.")
        serve_workspace(workspace, port)
