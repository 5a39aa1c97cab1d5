"""Finds where a table ends: at `end_row`, at its notes, or at a second table."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from ingest_platform.config.layout import LayoutSettings
from ingest_platform.formats.layout.balances import is_balance_row
from ingest_platform.formats.layout.cells import ColumnKinds, Row, format_row, is_header_like
from ingest_platform.formats.layout.column_names import get_named_width
from ingest_platform.formats.layout.control_records import ControlRecordFilter
from ingest_platform.formats.layout.footers import MAX_NOTE_ROWS, TotalPredicate, find_notes_start, is_no_data_notice
from ingest_platform.formats.layout.invoices import find_invoice_summaries
from ingest_platform.formats.layout.rows import GridBatch, merge_batches
from ingest_platform.formats.layout.second_tables import MAX_TITLE_ROWS, SecondTable, find_second_table
from ingest_platform.formats.layout.stray_cells import find_stray_rows
from ingest_platform.formats.tables import RejectedRow

_BALANCE_SEARCH_ROW_COUNT = 2


class TableHeader(NamedTuple):
    cells: Row
    names: Row
    """The column names, which `column_names` may have replaced."""
    last_line: int
    """The line above the body, which is below any row of units."""
    kinds: ColumnKinds
    is_delimited: bool
    title_rows: Sequence[Row]


class ScannedBatch(NamedTuple):
    rows: GridBatch
    is_first: bool
    is_last: bool


class TableScanner:
    """One pass over the rows below a header. The attributes are complete once `scan_batches` is exhausted."""

    def __init__(
        self,
        header: TableHeader,
        read_batches: Callable[[], Iterator[GridBatch]],
        settings: LayoutSettings,
        may_be_total: TotalPredicate,
    ) -> None:
        self._header = header
        self._read_batches = read_batches
        self._end_row = settings.end_row
        self._keeps_totals = settings.total_rows == "keep"
        self._record_filter = ControlRecordFilter(header.cells, header.title_rows)
        self._may_be_total = may_be_total
        self._has_several_columns = get_named_width(header.names, default=len(header.cells)) > 1
        self.notes: list[RejectedRow] = []
        self.second_table: SecondTable | None = None
        self.has_rows_below_end_row = False

    def scan_batches(self) -> Iterator[ScannedBatch]:
        """Yield the data and total rows of the table."""
        pending = None
        is_first = True
        for batch in _merge_short_batches(self._extract_stray_rows(self._read_to_end_row())):
            if pending is None:
                pending = batch
            elif len(batch) < MAX_NOTE_ROWS or self._has_second_table_at_boundary(pending, batch):
                # The last batch must contain all the notes, and a second table's title together with its header.
                pending = merge_batches([pending, batch])
            elif second_table := self._find_second_table(pending):
                self.second_table = second_table
                break
            else:
                yield self._extract_non_data_rows(ScannedBatch(pending, is_first, is_last=False))
                pending = batch
                is_first = False
        if pending is not None:
            rows = self._trim_last_batch(pending, is_first)
            yield self._extract_non_data_rows(ScannedBatch(rows, is_first, is_last=True))

    def _read_to_end_row(self) -> Iterator[GridBatch]:
        for batch in self._read_batches():
            if self._end_row and batch.get_line(-1) > self._end_row:
                self.has_rows_below_end_row = True
                if batch.get_line(0) <= self._end_row:
                    yield batch.filter_rows(pc.less_equal(batch.lines, self._end_row))
                return
            yield batch

    def _extract_stray_rows(self, batches: Iterator[GridBatch]) -> Iterator[GridBatch]:
        """Move the rows whose only cell is outside the table to `notes`."""
        for batch in batches:
            mask = find_stray_rows(batch, self._header.names, self._header.kinds, self._header.is_delimited)
            if mask is None:
                yield batch
                continue
            for line, row in batch.filter_rows(mask).iter_rows():
                self.notes.append(RejectedRow("note", line, format_row(row), "outside the columns of the table"))
            if mask.false_count:
                yield batch.drop_rows(mask)

    def _find_second_table(self, batch: GridBatch) -> SecondTable | None:
        if self._end_row or not self._has_several_columns:
            return None
        return find_second_table(batch, self._header.cells, self._header.kinds)

    def _has_second_table_at_boundary(self, batch: GridBatch, next_batch: GridBatch) -> bool:
        margin = 2 * MAX_TITLE_ROWS
        tail_count = min(margin, len(batch))
        has_gap = next_batch.get_line(margin) - batch.get_line(-tail_count) > tail_count + margin
        if not has_gap and not is_header_like(batch.get_row(-1)) and not is_header_like(next_batch.get_row(0)):
            return False
        window = merge_batches([batch.slice_rows(-margin), next_batch.slice_rows(0, margin)])
        return self._find_second_table(window) is not None

    def _trim_last_batch(self, batch: GridBatch, is_first: bool) -> GridBatch:
        """Return the rows above the notes and any second table. A summary that passes as notes is not a table."""
        notes_start = self._find_notes_start(batch, is_first)
        if self.second_table is None and (second_table := self._find_second_table(batch)):
            is_in_notes = notes_start < len(batch) and batch.get_line(notes_start) <= second_table.header_line
            self.second_table = None if is_in_notes else second_table
        if self.second_table:
            self.notes = [note for note in self.notes if note.line < self.second_table.first_line]
            batch = batch.filter_rows(pc.less(batch.lines, self.second_table.first_line))
            notes_start = self._find_notes_start(batch, is_first)
        for line, row in batch.slice_rows(notes_start).iter_rows():
            self.notes.append(RejectedRow("note", line, format_row(row), "below the data"))
        return batch.slice_rows(0, notes_start)

    def _find_notes_start(self, batch: GridBatch, is_first: bool) -> int:
        if not self._has_several_columns:
            return len(batch)
        if is_first and is_no_data_notice(batch, self._header.last_line):
            return 0
        return find_notes_start(batch, self._header.kinds, self._may_be_total)

    def _extract_non_data_rows(self, batch: ScannedBatch) -> ScannedBatch:
        """Move control records, invoice summaries and balances to `notes`."""
        if not self._keeps_totals and self._has_several_columns and len(batch.rows):
            rejected_rows = self._record_filter.find_records(batch.rows, batch.is_first, batch.is_last)
            if batch.is_last and not rejected_rows:
                rejected_rows = find_invoice_summaries(batch.rows)
            if rejected_rows:
                self.notes += rejected_rows
                batch = batch._replace(rows=batch.rows.drop_lines([row.line for row in rejected_rows]))
        return self._extract_balances(batch)

    def _extract_balances(self, batch: ScannedBatch) -> ScannedBatch:
        """Move the balance rows at the table's start and end to `notes`."""
        all_indices = range(len(batch.rows))
        edge_indices: set[int] = set()
        if batch.is_first:
            edge_indices.update(all_indices[:_BALANCE_SEARCH_ROW_COUNT])
        if batch.is_last:
            edge_indices.update(all_indices[-_BALANCE_SEARCH_ROW_COUNT:])
        lines = []
        for index in sorted(edge_indices):
            row = batch.rows.get_row(index)
            if is_balance_row(row, self._header.names, self._header.kinds):
                lines.append(batch.rows.get_line(index))
                self.notes.append(RejectedRow("note", lines[-1], format_row(row), "an opening or closing balance"))
        return batch._replace(rows=batch.rows.drop_lines(lines)) if lines else batch


def _merge_short_batches(batches: Iterator[GridBatch]) -> Iterator[GridBatch]:
    """Merge consecutive batches so that only the last can have fewer than MAX_NOTE_ROWS rows, however long rows are."""
    group: list[GridBatch] = []
    for batch in batches:
        group.append(batch)
        if sum(map(len, group)) >= MAX_NOTE_ROWS:
            yield merge_batches(group) if len(group) > 1 else batch
            group = []
    if group:
        yield merge_batches(group)
