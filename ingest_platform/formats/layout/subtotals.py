"""Matches total candidates with the groups of rows that they sum."""

from collections.abc import Callable, Sequence

from ingest_platform.formats.layout.rules import apply_rules
from ingest_platform.formats.layout.sums import ColumnSums, TableSums
from ingest_platform.formats.layout.total_rules import SUM_RULES, SumComparison, TotalCandidate

_MAX_NESTED_GROUPS = 1000
"""The number of inner groups that are searched for the start of an outer group."""


class _GroupStack:
    """The running sums at which a group may start. An outer subtotal closes the inner groups that it spans."""

    def __init__(self, zero: ColumnSums) -> None:
        self._starts = [zero]
        self._has_total = False

    def match_group(self, candidate: TotalCandidate, values: ColumnSums, running_sums: ColumnSums) -> bool:
        """Return True, and close the group, if `values` are the sums of a group that ends at `running_sums`."""
        follows_total = running_sums.counts == self._starts[-1].counts
        max_depth = _MAX_NESTED_GROUPS if follows_total else 1
        for index in reversed(range(len(self._starts))[-max_depth:]):
            if _is_sum(candidate, values, running_sums - self._starts[index], self._has_total):
                del self._starts[index + 1 :]
                self.start_group(running_sums)
                return True
        return False

    def start_group(self, running_sums: ColumnSums) -> None:
        self._starts.append(running_sums)
        self._has_total = True


def match_leading_subtotals(candidates: Sequence[TotalCandidate], sums: TableSums, total_lines: set[int]) -> set[int]:
    """Return the lines of the `candidates` that sum the rows below them, if the table starts with such a subtotal.

    `total_lines` are the lines of the candidates that are known to be totals.
    """
    if not candidates[0].is_on_top:
        return set()
    matches = []
    stack = _GroupStack(sums.zero)
    rejected_sums = sums.zero
    for candidate in reversed(candidates):
        values = sums.candidate_values[candidate.index]
        running_sums = sums.data_sums - sums.sums_above_candidates[candidate.index] + rejected_sums
        if candidate.is_at_bottom:
            if candidate.line not in total_lines and not candidate.may_be_grand_total():
                rejected_sums += values
        elif stack.match_group(candidate, values, running_sums):
            matches.append(candidate)
        elif candidate.line in total_lines:
            stack.start_group(running_sums)
        else:
            rejected_sums += values
    top_matches = [match for match in matches if match.is_on_top]
    if not top_matches or len(top_matches) == len(matches):
        return set()
    # Unlabelled rows between data rows are subtotals only if all of them match.
    lines = {match.line for match in matches}
    return lines if list_unlabelled_inner_lines(candidates) <= lines else set()


def match_trailing_totals(
    candidates: Sequence[TotalCandidate],
    sums: TableSums,
    total_lines: set[int],
    is_total_without_sum: Callable[[TotalCandidate], bool],
) -> set[int]:
    """Return the lines of the `candidates` that sum the rows above them or, at the table's edge, all rows.

    `total_lines` are the lines of the candidates that are known to be totals, which end a group in any case.
    """
    matched_lines = set()
    table_sums = sums.data_sums
    for candidate in candidates:
        if not candidate.total_label and candidate.line not in total_lines:
            table_sums += sums.candidate_values[candidate.index]
    stack = _GroupStack(sums.zero)
    rejected_sums = sums.zero
    for candidate in candidates:
        values = sums.candidate_values[candidate.index]
        running_sums = sums.sums_above_candidates[candidate.index] + rejected_sums
        if stack.match_group(candidate, values, running_sums):
            matched_lines.add(candidate.line)
            continue
        if candidate.line in total_lines:
            if not candidate.is_on_top:
                stack.start_group(running_sums)
            continue
        groups = []
        if candidate.is_at_edge:
            # The other candidates may be subtotals or data, so compare both without and with them.
            groups = [running_sums, sums.data_sums, table_sums if candidate.total_label else table_sums - values]
        is_sum = any(_is_sum(candidate, values, group, bool(matched_lines)) for group in groups)
        if is_sum or is_total_without_sum(candidate):
            matched_lines.add(candidate.line)
            stack.start_group(running_sums)
        else:
            rejected_sums += values
    return matched_lines


def list_unlabelled_inner_lines(candidates: Sequence[TotalCandidate]) -> set[int]:
    return {candidate.line for candidate in candidates if not candidate.labels and not candidate.is_at_edge}


def _is_sum(candidate: TotalCandidate, values: ColumnSums, group: ColumnSums, follows_total: bool) -> bool:
    return apply_rules(SUM_RULES, SumComparison(candidate, values, group, follows_total), default=False)
