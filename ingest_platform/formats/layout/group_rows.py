"""Detects subtotals that have a group's name and no total label, as in a pivot table in compact form.

The evidence is a grand total that contradicts the other rows, and agrees with them once the group rows are removed.
"""

import re
from collections.abc import Iterator, Sequence

from ingest_platform.errors import Code, DeliveryRejectedError, format_location
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.group_trees import (
    Group,
    ValueRow,
    matches_rounded_sum,
    parse_ragged_groups,
    parse_uniform_groups,
)
from ingest_platform.formats.layout.roles import ColumnRoles
from ingest_platform.formats.layout.rows import GridBatch
from ingest_platform.formats.layout.sums import is_significant_match
from ingest_platform.formats.layout.total_rules import TableTotals, TotalCandidate

_DEPTHS = range(2, 6)
_MAX_GRAND_TOTALS = 3
_MIN_CONTRADICTING_TOTAL = 100
"""A smaller total that is not a sum, such as a count of distinct orders, is often half of the sum by chance."""
_MIN_GROUP_SUM_WITHOUT_TOTAL = 10
_GROUP_REASON = "it contains the sums of its group"


def find_group_rows(
    file: InputFile, roles: ColumnRoles, totals: TableTotals, table: GridBatch | None
) -> dict[int, str]:
    """Return the reason for each group row, by line number. `table` is None if the body has several batches.

    Raise DeliveryRejectedError if the grand total suggests group rows that cannot be identified.
    """
    if table is None and not roles.may_have_group_rows():
        return {}
    grand_totals = _list_grand_totals(totals)
    if not grand_totals:
        return _find_groups_without_total(roles, totals, table) if roles.is_pivot_table and table else {}
    checks = [_GrandTotalCheck(grand_total, totals) for grand_total in grand_totals[-_MAX_GRAND_TOTALS:]]
    if any(check.is_consistent() for check in checks):
        return {}
    results = [(check, check.find_groups(table) if table else []) for check in checks]
    for check, groups in results:
        if check.is_decisive(groups):
            return dict.fromkeys([check.grand_total.line, *(group.row.line for group in groups)], _GROUP_REASON)
    if file.settings.total_rows == "detect" and not file.context.was_accepted:
        for check, groups in results:
            if check.grand_total.line in totals.reasons and check.is_ambiguous(groups):
                raise _make_ambiguity_error(file, check.grand_total.line, groups)
    return {}


def _list_grand_totals(totals: TableTotals) -> list[TotalCandidate]:
    """If there are labelled subtotals, a total at the table's edge may be one, unless it is `Grand total`."""
    grand_totals = [candidate for candidate in totals.candidates if candidate.may_be_grand_total()]
    if any(not candidate.is_at_edge and candidate.line in totals.reasons for candidate in totals.candidates):
        return list(filter(_has_grand_total_label, grand_totals))
    return [total for total in grand_totals if not re.search(r"[:：_] ?\w", total.total_label or "")]


def _has_grand_total_label(candidate: TotalCandidate) -> bool:
    return (candidate.total_label or "").lower().startswith("grand")


