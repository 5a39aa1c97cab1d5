"""Finds the summary below an invoice's line items: a subtotal, adjustments such as tax, and the resulting total."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import pyarrow as pa

from ingest_platform.formats.layout.cells import Row, classify_cell, count_non_empty, format_row
from ingest_platform.formats.layout.invoice_labels import CLOSING_WORDS, SummaryRole, classify_summary_label
from ingest_platform.formats.layout.rows import GridBatch
from ingest_platform.formats.layout.sums import is_close, parse_amounts, strip_currency_codes
from ingest_platform.formats.layout.total_labels import is_subtotal_label
from ingest_platform.formats.tables import RejectedRow

_TAIL_ROW_COUNT = 4
_MAX_SUMMARY_ROWS = 12
_ROUNDING_TOLERANCE = 0.021


class _SummaryRow(NamedTuple):
    line: int
    cells: Row
    role: SummaryRole | None
    label_column: int


def find_invoice_summaries(batch: GridBatch) -> list[RejectedRow]:
    """Return the summary rows of each invoice in `batch`, the table's last, if it ends with a summary."""
    if not _has_total_in_tail(batch):
        return []
    if not _find_summaries(batch.slice_rows(-2 * _MAX_SUMMARY_ROWS), verifies_items=False):
        return []
    rows = _find_summaries(batch, verifies_items=True)
    return [RejectedRow("total", row.line, format_row(row.cells), "part of an invoice's summary") for row in rows]


def _has_total_in_tail(batch: GridBatch) -> bool:
    """Reject most tables without compiling a pattern."""
    cells = [cell for column in batch.columns for cell in column[-_TAIL_ROW_COUNT:].to_pylist() if cell]
    if not any(map(" ".join(cells).lower().__contains__, CLOSING_WORDS)):
        return False
    return any(classify_summary_label(cell) == "total" for cell in cells if classify_cell(cell) == "text")


def _find_summaries(batch: GridBatch, *, verifies_items: bool) -> list[_SummaryRow]:
    rows = [_classify_row(line, cells) for line, cells in batch.iter_rows()]
    summary_rows: list[_SummaryRow] = []
    items_start = 0
    index = 1
    while index < len(rows):
        summary = _match_summary(rows, index) if rows[index].role else []
        if summary and (not verifies_items or _follows_line_items(summary[0], rows[items_start:index])):
            summary_rows += summary
            items_start = index + len(summary)
        index += len(summary) + 1
    return summary_rows


def _classify_row(line: int, cells: Row) -> _SummaryRow:
    for column, cell in enumerate(cells):
        if classify_cell(cell) == "text" and (role := classify_summary_label(cell)):
            return _SummaryRow(line, cells, role, column)
    return _SummaryRow(line, cells, None, 0)


def _match_summary(rows: Sequence[_SummaryRow], start: int) -> list[_SummaryRow]:
    """Return the rows of the summary that starts at `start`, or else an empty list."""
    item = rows[start - 1]
    if item.role == "total":
        return []
    block = list(_iter_block(rows[start : start + _MAX_SUMMARY_ROWS], item.cells))
    total_indices = [index for index, row in enumerate(block) if row.role == "total"]
    if not total_indices:
        return []
    if total_indices[0] > 0:
        # Without a subtotal, an adjustment is a line item unless its label is in a column of numbers.
        is_outside_items = all(_has_label_in_number_column(row, item.cells) for row in block)
        return block[: total_indices[-1] + 1] if is_outside_items else []
    amounts = _parse_block_amounts(block)
    end = 0
    for opening, closing in pairwise(total_indices):
        if not _is_adjusted_total(block[opening : closing + 1], amounts[opening : closing + 1]):
            break
        end = closing
    is_table_end = start + len(block) == len(rows)
    # A receipt states the tax that its total includes, or the payment, below that total.
    if is_table_end and end == total_indices[-1] and all(row.role == "tax" or end for row in block[end + 1 :]):
        end = len(block) - 1
    summary = block[: end + 1]
    return summary if any(row.role != "total" for row in summary) else []


def _follows_line_items(opening: _SummaryRow, rows_above: Sequence[_SummaryRow]) -> bool:
    """Reject a list of metrics such as `Orders | 12` above `Subtotal | 100`, whose values are unrelated."""
    if count_non_empty(opening.cells) < count_non_empty(rows_above[-1].cells):
        return True
    items = [row for row in reversed(rows_above) if row.role != "total"]
    opening_amount, *amounts = _parse_block_amounts([opening, *items])
    return any(is_close(opening_amount, item_sum, count) for count, item_sum in enumerate(accumulate(amounts), 1))


def _iter_block(rows: Sequence[_SummaryRow], item: Row) -> Iterator[_SummaryRow]:
    """Yield the leading `rows` that may be part of a summary below the line item `item`."""
    for row in rows:
        own_labels = [
            cell
            for cell, item_cell in zip(row.cells, item, strict=True)
            if classify_cell(cell) in ("text", "date") and cell != item_cell and not _is_amount(cell)
        ]
        if not _has_label_in_number_column(row, item):
            if len(own_labels) > 1:
                return
            if row.role is None and (not own_labels or count_non_empty(row.cells) >= count_non_empty(item)):
                return
        yield row


def _has_label_in_number_column(row: _SummaryRow, item: Row) -> bool:
    """The first column is excluded, because it may hold the number of an item or of its invoice."""
    return row.label_column > 0 and classify_cell(item[row.label_column]) == "number"


def _is_amount(cell: str) -> bool:
    """Match a currency code, with or without a number, and `Free`."""
    if cell.lower() == "free":
        return True
    return bool(re.fullmatch(r"[-\d.,' ]*[A-Z]{3}[-\d.,' ]*", cell)) and not classify_summary_label(cell)


def _parse_block_amounts(block: Sequence[_SummaryRow]) -> list[float]:
    """Parse the last column in which the first row has a digit."""
    columns = [column for column, cell in enumerate(block[0].cells) if re.search(r"\d", cell)]
    cells = pa.array([row.cells[max(columns, default=0)] or None for row in block], pa.string())
    return list(parse_amounts(strip_currency_codes(cells), ".")[0].to_pylist())


def _is_adjusted_total(rows: Sequence[_SummaryRow], amounts: Sequence[float]) -> bool:
    """`rows` and `amounts` are those of a total, of the adjustments below it, and of the next total."""
    opening_row, *adjustments, closing_row = rows
    opening, *changes, closing = amounts
    if not opening or (adjustments and not any(row.role for row in adjustments)):
        return False
    if closing and abs(sum(changes) - closing) <= _ROUNDING_TOLERANCE:
        # The rows are a group of their own, such as the expenses below a total of revenue.
        return False
    has_only_known_labels = bool(adjustments) and all(row.role for row in adjustments)
    if has_only_known_labels and _is_subtotal(opening_row) and not _is_subtotal(closing_row):
        # The subtotal may be that of the last section only, so the amounts need not add up.
        return True
    results = {opening}
    for row, change in zip(adjustments, changes, strict=True):
        # A discount may lack its sign, and a tax may be included in the prices.
        factors = (1, -1, 0) if row.role == "tax" else (1, -1)
        results = {result + factor * change for result in results for factor in factors}
    return any(abs(result - closing) <= _ROUNDING_TOLERANCE for result in results)


def _is_subtotal(row: _SummaryRow) -> bool:
    return is_subtotal_label(row.cells[row.label_column])
