"""Streams the rows below a header, separating data from units, totals, notes and bad rows."""

import math
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.bad_rows import (
    find_long_rows,
    find_repeated_headers,
    find_truncated_row,
    infer_row_width,
    is_repeated_header,
)
from ingest_platform.formats.layout.cells import Row, format_row
from ingest_platform.formats.layout.column_names import build_column_names, get_named_width
from ingest_platform.formats.layout.group_rows import find_group_rows
from ingest_platform.formats.layout.roles import ColumnRoles
from ingest_platform.formats.layout.rows import GridBatch, merge_batches
from ingest_platform.formats.layout.scanner import ScannedBatch, TableHeader, TableScanner
from ingest_platform.formats.layout.second_tables import SecondTable
from ingest_platform.formats.layout.totals import TotalDetector
from ingest_platform.formats.layout.units import is_units_row
from ingest_platform.formats.tables import Layout, RawBatch, RejectedRow
from ingest_platform.formats.text import check_cell_lengths

_MAX_SUBHEADER_ROWS = 3

type BatchReader = Callable[[int], Iterator[GridBatch]]
"""Reads all rows from row 1 into at least the given number of columns. It may be called more than once."""


class TableBody:
    def __init__(
        self,
        file: InputFile,
        layout: Layout,
        header: Row,
        title_rows: Sequence[Row],
        sample_rows: Sequence[Row],
        read_batches: BatchReader,
    ) -> None:
        """`sample_rows` are the first rows below `header`."""
        self.column_names = build_column_names(header, file)
        self._file = file
        self._header = header
        self._title_rows = title_rows
        self._read_batches = read_batches
        self._layout = layout
        self._named_width = get_named_width(self.column_names, default=len(header))
        header_line = layout.header_row or 0
        self._subheaders = list(_find_subheaders(header, header_line, sample_rows)) if header_line else []
        self._last_header_line = header_line + len(self._subheaders)
        data_rows = sample_rows[len(self._subheaders) :]
        self._row_width = infer_row_width(data_rows, header, self._named_width)
        self._roles = ColumnRoles(self.column_names, data_rows)
        self._total_detector = TotalDetector(file, self._roles, "," if layout.delimiter == ";" else ".")

    def read_content(self) -> Iterator[RawBatch | RejectedRow]:
        """Yield the body. The first total candidate triggers classification of all of them."""
        yield from self._subheaders
        scanner = self._create_scanner()
        total_reasons = None
        for scanned in scanner.scan_batches():
            batch = scanned.rows
            candidate_mask = self._find_total_candidates(scanned)
            if candidate_mask.true_count:
                if total_reasons is None:
                    total_reasons = self._classify_totals(scanned, candidate_mask)
                    total_lines = pa.array(total_reasons, pa.int64())
                total_mask = pc.is_in(batch.lines, total_lines)
                for line, row in batch.filter_rows(total_mask).iter_rows():
                    yield RejectedRow("total", line, format_row(row), total_reasons[line])
                batch = batch.drop_rows(total_mask)
            if len(batch):
                yield from self._split_bad_rows(batch)
        yield from scanner.notes
        if scanner.second_table:
            yield from self._reject_second_table(scanner.second_table)
        if scanner.has_rows_below_end_row:
            self._layout.notes.append(f"The rows below `end_row: {self._file.settings.end_row}` were not read.")

    def _create_scanner(self) -> TableScanner:
        is_delimited = self._layout.delimiter is not None
        header = TableHeader(
            self._header, self.column_names, self._last_header_line, self._roles.kinds, is_delimited, self._title_rows
        )
        return TableScanner(header, self._read_body_batches, self._file.settings, self._may_be_total)

    def _find_total_candidates(self, batch: ScannedBatch) -> pa.BooleanArray:
        return self._total_detector.find_candidates(batch.rows, is_first=batch.is_first, is_last=batch.is_last)

    def _classify_totals(self, first_with_candidates: ScannedBatch, first_mask: pa.BooleanArray) -> dict[int, str]:
        """Classify the candidates of the whole table, which takes further passes unless it is a single batch."""
        is_whole_table = first_with_candidates.is_first and first_with_candidates.is_last

        def read_table_batches() -> Iterator[GridBatch]:
            scan = [first_with_candidates] if is_whole_table else self._create_scanner().scan_batches()
            return (batch.rows for batch in scan if len(batch.rows))

        candidates = []
        first_data_line = math.inf if first_with_candidates.is_first else -math.inf
        last_data_line = -math.inf
        for batch in (
            [first_with_candidates] if first_with_candidates.is_last else self._create_scanner().scan_batches()
        ):
            candidate_mask = first_mask if batch is first_with_candidates else self._find_total_candidates(batch)
            candidates.append(batch.rows.filter_rows(candidate_mask))
            if data_lines := batch.rows.lines.filter(pc.invert(candidate_mask)):
                first_data_line = min(first_data_line, data_lines[0].as_py())
                last_data_line = data_lines[-1].as_py()
        data_span = (first_data_line, last_data_line)
        totals = self._total_detector.classify_candidates(merge_batches(candidates), data_span, read_table_batches)
        table = first_with_candidates.rows if is_whole_table else None
        return find_group_rows(self._file, self._roles, totals, table) | totals.reasons

    def _reject_second_table(self, table: SecondTable) -> Iterator[RejectedRow]:
        """Yield the titles of `table` as notes, and its header and every later row as bad rows."""
        header_reason = (
            f"this looks like the header of a second table; `end_row: {table.first_line - 1}` reads the first table, "
            f"and `header_row: {table.header_line}` reads the second"
        )
        row_reason = f"the row is below the header of a second table on line {table.header_line}"
        header_fixes = (
            Fix("Read the first table", {"end_row": table.first_line - 1}),
            Fix("Read the second table", {"header_row": table.header_line}),
        )
        for batch in self._read_body_batches():
            for line, row in batch.drop_rows(pc.less(batch.lines, table.first_line)).iter_rows():
                if line < table.header_line:
                    yield RejectedRow("note", line, format_row(row), "below the data")
                elif line == table.header_line:
                    yield RejectedRow("bad", line, format_row(row), header_reason, fixes=header_fixes)
                else:
                    yield RejectedRow("bad", line, format_row(row), row_reason)

    def _read_body_batches(self) -> Iterator[GridBatch]:
        for batch in self._read_batches(len(self._header)):
            if len(batch) and batch.get_line(0) <= self._last_header_line:
                batch = batch.slice_rows(pc.less_equal(batch.lines, self._last_header_line).true_count)
            batch = batch.drop_blank_rows()
            if len(batch):
                yield batch

    def _may_be_total(self, batch: GridBatch) -> bool:
        return bool(self._total_detector.find_candidates(batch, is_first=False, is_last=True).true_count)

    def _split_bad_rows(self, batch: GridBatch) -> Iterator[RawBatch | RejectedRow]:
        # For a row that fails several checks, the later reason is reported.
        reasons: dict[int, str] = {}
        if self._layout.delimiter is not None:
            if not self._file.settings.end_column:
                reasons.update(find_long_rows(batch, self._header, self._row_width))
            reasons.update(find_truncated_row(batch, self._row_width))
        if self._named_width > 1:
            reasons.update(find_repeated_headers(batch, self._header))
        for index, reason in sorted(reasons.items()):
            yield RejectedRow("bad", batch.get_line(index), format_row(batch.get_row(index)), reason)
        if reasons:
            batch = batch.drop_lines([batch.get_line(index) for index in reasons])
        yield self._build_raw_batch(batch)

    def _build_raw_batch(self, batch: GridBatch) -> RawBatch:
        """Name the columns of `batch`. An unnamed column is kept, as `column_N`, only if it has a value."""
        paths = {}
        for index, cells in enumerate(batch.columns):
            name = self.column_names[index] if index < len(self.column_names) else ""
            if name or cells.null_count < len(cells):
                check_cell_lengths(cells, self._file)
                paths[index] = (name or f"column_{index + 1}",)
        padded_mask = pc.less(batch.widths, self._named_width)
        return RawBatch(
            {path: batch.columns[index] for index, path in paths.items()},
            batch.lines,
            padded=padded_mask if padded_mask.true_count else None,
            native_fractions=frozenset(paths[index] for index in batch.native_fractions & paths.keys()),
            percentages=frozenset(paths[index] for index in batch.percentages & paths.keys()),
            formatted=frozenset(paths[index] for index in batch.formatted & paths.keys()),
        )


def _find_subheaders(header: Row, header_line: int, rows_below: Sequence[Row]) -> Iterator[RejectedRow]:
    """Yield the rows of units and the repetitions of `header` that immediately follow it."""
    for distance, row in enumerate(rows_below[:_MAX_SUBHEADER_ROWS], 1):
        if is_units_row(row, rows_below[distance:]):
            reason = "a row of units"
        elif is_repeated_header(row, header):
            reason = "a repeated header"
        else:
            return
        yield RejectedRow("header", header_line + distance, format_row(row), reason)
