"""The rules that decide whether a candidate row is a total: first from its labels, then from column sums."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ingest_platform.formats.layout.cells import Row, classify_cell
from ingest_platform.formats.layout.roles import ColumnRoles
from ingest_platform.formats.layout.rules import Rule
from ingest_platform.formats.layout.sum_screen import MIN_MATCHING_COLUMNS, MIN_SUMMED_ROWS
from ingest_platform.formats.layout.sums import ColumnSums, TableSums, is_significant_match
from ingest_platform.formats.layout.total_labels import (
    has_total_affix,
    has_total_suffix,
    is_mean_label,
    is_subtotal_label,
    is_summary_label,
    is_total_label,
    is_unambiguous_total_label,
)
from ingest_platform.parsers.shapes import is_blank

type LineSpan = tuple[float, float]
"""The first and last line that is not a candidate. A candidate outside the span is at the table's edge."""


def is_total_label_in_column(label: str, column: int, roles: ColumnRoles) -> bool:
    """In a column of dates or numbers, a label such as `Total January` also counts."""
    return is_total_label(label) or (roles.kinds.get(column) != "text" and has_total_affix(label))


def has_currency_cell(row: Row) -> bool:
    return any(_is_currency_after_amount(row, column) for column in range(len(row)))


def _is_currency_after_amount(row: Row, column: int) -> bool:
    return column > 0 and bool(re.fullmatch("[A-Z]{3}", row[column])) and classify_cell(row[column - 1]) == "number"


class TotalCandidate:
    """A row that may be a total. `index` is its index among the table's candidates."""

    def __init__(self, index: int, line: int, row: Row, data_span: LineSpan, roles: ColumnRoles) -> None:
        self.index = index
        self.line = line
        self.roles = roles
        self._row = row
        first_data_line, last_data_line = data_span
        self.is_on_top = line < first_data_line
        self.is_at_edge = not first_data_line < line < last_data_line
        self.is_at_bottom = line > last_data_line
        self.labels: list[str] = []
        """The cells that distinguish this row from others."""
        self.total_label: str | None = None
        """The first of `labels` that is a total label."""
        self.has_prefixed_peers = False
        """Whether several rows are labelled like `Total France`, and may all be subtotals."""
        self._has_identifier_label = False
        """Whether `total_label` is in a text column and is spelled like an identifier, such as `SUM_2026`."""
        for column in roles.label_columns:
            label = row[column]
            if classify_cell(label) in ("blank", "number") or label == roles.constants.get(column):
                continue
            if self.is_at_bottom and _is_currency_after_amount(row, column):
                continue
            self.labels.append(label)
            if self.total_label is None and is_total_label_in_column(label, column, roles):
                self.total_label = label
                self._has_identifier_label = "_" in label and roles.kinds.get(column) == "text"

    def has_only_total_label(self) -> bool:
        return self.labels == [self.total_label] and not self._has_identifier_label

    def has_unambiguous_label(self) -> bool:
        return is_unambiguous_total_label(self.total_label or "")

    def omits_other_labels(self) -> bool:
        return self.has_only_total_label() and self._has_blank_label()

    def has_total_label_as_date(self) -> bool:
        cells = [self._row[column] for column, kind in self.roles.kinds.items() if kind == "date"]
        return any(map(is_total_label, cells)) and not self.has_date()

    def is_subtotal_of_non_additive_columns(self) -> bool:
        if not is_subtotal_label(self.total_label or ""):
            return False
        return not any(map(self.roles.has_additive_name, self.roles.additive_indices))

    def is_subtotal_without_peers(self) -> bool:
        """Return True if the labels suffice for a row between data rows that is the only one to match its sums."""
        if self.total_label is None:
            return bool(self.labels)
        return self.has_only_total_label() or is_subtotal_label(self.total_label)

    def may_be_grand_total(self) -> bool:
        if not self.is_at_edge:
            return False
        if self.has_only_total_label():
            return not is_subtotal_label(self.labels[0])
        return not self.labels or self.has_summary_label()

    def is_unnamed_edge_row(self) -> bool:
        return self.is_at_edge and is_blank(self._row[self.roles.name_column])

    def has_summary_label(self) -> bool:
        return self.is_at_edge and len(self.labels) == 1 and is_summary_label(self.labels[0])

    def has_mean_label(self) -> bool:
        return self.is_at_bottom and len(self.labels) == 1 and is_mean_label(self.labels[0])

    def has_date(self) -> bool:
        return any(classify_cell(label) == "date" for label in self.labels)

    def has_record_number(self) -> bool:
        """Match a row that has every label, of which the first is a number such as an order ID."""
        column = self.roles.label_columns[0]
        has_number = self.roles.kinds.get(column) == classify_cell(self._row[column]) == "number"
        return has_number and bool(self.labels) and not self._has_blank_label()

    def has_affix_in_only_label_column(self) -> bool:
        return len(self.roles.label_columns) == 1 and any(map(has_total_affix, self.labels))

    def has_subtotal_label(self) -> bool:
        """Match `Brand Total`. `Total Wine` needs peers or, with several label columns, a blank one."""
        if len(self.roles.label_columns) == 1:
            return self.has_prefixed_peers or any(map(has_total_suffix, self.labels))
        return self._has_blank_label() and any(map(has_total_affix, self.labels))

    def _has_blank_label(self) -> bool:
        return any(is_blank(self._row[column]) for column in self.roles.label_columns)


