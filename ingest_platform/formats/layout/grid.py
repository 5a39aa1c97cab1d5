"""Extracts the table from a grid of cells. Sheets and delimited files share this entry point."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.adjacent_tables import check_single_table
from ingest_platform.formats.layout.body import BatchReader, TableBody
from ingest_platform.formats.layout.cells import Row, clear_cells, format_row, list_non_empty
from ingest_platform.formats.layout.column_letters import parse_column_letters
from ingest_platform.formats.layout.header import fill_merged_names, find_header_index
from ingest_platform.formats.layout.header_groups import has_distinguishing_groups, join_header_rows
from ingest_platform.formats.layout.rows import GridBatch
from ingest_platform.formats.tables import Layout, RawTable, RejectedRow

SAMPLE_ROW_COUNT = 150
"""The number of rows that are searched for the header."""


def get_start_column_index(file: InputFile) -> int:
    return parse_column_letters(file.settings.start_column or "A")


def extract_table(sample_rows: Sequence[Row], read_batches: BatchReader, file: InputFile, layout: Layout) -> RawTable:
    """Find the header in `sample_rows`, and return a table that streams the body from `read_batches`.

    Both must start at row 1 and at `start_column`. The header's line number is recorded in `layout`.
    """
    if max(map(len, sample_rows), default=0) > file.limits.columns:
        raise file.limits.make_limit_error("columns", file.name)
    if file.settings.end_column:
        width = parse_column_letters(file.settings.end_column) - get_start_column_index(file) + 1
        sample_rows = [clear_cells(row, width) for row in sample_rows]
        read_batches = partial(_read_cleared_batches, read_batches, width)
    sample_rows = sample_rows[: file.settings.end_row]
    if not any(map(any, sample_rows)):
        return RawTable(file.name, layout, (), iter(()))
    header_lines, header = _select_header(sample_rows, file)
    layout.header_row = max(header_lines, default=0)
    check_single_table(header, layout.header_row, sample_rows[layout.header_row :], file, get_start_column_index(file))
    title_rows = {}
    for line, row in enumerate(sample_rows[: layout.header_row], 1):
        if line not in header_lines and any(row):
            title_rows[line] = row
    titles = [RejectedRow("title", line, format_row(row), "above the header") for line, row in title_rows.items()]
    title = "\n".join(" ".join(list_non_empty(row)) for row in title_rows.values())
    body = TableBody(file, layout, header, list(title_rows.values()), sample_rows[layout.header_row :], read_batches)
    paths = tuple((name,) for name in body.column_names if name)
    replaced_header = tuple(header) if file.settings.column_names else ()
    content = chain(titles, body.read_content())
    return RawTable(file.name, layout, paths, content, title=title, replaced_header=replaced_header)


def _read_cleared_batches(read_batches: BatchReader, width: int, min_width: int) -> Iterator[GridBatch]:
    return (batch.clear_columns(width) for batch in read_batches(min_width))


def _select_header(rows: Sequence[Row], file: InputFile) -> tuple[Sequence[int], Row]:
    """Return the header's line numbers and cells. For `header_row: 0`, the cells are empty."""
    if file.settings.header_row is None:
        index = find_header_index(rows, file)
        row_above = rows[index - 1] if index else ()
        if has_distinguishing_groups(rows[index], row_above):
            return [index, index + 1], join_header_rows([row_above, rows[index]])
        return [index + 1], fill_merged_names(rows[index], row_above, rows[index + 1 :])
    lines = file.settings.header_lines
    if not lines:
        first_row = next(row for row in rows if any(row))
        return [], [""] * len(file.settings.column_names or first_row)
    for line in lines:
        if line > len(rows) or not any(rows[line - 1]):
            cause = f"`header_row` names row {line}, and that row is empty."
            fixes = [
                Fix("Detect the header row", {"header_row": None}),
                Fix("Choose the header row", prompt="header_row"),
            ]
            raise DeliveryRejectedError(Code.AMBIGUOUS_LAYOUT, cause, file.name, fixes=fixes)
    return lines, join_header_rows([rows[line - 1] for line in lines])
