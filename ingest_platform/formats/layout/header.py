"""Finds the header among the first rows of a grid."""

from collections.abc import Sequence

from ingest_platform.errors import Code, DeliveryRejectedError, format_location
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.cells import (
    VALUE_KINDS,
    Row,
    classify_cell,
    count_non_empty,
    has_text_above_values,
    infer_column_kinds,
    is_header_like,
)
from ingest_platform.formats.layout.control_records import is_narrow_header_record
from ingest_platform.formats.layout.header_rules import (
    HEADER_RULES,
    HeaderCandidate,
    follows_blank_row,
    may_replace_header,
)
from ingest_platform.formats.layout.header_words import is_common_column_name, is_year
from ingest_platform.formats.layout.rules import Rule, apply_rules

_MAX_PREAMBLE_ROWS = 100
_MAX_SINGLE_COLUMN_TITLE_ROWS = 8


class _SelectedRow:
    """The row selected as the header, compared with the rows below it."""

    def __init__(self, row: Row, rows_below: Sequence[Row]) -> None:
        self._row = row
        self._kinds = infer_column_kinds(rows_below, min_cell_count=min(count_non_empty(row), 2))
        self.values = []
        """The numbers and dates that have the same kind as their column."""
        for index, cell in enumerate(row):
            kind = classify_cell(cell)
            if kind in VALUE_KINDS and kind == self._kinds.get(index):
                self.values.append(cell)

    def has_only_years(self) -> bool:
        return all(map(is_year, self.values))

    def has_consecutive_numbers(self) -> bool:
        """Match week numbers and the like, counted from 0 or 1."""
        numbers = [str(number) for number in range(len(self.values) + 1)]
        return len(self.values) > 2 and self.values in (numbers[:-1], numbers[1:])

    def is_above_values(self) -> bool:
        return has_text_above_values(self._row, self._kinds)


# True means that the selected row is a header. If no rule applies, it looks like data.
_CONFIRMATION_RULES: Sequence[Rule[_SelectedRow]] = (
    Rule("no value like those below", lambda selected: not selected.values, True),
    Rule("years", _SelectedRow.has_only_years, True),
    Rule("consecutive numbers", _SelectedRow.has_consecutive_numbers, True),
    Rule("text above numbers or dates", _SelectedRow.is_above_values, True),
)


class _SingleColumnCandidate:
    """The row at `index` of a single-column table, which may be the header below a title."""

    def __init__(self, rows: Sequence[Row], index: int) -> None:
        self._cells_above = ["".join(row) for row in rows[:index] if any(row)]
        self._cell = "".join(rows[index])
        self._kinds_below = infer_column_kinds(rows[index + 1 :], min_cell_count=1)
        self.follows_blank_row = follows_blank_row(rows, index)

    def is_in_data(self) -> bool:
        """Match a value, the last row, and any row below a value or a column name."""
        if not self._kinds_below or any(classify_cell(cell) != "text" for cell in (*self._cells_above, self._cell)):
            return True
        return any(map(is_common_column_name, self._cells_above))

    def is_column_name(self) -> bool:
        return is_common_column_name(self._cell)

    def is_detached_or_above_values(self) -> bool:
        return self.follows_blank_row or self.is_above_values()

    def is_above_values(self) -> bool:
        return not VALUE_KINDS.isdisjoint(self._kinds_below.values())


# True means that the candidate is the header. If no rule applies to any row, the first row is.
_SINGLE_COLUMN_RULES: Sequence[Rule[_SingleColumnCandidate]] = (
    Rule("in the data", _SingleColumnCandidate.is_in_data, False),
    Rule("common name", _SingleColumnCandidate.is_column_name, _SingleColumnCandidate.is_detached_or_above_values),
    Rule("below a blank row", lambda candidate: candidate.follows_blank_row, _SingleColumnCandidate.is_above_values),
)


def find_header_index(rows: Sequence[Row], file: InputFile) -> int:
    """Return the index of the header in `rows`, of which at least one must not be blank."""
    header_index, *later_indices = _list_candidate_indices(rows)
    for index in later_indices:
        if not may_replace_header(rows, header_index, index):
            continue
        if apply_rules(HEADER_RULES, HeaderCandidate(rows, header_index, index), default=False):
            header_index = index
    header = rows[header_index]
    rows_below = rows[header_index + 1 :]
    if rows_below and not file.context.was_accepted and is_narrow_header_record(header, rows_below[0]):
        raise DeliveryRejectedError(
            Code.AMBIGUOUS_LAYOUT,
            "this row is a header record, and no row names the columns of the detail records.",
            format_location(file.name, header_index + 1),
            "Set `header_row: 0`, and `column_names` with one name for each cell of a detail record.",
        )
    if apply_rules(_CONFIRMATION_RULES, _SelectedRow(header, rows_below), default=False):
        return header_index
    if _follows_index_header(rows, header_index):
        return header_index - 1
    line = header_index + 1
    cause = "this row looks like data, so the table may have no header."
    remedy = f"Set `header_row: 0` with `column_names`, or `header_row: {line}` if these are names."
    fixes = [
        Fix("Read every row as data", {"header_row": 0}),
        Fix(f"Use row {line} as column names", {"header_row": line}),
    ]
    raise DeliveryRejectedError(Code.AMBIGUOUS_LAYOUT, cause, format_location(file.name, line), remedy, fixes)


def fill_merged_names(header: Row, row_above: Row, rows_below: Sequence[Row]) -> Row:
    """Fill the empty cells of `header` from `row_above`, which holds the names of vertically merged cells."""
    if all(header) or not is_header_like(row_above):
        return header
    kinds = infer_column_kinds(rows_below)
    names = list(header)
    for index, name_above in enumerate(row_above[: len(names)]):
        if not names[index] and index in kinds:
            names[index] = name_above
    return names


def _list_candidate_indices(rows: Sequence[Row]) -> list[int]:
    """Return the indices of the rows of several cells or, for a single-column table, of its header."""
    non_blank_indices = [index for index, row in enumerate(rows) if any(row)]
    wide_indices = [index for index in non_blank_indices if count_non_empty(rows[index]) > 1]
    if not wide_indices:
        return [_find_single_column_header(rows, non_blank_indices)]
    if len(wide_indices) == 1 and _is_outlier_row(rows, wide_indices[0], non_blank_indices):
        return non_blank_indices[:1]
    return wide_indices[:_MAX_PREAMBLE_ROWS]


def _find_single_column_header(rows: Sequence[Row], non_blank_indices: list[int]) -> int:
    for index in non_blank_indices[1:_MAX_SINGLE_COLUMN_TITLE_ROWS]:
        if apply_rules(_SINGLE_COLUMN_RULES, _SingleColumnCandidate(rows, index), default=False):
            return index
    return non_blank_indices[0]


def _is_outlier_row(rows: Sequence[Row], index: int, non_blank_indices: list[int]) -> bool:
    """Return True if the only row of several cells belongs to a single column, and is not a header below titles."""
    if index == non_blank_indices[0] or follows_blank_row(rows, index):
        return False
    return index != non_blank_indices[-1] or not is_header_like(rows[index])


def _follows_index_header(rows: Sequence[Row], index: int) -> bool:
    """Match a header such as `,value` above `index`, which a data frame writes for its unnamed index column."""
    if index == 0:
        return False
    row_above = rows[index - 1]
    return any(row_above) and len(row_above) == len(rows[index]) and not row_above[0]