class _GrandTotalCheck:
    """Compares `grand_total` with the rows that would be loaded. Indices refer to the summed columns."""

    def __init__(self, grand_total: TotalCandidate, totals: TableTotals) -> None:
        self.grand_total = grand_total
        self._roles = grand_total.roles
        self._totals = totals
        self._excluded_lines = {grand_total.line, *totals.reasons}
        sums = totals.compute_sums()
        self._values = sums.candidate_values[grand_total.index].sums
        self._loaded = sums.data_sums
        for candidate in totals.candidates:
            if candidate.line not in self._excluded_lines:
                self._loaded += sums.candidate_values[candidate.index]
        self._indices = [index for index in self._roles.additive_indices if self._values[index]]
        self._additive_indices = [index for index in self._indices if self._roles.has_additive_name(index)]
        self._depth = max(_DEPTHS, key=lambda depth: len(self._list_multiples(depth)))
        self._multiple_indices = self._list_multiples(self._depth)

    def _list_multiples(self, factor: int) -> list[int]:
        """Return the indices of the columns whose sum is `factor` times the grand total."""
        loaded = self._loaded
        return [
            index
            for index in self._indices
            if matches_rounded_sum(factor * self._values[index], loaded.sums[index], factor * loaded.counts[index])
        ]

    def is_consistent(self) -> bool:
        return not self._indices or len(self._list_multiples(1)) > len(self._multiple_indices)

    def find_groups(self, table: GridBatch) -> list[Group]:
        """Return groups without which the rows of `table` add up to the grand total, or else an empty list."""
        indices = self._multiple_indices or self._additive_indices
        if not indices:
            return []
        rows = _list_value_rows(table.drop_lines(list(self._excluded_lines)), self._totals, indices)
        for groups in self._iter_groupings(rows):
            if groups and self._explains_difference(groups, indices):
                return groups
        return []

    def _iter_groupings(self, rows: list[ValueRow]) -> Iterator[list[Group]]:
        directions = (rows, rows[::-1])
        if self._multiple_indices:
            for ordered_rows in directions:
                yield parse_uniform_groups(ordered_rows, self._depth)
        # Equal neighbours may be a group of one row and its member, or two members.
        for min_member_count in (2, 1):
            for ordered_rows in directions:
                yield parse_ragged_groups(ordered_rows, min_member_count)

    def _explains_difference(self, groups: list[Group], indices: list[int]) -> bool:
        group_columns = zip(*(group.row.values for group in groups), strict=True)
        return all(
            matches_rounded_sum(self._values[index], self._loaded.sums[index] - sum(column), self._loaded.counts[index])
            for index, column in zip(indices, group_columns, strict=True)
        )

    def is_decisive(self, groups: list[Group]) -> bool:
        """Return True if `groups` cannot be data rows that add up by chance."""
        sum_values = _list_sum_values(groups)
        if is_significant_match(sum_values):
            return True
        if not groups or not self._additive_indices:
            return False
        if self._roles.is_pivot_table:
            return True
        if self._multiple_indices:
            return len(groups) > 1 and bool(sum_values)
        return self._has_strong_total() and sum(group.member_count > 1 for group in groups) > 1

    def is_ambiguous(self, groups: list[Group]) -> bool:
        """Return True if the rows may count twice, although `groups` are not decisive."""
        if self._additive_indices and _list_sum_values(groups):
            return self._has_strong_total() or bool(self._multiple_indices)
        # The mean of n rows is also one nth of their sum.
        indices = [index for index in self._multiple_indices if self._loaded.counts[index] > self._depth]
        if is_significant_match(self._values[index] for index in indices):
            return True
        return any(index in self._additive_indices for index in indices) and self._has_strong_total()

    def _has_strong_total(self) -> bool:
        is_large = any(abs(self._values[index]) >= _MIN_CONTRADICTING_TOTAL for index in self._additive_indices)
        return is_large or self._roles.is_pivot_table or _has_grand_total_label(self.grand_total)


def _find_groups_without_total(roles: ColumnRoles, totals: TableTotals, table: GridBatch) -> dict[int, str]:
    """Every row must be in a group, and several groups must have several rows."""
    if not roles.additive_indices:
        return {}
    rows = _list_value_rows(table.drop_lines(list(totals.reasons)), totals, roles.additive_indices)
    for depth in reversed(_DEPTHS):
        for ordered_rows in (rows, rows[::-1]):
            groups = parse_uniform_groups(ordered_rows, depth)
            if sum(abs(value) >= _MIN_GROUP_SUM_WITHOUT_TOTAL for value in _list_sum_values(groups)) > 1:
                return dict.fromkeys((group.row.line for group in groups), _GROUP_REASON)
    return {}


def _list_value_rows(table: GridBatch, totals: TableTotals, indices: Sequence[int]) -> list[ValueRow]:
    """Omit the rows whose values are all zero, which could belong to any group."""
    rows = []
    for line, values in zip(table.lines.to_pylist(), totals.compute_sums().parse_rows(table), strict=True):
        selected_values = tuple(values[index] for index in indices)
        if any(selected_values):
            rows.append(ValueRow(line, selected_values))
    return rows


def _list_sum_values(groups: list[Group]) -> list[float]:
    """Return the values of the `groups` that have several members."""
    return [value for group in groups if group.member_count > 1 for value in group.row.values]


def _make_ambiguity_error(file: InputFile, line: int, groups: list[Group]) -> DeliveryRejectedError:
    cause = "the other rows add up to a multiple of this total, so they may include subtotals without a label."
    if groups:
        cause = f"the other rows add up to this total only if line {groups[0].row.line} is a subtotal."
    return DeliveryRejectedError(
        Code.AMBIGUOUS_LAYOUT,
        cause,
        format_location(file.name, line),
        "Export the table without subtotals, or set `total_rows: set_aside` to load every row that has no total label. "
        "With that setting, `filter` can drop subtotals by name.",
        [Fix("Load every row that has no total label", {"total_rows": "set_aside"})],
    )
