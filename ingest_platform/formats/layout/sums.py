"""Sums the rows around total candidates. Floats suffice, because the sums are compared and never stored."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from operator import add, sub

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.formats.layout.rows import GridBatch
from ingest_platform.formats.layout.sum_screen import MIN_SUMMED_ROWS
from ingest_platform.parsers.numbers import NumberParser

_MIN_SIGNIFICANT_DIGITS = 6
_CURRENCY_CODE_PATTERN = r"^[A-Z]{3} ?| ?[A-Z]{3}$"


@dataclass
class ColumnSums:
    """The sum and the count of non-zero values of each summed column, over a set of rows."""

    sums: list[float]
    counts: list[float]

    def __add__(self, other: ColumnSums) -> ColumnSums:
        sums = list(map(add, self.sums, other.sums, strict=True))
        return ColumnSums(sums, list(map(add, self.counts, other.counts, strict=True)))

    def __sub__(self, other: ColumnSums) -> ColumnSums:
        sums = list(map(sub, self.sums, other.sums, strict=True))
        return ColumnSums(sums, list(map(sub, self.counts, other.counts, strict=True)))

    def find_matches(self, group: ColumnSums, min_row_count: int) -> list[float]:
        """Return the non-zero values that equal their column's sum in `group` over at least `min_row_count` rows."""
        matches = []
        for value, group_sum, count in zip(self.sums, group.sums, group.counts, strict=True):
            if value and count >= min_row_count and is_close(value, group_sum, count):
                matches.append(value)
        return matches

    def is_zero_sum(self) -> bool:
        """Return True if there are non-zero values, and they sum to zero in every column."""
        return any(self.counts) and all(abs(column_sum) < 1e-6 for column_sum in self.sums)


def is_significant_match(matches: Iterable[float]) -> bool:
    """Return True if `matches` have so many digits that a data row would match with a probability of 1e-6."""
    digit_count = sum(len(f"{abs(value):.6f}".replace(".", "").strip("0")) for value in matches)
    return digit_count >= _MIN_SIGNIFICANT_DIGITS


def is_close(value: float, group_sum: float, count: float) -> bool:
    """Compare with a tolerance for `count` values that were each rounded to two decimal places."""
    if value.is_integer() and group_sum.is_integer():
        tolerance = 1e-9
    else:
        tolerance = min(0.006 * math.sqrt(count + 1), abs(value) / 1000)
    return math.isclose(value, group_sum, rel_tol=1e-12, abs_tol=tolerance)


def _is_rounded(value: float, exact_value: float) -> bool:
    """Return True if `value` is `exact_value`, rounded to the decimal places of `value`."""
    decimal_places = len(f"{value:.6f}".rstrip("0").partition(".")[2])
    return abs(value - exact_value) <= 0.501 / 10.0**decimal_places