class TableTotals(NamedTuple):
    candidates: list[TotalCandidate]
    reasons: dict[int, str]
    """The reason for each total among `candidates`, by line number."""
    compute_sums: Callable[[], TableSums]
    """Reads the table at most once."""


# True means that the labels alone identify a total. Otherwise SUM_RULES decide.
LABEL_RULES: Sequence[Rule[TotalCandidate]] = (
    Rule("no total label", lambda candidate: candidate.total_label is None, False),
    Rule("total label in place of the date", TotalCandidate.has_total_label_as_date, True),
    Rule("subtotal label, no column adds up", TotalCandidate.is_subtotal_of_non_additive_columns, True),
    Rule("between data rows", lambda candidate: not candidate.is_at_edge, False),
    Rule("total label with other labels blank", TotalCandidate.omits_other_labels, True),
    Rule("unambiguous total label", TotalCandidate.has_unambiguous_label, True),
)


class SumComparison:
    """A candidate's `values`, compared with the sums of one `group` of rows that it may total."""

    def __init__(self, candidate: TotalCandidate, values: ColumnSums, group: ColumnSums, follows_total: bool) -> None:
        self.candidate = candidate
        self._values = values
        self._group = group
        self._follows_total = follows_total
        self._matches = values.find_matches(group, min_row_count=1)
        self._multi_row_matches = values.find_matches(group, min_row_count=2)
        self._additive_count = sum(values.counts[index] for index in candidate.roles.additive_indices)

    def matches_any_rows(self) -> bool:
        is_zero_total = not any(self._values.counts) and self._group.is_zero_sum()
        return is_zero_total or self._has_enough_matches(self._matches)

    def matches_several_rows(self) -> bool:
        return self._has_enough_matches(self._multi_row_matches)

    def matches_as_subtotal(self) -> bool:
        """A subtotal of a single row is accepted only after another total."""
        return self._has_enough_matches(self._matches if self._follows_total else self._multi_row_matches)

    def matches_significantly(self) -> bool:
        return is_significant_match(self._multi_row_matches)

    def is_unnamed_top_row_with_all_matches(self) -> bool:
        if not self.candidate.is_on_top or not self.candidate.is_unnamed_edge_row():
            return False
        return len(self._matches) > 1 and len(self._matches) == sum(self._values.counts)

    def is_unlabelled_last_row_with_all_matches(self) -> bool:
        """Match the total of a single row. One matching value is enough only if the row lacks its date."""
        if not self.candidate.is_at_bottom or self.candidate.labels:
            return False
        roles = self.candidate.roles
        min_count = 1 if roles.kinds.get(roles.label_columns[0]) == "date" else MIN_MATCHING_COLUMNS
        return self.candidate.is_unnamed_edge_row() and min_count <= len(self._matches) == sum(self._values.counts)

    def is_unnamed_edge_row_with_several_matches(self) -> bool:
        match_count = len(self._multi_row_matches)
        if match_count < 2 or not self.candidate.is_unnamed_edge_row():
            return False
        return self.candidate.is_on_top or match_count >= self._additive_count

    def is_last_row_with_several_sums(self) -> bool:
        """A row with its own date or number is excluded, because small counts often add up by chance."""
        if not self.candidate.is_at_bottom or len(self._matches) < MIN_MATCHING_COLUMNS:
            return False
        if self.candidate.has_date() or self.candidate.has_record_number():
            return False
        return bool(self._values.find_matches(self._group, MIN_SUMMED_ROWS)) and self._has_enough_matches(self._matches)

    def is_last_row_with_affix_and_sum(self) -> bool:
        """Match `Total spend this month`, whose label alone could be a name."""
        if not self.candidate.is_at_bottom or not any(map(has_total_affix, self.candidate.labels)):
            return False
        return len(self._values.find_matches(self._group, MIN_SUMMED_ROWS)) >= max(self._additive_count, 1)

    def _has_enough_matches(self, matches: Sequence[float]) -> bool:
        # A third of the columns is enough, because metrics such as reach are not additive whatever their name.
        return bool(matches) and (3 * len(matches) >= self._additive_count or is_significant_match(matches))


# True means that the candidate is the total of the group. The weaker its labels, the more sums must match.
SUM_RULES: Sequence[Rule[SumComparison]] = (
    Rule("total label", lambda comparison: comparison.candidate.total_label, SumComparison.matches_any_rows),
    Rule("unnamed top row, all values match", SumComparison.is_unnamed_top_row_with_all_matches, True),
    Rule("unlabelled last row, all values match", SumComparison.is_unlabelled_last_row_with_all_matches, True),
    Rule("last row, sums of three rows in two columns", SumComparison.is_last_row_with_several_sums, True),
    Rule("last row, total affix, sum of three rows", SumComparison.is_last_row_with_affix_and_sum, True),
    Rule(
        "summary label", lambda comparison: comparison.candidate.has_summary_label(), SumComparison.matches_several_rows
    ),
    Rule("no labels", lambda comparison: not comparison.candidate.labels, SumComparison.matches_several_rows),
    Rule(
        "subtotal label",
        lambda comparison: comparison.candidate.has_subtotal_label(),
        SumComparison.matches_as_subtotal,
    ),
    Rule(
        "unnamed edge row, several values match",
        SumComparison.is_unnamed_edge_row_with_several_matches,
        SumComparison.matches_several_rows,
    ),
    Rule(
        "other edge row, or total affix",
        lambda comparison: comparison.candidate.is_at_edge or comparison.candidate.has_affix_in_only_label_column(),
        SumComparison.matches_significantly,
    ),
)
