"""Refuses tables that are side by side, whose unrelated rows would otherwise be joined."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from ingest_platform.errors import Code, DeliveryRejectedError, format_location
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.cells import Row, infer_column_kinds
from ingest_platform.formats.layout.column_letters import format_column_letters
from ingest_platform.formats.layout.rules import Rule, apply_rules


class _ColumnBlock:
    """Consecutive columns between columns that have neither a name nor values."""

    def __init__(self, indices: list[int], header: Row, rows: Sequence[Row]) -> None:
        self.start = indices[0]
        self.end = indices[-1] + 1
        self.names = header[self.start : self.end]
        block_rows = [row[self.start : self.end] for row in rows]
        self.height = max((number for number, row in enumerate(block_rows, 1) if any(row)), default=0)
        kinds = infer_column_kinds(block_rows)
        self.starts_with_labels = kinds.get(0) in ("text", "date")
        self.has_numbers = "number" in kinds.values()


class _BlockPair:
    def __init__(self, left: _ColumnBlock, right: _ColumnBlock) -> None:
        self._left = left
        self._right = right

    def has_single_column(self) -> bool:
        return len(self._left.names) < 2 or len(self._right.names) < 2

    def repeats_first_name(self) -> bool:
        return self._left.names[0] == self._right.names[0]

    def lacks_labels_or_numbers(self) -> bool:
        return not (self._right.starts_with_labels and self._right.has_numbers and self._left.has_numbers)

    def has_labels_in_both(self) -> bool:
        return self._left.starts_with_labels

    def has_different_heights(self) -> bool:
        return self._left.height != self._right.height


# True means that the blocks are separate tables. If no rule applies, the empty column is only a spacer.
_ADJACENT_TABLE_RULES: Sequence[Rule[_BlockPair]] = (
    Rule("single column", _BlockPair.has_single_column, False),
    Rule("repeats the first name", _BlockPair.repeats_first_name, True),
    Rule("no labels or no numbers of its own", _BlockPair.lacks_labels_or_numbers, False),
    Rule("labels and numbers in both", _BlockPair.has_labels_in_both, True),
    Rule("different heights", _BlockPair.has_different_heights, True),
)


def check_single_table(
    header: Row, header_line: int, rows_below: Sequence[Row], file: InputFile, start_column: int
) -> None:
    """Raise AMBIGUOUS_LAYOUT if an empty column separates two tables, unless settings or an earlier load decided."""
    if all(header) or file.settings.end_column or file.settings.column_names or file.context.was_accepted:
        return

    def is_used(index: int) -> bool:
        return bool(header[index]) or any(index < len(row) and row[index] for row in rows_below)

    blocks = []
    for is_block, indices in groupby(range(len(header)), is_used):
        if is_block:
            blocks.append(_ColumnBlock(list(indices), header, rows_below))
    for left, right in pairwise(blocks):
        if apply_rules(_ADJACENT_TABLE_RULES, _BlockPair(left, right), default=False):
            left_end = format_column_letters(start_column + left.end - 1)
            right_start = format_column_letters(start_column + right.start)
            last_column = format_column_letters(start_column + blocks[-1].end - 1)
            raise DeliveryRejectedError(
                Code.AMBIGUOUS_LAYOUT,
                f"a second table seems to start in column {right_start}, next to the first.",
                format_location(file.name, header_line),
                f"Set `end_column: {left_end}` to read the first, `start_column: {right_start}` to read the second, "
                f"or `end_column: {last_column}` if they are one table.",
                [
                    Fix("Read the left table", {"end_column": left_end}),
                    Fix("Read the right table", {"start_column": right_start}),
                    Fix("Read both as one table", {"end_column": last_column}),
                ],
            )
