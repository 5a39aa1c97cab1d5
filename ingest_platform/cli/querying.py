"""The `query` and `sql` commands, which read the published file."""

import csv
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ingest_platform.cli.common import JsonOption, open_published_workspace, print_failed_refreshes
from ingest_platform.cli.output import print_error, print_json, print_message, print_table
from ingest_platform.cli.reporting import show_progress
from ingest_platform.errors import Code, SettingsError
from ingest_platform.names import format_count

if TYPE_CHECKING:
    import pyarrow as pa

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .csv, .xlsx, .parquet or .json file.")
]

_MAX_TABLE_ROWS = 1000


def run_query(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A source or a blend.")],
    by: Annotated[
        list[str] | None, typer.Option(metavar="FIELD,...", help="The fields to group by. Default: one row of totals.")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD,...", help="The fields to aggregate. Default: all metrics and ratios."),
    ] = None,
    first: Annotated[str | None, typer.Option("--from", metavar="DAY", help="The first day, as YYYY-MM-DD.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="DAY", help="The last day, inclusive.")] = None,
    grain: Annotated[
        str | None, typer.Option(metavar="UNIT", help="Group dates by day, week, month, quarter or year.")
    ] = None,
    output_path: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Aggregate a source or a blend.

    Groups by the fields of --by, and computes ratios after summing.

    Example: ingest query ads --by campaign --metrics spend,cpc --grain week
    """
    workspace = open_published_workspace()
    from ingest_platform.query.aggregate import AggregateQuery, stream_aggregate
    from ingest_platform.query.sql_sources.failures import list_failed_inputs

    print_failed_refreshes(list_failed_inputs(workspace, [name]))
    query = AggregateQuery(name, _parse_field_names(by), _parse_field_names(metrics), first, last, grain)
    _output_result(stream_aggregate(workspace, query, on_note=print_error), output_path, as_json)


def run_statement(
    statement: Annotated[str, typer.Argument(metavar="SQL", help="One statement, in DuckDB's dialect.")],
    output_path: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a read-only SQL statement.

    Each source is a table, and each blend is a view.

    Example: ingest sql "select * from sales limit 5"
    """
    workspace = open_published_workspace()
    from ingest_platform.query.sql_sources.failures import list_failed_inputs
    from ingest_platform.query.statements import stream_sql

    print_failed_refreshes(list_failed_inputs(workspace, statement=statement))
    _output_result(stream_sql(workspace, statement), output_path, as_json)


def _parse_field_names(option_values: list[str] | None) -> list[str]:
    """Parse each value as a CSV row, so that a name containing a comma can be double-quoted."""
    names: list[str] = []
    for row in csv.reader(option_values or (), skipinitialspace=True):
        names += [name.strip() for name in row if name.strip()]
    return names


def _output_result(
    result: AbstractContextManager[pa.RecordBatchReader], output_path: Path | None, as_json: bool
) -> None:
    if output_path and as_json:
        remedy = "To write JSON to a file, give --output a .json path."
        raise SettingsError(Code.INVALID_USAGE, "--json and --output are mutually exclusive.", remedy=remedy)
    if output_path:
        from ingest_platform.query.export import check_output_path, export_rows

        check_output_path(output_path)
        with show_progress(f"Writing {output_path}"), result as reader:
            row_count = export_rows(reader, output_path)
        print_message(f"Wrote {format_count(row_count, 'row')} to {output_path}")
        return
    with result as reader:
        if as_json:
            print_json(reader.read_all().to_pylist())
        else:
            _print_first_rows(reader)


def _print_first_rows(reader: pa.RecordBatchReader) -> None:
    rows = []
    for batch in reader:
        rows += batch.slice(0, _MAX_TABLE_ROWS + 1).to_pylist()
        if len(rows) > _MAX_TABLE_ROWS:
            break
    print_table(rows[:_MAX_TABLE_ROWS])
    if len(rows) > _MAX_TABLE_ROWS:
        print_error(f"These are the first {_MAX_TABLE_ROWS:,} rows; --output and --json return all rows.")
