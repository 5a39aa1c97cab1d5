"""The entry point of `ingest`: registers the commands and maps errors to exit codes."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from ingest_platform.cli import demo, inspection, loading, maintenance, querying, setup, status, templates, up
from ingest_platform.cli.output import print_error, print_message
from ingest_platform.cli.usage import PlainHelpCommand
from ingest_platform.errors import IngestError, wrap_unexpected_error

_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.run_demo,
    "init": setup.init_workspace,
    "new": templates.create_source,
    "up": up.start_services,
    "check": inspection.check_sources,
    "preview": inspection.preview_delivery,
    "load": loading.load_files,
    "sync": loading.sync_sources,
    "status": status.show_status,
    "loads": status.show_loads,
    "undo": maintenance.undo_load,
    "rebuild": maintenance.rebuild_source,
    "drop": maintenance.drop_source,
    "prune": maintenance.prune_originals,
    "backup": maintenance.create_backup,
    "query": querying.run_query,
    "sql": querying.run_statement,
}
_INTERRUPT_EXIT_CODE = 128 + signal.SIGINT
_received_signals: set[int] = set()

app = typer.Typer(
    name="ingest",
    help="Load report APIs, emailed reports and spreadsheets into typed DuckDB tables.\n\n"
    "The workspace is $INGEST_HOME, or the current directory. Start with `ingest demo` or `ingest init`.",
    epilog="Exit codes: 0 on success, 1 if a delivery was refused or a fetch failed, 2 for invalid usage or settings.",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, _function in _COMMANDS.items():
    app.command(_name, cls=PlainHelpCommand)(_function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_message(f"ingest-platform {version('ingest-platform')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def run_command(arguments: Sequence[str]) -> int:
    """Run `ingest` with `arguments` and return the exit code. With INGEST_DEBUG set, unexpected errors propagate."""
    try:
        app(arguments, prog_name="ingest")
    except SystemExit as system_exit:
        return int(system_exit.code or 0)
    except Exception as error:
        if _received_signals:
            # DuckDB replaces KeyboardInterrupt with an error of its own.
            return _INTERRUPT_EXIT_CODE
        coded_error = error if isinstance(error, IngestError) else wrap_unexpected_error(error)
        print_error(str(coded_error))
        return coded_error.exit_code
    return 0


def _raise_interrupt(signal_number: int, frame: object) -> None:
    _received_signals.add(signal_number)
    raise KeyboardInterrupt


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _raise_interrupt)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports and rows allocate many objects but few reference cycles, so frequent collection frees almost nothing.
    gc.set_threshold(200_000)
    # A pydantic plugin would receive every setting, including secrets, and plugin discovery slows start-up.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    exit_code = run_command(sys.argv[1:])
    # Exclude all live objects from the collection at interpreter shutdown.
    gc.freeze()
    sys.exit(exit_code)
