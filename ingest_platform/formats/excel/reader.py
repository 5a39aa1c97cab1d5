"""Reads the selected sheets of a workbook as tables."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.errors import Code, DeliveryRejectedError
from ingest_platform.formats.excel.cells import CellGroup, CellKind
from ingest_platform.formats.excel.grid import SheetGrid
from ingest_platform.formats.excel.merged_cells import build_merged_labels
from ingest_platform.formats.excel.sheets import is_sheet_pattern, load_sheets
from ingest_platform.formats.excel.workbook import Sheet
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.column_letters import format_column_letters, parse_column_letters
from ingest_platform.formats.layout.grid import SAMPLE_ROW_COUNT, extract_table, get_start_column_index
from ingest_platform.formats.tables import Layout, RawBatch, RawTable, RejectedRow
from ingest_platform.names import format_count
from ingest_platform.parsers.column_names import SHEET_COLUMN

_MAX_LISTED_CELLS = 3


def read_workbook(file: InputFile) -> Iterator[RawTable]:
    is_empty = True
    for sheet in load_sheets(file):
        is_empty = False
        if is_sheet_pattern(file.settings.sheet):
            table = _read_sheet(sheet, replace(file, name=f"{file.name}[{sheet.name}]"))
            yield add_sheet_column(table, sheet.name)
        else:
            yield _read_sheet(sheet, file)
    if is_empty:
        yield RawTable(file.name, Layout("excel"), (), iter(()))


def _read_sheet(sheet: Sheet, file: InputFile) -> RawTable:
    layout = Layout("excel", sheet=sheet.name, notes=[*sheet.notes, *_check_cells(sheet, file)])
    layout.sheet_names = sheet.workbook_sheet_names
    layout.unread_sheet_names = sheet.unread_sheet_names
    start_column = get_start_column_index(file)
    grid = SheetGrid(sheet, start_column)
    if grid.width > file.limits.columns:
        raise file.limits.make_limit_error("columns", file.name)
    sample_rows = grid.read_sample(SAMPLE_ROW_COUNT + max(file.settings.last_header_line, sheet.get_first_line() - 1))

    @cache
    def get_merged_labels(header_line: int) -> CellGroup:
        header = sample_rows[header_line - 1] if header_line else ()
        return build_merged_labels(sheet, header_line, [*[""] * start_column, *header])

    # `extract_table` sets `layout.header_row` before it reads batches.
    return extract_table(
        sample_rows, lambda width: grid.read_batches(width, get_merged_labels(layout.header_row or 0)), file, layout
    )


def _check_cells(sheet: Sheet, file: InputFile) -> Iterator[str]:
    """Yield notes about the cells that load as NULL. Reject a new delivery that has uncalculated formulas."""
    if description := _describe_cells(sheet, "uncalculated", file):
        cause = f"formulas were never calculated, so the file has no values for {description}."
        remedy = "Open the workbook in Excel or LibreOffice, save it, and load it again."
        if not file.context.was_accepted:
            raise file.make_unsupported_error(cause, remedy)
        yield f"Some {cause} They load as NULL. {remedy}"
    if description := _describe_cells(sheet, "error", file):
        yield f"Error values load as NULL: {description}."


def _describe_cells(sheet: Sheet, kind: CellKind, file: InputFile) -> str:
    """Return the count and the first references of the cells of `kind` that the settings select, or ""."""
    cell_count = 0
    examples: list[str] = []
    for group in sheet.iter_groups(kind):
        cells = _select_configured_range(group, file)
        cell_count += len(cells)
        for index in range(min(len(cells), _MAX_LISTED_CELLS - len(examples))):
            reference = f"{format_column_letters(cells.columns[index].as_py())}{cells.lines[index]}"
            examples.append(f"{reference} {cells.values[index]}" if kind == "error" else reference)
    if not cell_count:
        return ""
    if cell_count > len(examples):
        examples.append("…")
    return f"{format_count(cell_count, 'cell')} of sheet {sheet.name!r} ({', '.join(examples)})"


def _select_configured_range(cells: CellGroup, file: InputFile) -> CellGroup:
    mask = pc.greater_equal(cells.columns, get_start_column_index(file))
    if end_column := file.settings.end_column:
        mask = pc.and_(mask, pc.less_equal(cells.columns, parse_column_letters(end_column)))
    if end_row := file.settings.end_row:
        mask = pc.and_(mask, pc.less_equal(cells.lines, end_row))
    return cells.filter_cells(pc.and_(mask, pc.greater_equal(cells.lines, min(file.settings.header_lines, default=1))))


def add_sheet_column(table: RawTable, sheet_name: str) -> RawTable:
    path = (SHEET_COLUMN,)
    if any(name.lower() == SHEET_COLUMN for name, *_ in table.header):
        cause = f"the sheet has a column {SHEET_COLUMN!r}, which a pattern in `sheet` also adds."
        raise DeliveryRejectedError(Code.INVALID_CSV_DUPLICATE_COLUMN_NAME, cause, table.name, "Rename the column.")

    def add_column(item: RawBatch | RejectedRow) -> RawBatch | RejectedRow:
        if isinstance(item, RejectedRow):
            return item
        return replace(item, columns={**item.columns, path: pa.repeat(sheet_name, len(item))})

    return replace(table, header=(*table.header, path), content=map(add_column, table.content))