class TableSums:
    """The sums of `columns`, computed in one pass. A data row here is any row that is not in `candidate_lines`."""

    def __init__(
        self, batches: Iterable[GridBatch], candidate_lines: pa.Int64Array, columns: list[int], decimal_separator: str
    ) -> None:
        self._decimal_separators = dict.fromkeys(columns, decimal_separator)
        self.zero = ColumnSums([0.0] * len(columns), [0.0] * len(columns))
        self.candidate_values: list[ColumnSums] = []
        self.sums_above_candidates: list[ColumnSums] = []
        """For each candidate, the sums of the data rows above it."""
        self.data_sums = self.zero
        self.data_row_count = 0
        self.max_magnitudes = [0.0] * len(columns)
        """The largest absolute value of each column among the data rows."""
        for batch in batches:
            self._add_batch(batch, pc.is_in(batch.lines, candidate_lines))

    def has_means(self, candidate_index: int) -> bool:
        """Return True if a candidate's values are the means of the data rows, in two columns or with a fraction."""
        if self.data_row_count < MIN_SUMMED_ROWS:
            return False
        values = self.candidate_values[candidate_index].sums
        matches = []
        for value, column_sum, count in zip(values, self.data_sums.sums, self.data_sums.counts, strict=True):
            if 0 < value < 1 and math.isclose(value + column_sum, 1, abs_tol=0.001):
                # The shares add up to 100% only with this row, so it is a category.
                return False
            # A spreadsheet's mean includes zeros and excludes blank cells, and `count` excludes both.
            if value and count and any(_is_rounded(value, column_sum / size) for size in (count, self.data_row_count)):
                matches.append(value)
        is_significant = len(matches) > 1 or not all(value.is_integer() for value in matches)
        return is_significant and 2 * len(matches) > sum(map(bool, values))

    def parse_rows(self, batch: GridBatch) -> list[tuple[float, ...]]:
        """Return the values of the summed columns in each row of `batch`."""
        columns = [
            parse_amounts(batch.columns[column], separator)[0] for column, separator in self._decimal_separators.items()
        ]
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def _add_batch(self, batch: GridBatch, candidate_mask: pa.BooleanArray) -> None:
        columns = [self._parse_column(batch, column, candidate_mask) for column in self._decimal_separators]
        candidate_columns = [values.filter(candidate_mask) for values in columns]
        self.candidate_values += _transpose_sums(candidate_columns, list(map(_flag_non_zero, candidate_columns)))
        data_columns = [pc.if_else(candidate_mask, 0.0, values) for values in columns]
        for index, values in enumerate(data_columns):
            self.max_magnitudes[index] = max(self.max_magnitudes[index], pc.max(pc.abs(values)).as_py())
        # Sample the running sums at each candidate and at the last row.
        indices = pa.concat_arrays([pc.indices_nonzero(candidate_mask), pa.array([len(batch) - 1], pa.uint64())])
        *running_sums, batch_sums = _transpose_sums(
            [pc.cumulative_sum(values).take(indices) for values in data_columns],
            [pc.cumulative_sum(_flag_non_zero(values)).take(indices) for values in data_columns],
        )
        self.sums_above_candidates += [self.data_sums + sums for sums in running_sums]
        self.data_sums += batch_sums
        self.data_row_count += candidate_mask.false_count

    def _parse_column(self, batch: GridBatch, column: int, candidate_mask: pa.BooleanArray) -> pa.DoubleArray:
        cells = batch.columns[column]
        if candidate_mask.true_count:
            # A total may name the currency that its column omits.
            cells = pc.replace_with_mask(cells, candidate_mask, strip_currency_codes(cells.filter(candidate_mask)))
        values, self._decimal_separators[column] = parse_amounts(cells, self._decimal_separators[column])
        return values


def strip_currency_codes(cells: pa.StringArray) -> pa.StringArray:
    return pc.replace_substring_regex(cells, _CURRENCY_CODE_PATTERN, "")


def parse_amounts(cells: pa.StringArray, preferred_separator: str) -> tuple[pa.DoubleArray, str]:
    """Parse with the decimal separator that accepts the most `cells`, and return it too. Invalid cells are zero."""
    parser = NumberParser(cells, "")
    separators = dict.fromkeys((preferred_separator, *parser.conventions))
    results = {separator: parser.parse_values(separator).values for separator in separators}
    best_separator = min(results, key=lambda separator: results[separator].null_count)
    return results[best_separator].cast(pa.float64(), safe=False).fill_null(0.0), best_separator


def _flag_non_zero(values: pa.DoubleArray) -> pa.DoubleArray:
    return pc.not_equal(values, 0).cast(pa.float64())


def _transpose_sums(sum_columns: list[pa.DoubleArray], count_columns: list[pa.DoubleArray]) -> list[ColumnSums]:
    """Convert one array per column to one ColumnSums per row."""
    sum_rows = zip(*(column.to_pylist() for column in sum_columns), strict=True)
    count_rows = zip(*(column.to_pylist() for column in count_columns), strict=True)
    return [ColumnSums(list(sums), list(counts)) for sums, counts in zip(sum_rows, count_rows, strict=True)]
