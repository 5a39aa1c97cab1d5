"""The `up` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from ingest_platform.cli.output import print_message
from ingest_platform.cli.usage import parse_port

if TYPE_CHECKING:
    from ingest_platform.workspace import Workspace


def start_services(
    port: Annotated[
        int, typer.Option(parser=parse_port, metavar="PORT", help="Dagster's port; the web UI uses the next.")
    ] = 3000,
    page_host: Annotated[
        str,
        typer.Option(metavar="HOST", help="The web UI's bind address. Unless loopback, needs INGEST_PAGE_PASSWORD."),
    ] = "127.0.0.1",
) -> None:
    """Run the schedules, Dagster's UI and the web UI.

    Keeps every source current until it receives Ctrl+C or SIGTERM. Other commands can run meanwhile.
    """
    from ingest_platform.workspace import Workspace

    serve_workspace(Workspace(), port, page_host)


def serve_workspace(workspace: Workspace, port: int, page_host: str = "127.0.0.1") -> None:
    """Run the services until SIGINT or SIGTERM, then stop all of them."""
    from ingest_platform.instance.services import run_services

    # Raises if the directory is not a workspace.
    workspace.list_source_names()
    run_services(workspace, port, page_host, print_message)
