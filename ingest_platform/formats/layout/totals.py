"""Detects total rows: a vectorized filter selects candidates from each batch, and rules classify only those."""

import math
from collections.abc import Callable, Iterable
from functools import cache, partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from ingest_platform.errors import Code, DeliveryRejectedError, format_location
from ingest_platform.fixes import Fix
from ingest_platform.formats.input_file import InputFile
from ingest_platform.formats.layout.roles import ColumnRoles
from ingest_platform.formats.layout.rows import GridBatch
from ingest_platform.formats.layout.rules import apply_rules
from ingest_platform.formats.layout.subtotals import (
    list_unlabelled_inner_lines,
    match_leading_subtotals,
    match_trailing_totals,
)
from ingest_platform.formats.layout.sum_screen import MIN_MATCHING_COLUMNS, SCREENED_ROW_COUNT, may_sum_columns
from ingest_platform.formats.layout.sums import TableSums
from ingest_platform.formats.layout.total_labels import (
    build_total_hint_mask,
    has_total_affix,
    is_mean_label,
    is_summary_label,
)
from ingest_platform.formats.layout.total_rules import (
    LABEL_RULES,
    LineSpan,
    TableTotals,
    TotalCandidate,
    has_currency_cell,
    is_total_label_in_column,
)
from ingest_platform.parsers.shapes import DistinctValues, is_blank, repeat_boolean

_PLACEHOLDERS = ("-", "--", "---", "–", "—")
_MAX_PLACEHOLDER_SIZE = max(len(placeholder.encode()) for placeholder in _PLACEHOLDERS)
_EDGE_ROW_COUNT = 10
_MAX_SMALL_TABLE_ROWS = 5000
_MAX_UNLABELLED_CANDIDATES = 20
_UNLABELLED_SAMPLE_SIZE = 10


class TotalDetector:
    def __init__(self, file: InputFile, roles: ColumnRoles, decimal_separator: str) -> None:
        self._file = file
        self._roles = roles
        self._decimal_separator = decimal_separator
        self._has_unlabelled_data = False

    def find_candidates(self, batch: GridBatch, *, is_first: bool, is_last: bool) -> pa.BooleanArray:
        """Return a mask of the rows in `batch` whose label or size suggests a total, or that have no label."""
        if self._file.settings.total_rows == "keep" or not self._roles.summed_columns or not len(batch):
            return repeat_boolean(False, len(batch))
        hint_masks = [build_total_hint_mask(batch.columns[column]) for column in self._roles.searched_columns]
        hint_mask = reduce(pc.or_, hint_masks)
        labelled_mask = self._filter_hints(batch, hint_mask)
        unlabelled_mask = self._build_unlabelled_mask(batch)
        if unlabelled_mask.true_count > _MAX_UNLABELLED_CANDIDATES and not self._has_unlabelled_data:
            self._has_unlabelled_data = not self._has_unlabelled_subtotals(batch, labelled_mask, unlabelled_mask)
        if self._has_unlabelled_data:
            edge_lines = _get_edge_lines(batch, is_first, is_last)
            unlabelled_mask = pc.and_(unlabelled_mask, pc.is_in(batch.lines, edge_lines))
        candidate_mask = pc.or_(labelled_mask, unlabelled_mask)
        # The table's first or last row may be a report total that repeats the dates and omits only the name.
        names = batch.columns[self._roles.name_column]
        for index, is_edge in ((0, is_first), (len(batch) - 1, is_last)):
            if not is_edge:
                continue
            name = names[index].as_py()
            if (
                name is None
                or hint_mask[index].as_py()
                or is_summary_label(name)
                or self._lacks_first_label(batch, index)
                or (self._roles.is_pivot_table and index == 0)
            ):
                candidate_mask = pc.or_(candidate_mask, pc.equal(batch.lines, batch.lines[index]))
        if is_last and (mean_lines := self._find_mean_lines(batch)):
            candidate_mask = pc.or_(candidate_mask, pc.is_in(batch.lines, pa.array(mean_lines, pa.int64())))
        if is_last and not candidate_mask[-1].as_py() and self._may_end_with_sums(batch, candidate_mask, is_first):
            candidate_mask = pc.or_(candidate_mask, pc.equal(batch.lines, batch.lines[-1]))
        return candidate_mask

    def _find_mean_lines(self, batch: GridBatch) -> list[int]:
        """Return the lines labelled as a mean among the last two of `batch`, one of which may be the total."""
        labels = batch.columns[self._roles.label_columns[0]][-2:].to_pylist()
        return [batch.get_line(index) for index in range(-len(labels), 0) if is_mean_label(labels[index] or "")]

    def _lacks_first_label(self, batch: GridBatch, index: int) -> bool:
        """Match a row such as `| 350.85 | EUR`, whose only label is a currency code."""
        return not batch.columns[self._roles.label_columns[0]][index].is_valid and has_currency_cell(
            batch.get_row(index)
        )

    def _may_end_with_sums(self, batch: GridBatch, candidate_mask: pa.BooleanArray, is_whole_table: bool) -> bool:
        columns = [self._roles.summed_columns[index] for index in self._roles.additive_indices]
        if len(columns) < MIN_MATCHING_COLUMNS:
            return False
        tail = batch.slice_rows(-SCREENED_ROW_COUNT).drop_rows(candidate_mask[-SCREENED_ROW_COUNT:])
        return may_sum_columns(tail, columns, is_small_table=is_whole_table and len(batch) <= _MAX_SMALL_TABLE_ROWS)

    def classify_candidates(
        self, candidate_rows: GridBatch, data_span: LineSpan, read_batches: Callable[[], Iterable[GridBatch]]
    ) -> TableTotals:
        """Classify `candidate_rows`. `read_batches` reads the table's body, and is called only if sums are needed."""

        @cache
        def compute_sums() -> TableSums:
            return TableSums(read_batches(), candidate_rows.lines, self._roles.summed_columns, self._decimal_separator)

        candidates = []
        total_lines = set()
        for index, (line, row) in enumerate(candidate_rows.iter_rows()):
            candidate = TotalCandidate(index, line, row, data_span, self._roles)
            candidates.append(candidate)
            is_forced = candidate.total_label is not None and self._file.settings.total_rows == "set_aside"
            if is_forced or apply_rules(LABEL_RULES, candidate, default=False):
                total_lines.add(line)
        if len(total_lines) < len(candidates):
            total_lines |= self._match_sums(candidates, compute_sums(), total_lines)
        reasons = {total.line: _format_reason(total) for total in candidates if total.line in total_lines}
        return TableTotals(candidates, reasons, compute_sums)

    def _filter_hints(self, batch: GridBatch, hint_mask: pa.BooleanArray) -> pa.BooleanArray:
        """Remove labels such as `Total Wine` from `hint_mask`, testing each distinct value once."""
        if not hint_mask.true_count:
            return hint_mask
        masks = []
        for column in self._roles.label_columns:
            labels = DistinctValues(batch.columns[column].filter(hint_mask))
            masks.append(labels.map_values(partial(self._may_label_total, column), pa.bool_()))
        return pc.replace_with_mask(hint_mask, hint_mask, reduce(pc.or_, masks))

    def _may_label_total(self, column: int, label: str) -> bool:
        is_subtotal_label = len(self._roles.label_columns) == 1 and has_total_affix(label)
        return is_blank(label) or is_subtotal_label or is_total_label_in_column(label, column, self._roles)

    def _build_unlabelled_mask(self, batch: GridBatch) -> pa.BooleanArray:
        """Return a mask of the rows in which every label is null, a placeholder or its column's constant."""
        first_labels = batch.columns[self._roles.label_columns[0]]
        if not first_labels.null_count and pc.min(pc.binary_length(first_labels)).as_py() > _MAX_PLACEHOLDER_SIZE:
            return repeat_boolean(False, len(batch))
        masks = []
        for column in self._roles.label_columns:
            non_labels = pa.array([None, *_PLACEHOLDERS, self._roles.constants.get(column)])
            masks.append(pc.is_in(batch.columns[column], non_labels))
        return reduce(pc.and_, masks)

    def _has_unlabelled_subtotals(
        self, batch: GridBatch, labelled_mask: pa.BooleanArray, unlabelled_mask: pa.BooleanArray
    ) -> bool:
        """Classify the first few unlabelled rows, so that a table with many need not have each one classified."""
        indices = pc.indices_nonzero(unlabelled_mask)[:_UNLABELLED_SAMPLE_SIZE].to_pylist()
        start = indices[0] + 1
        end = indices[-1] + 1
        sample = batch.slice_rows(start, end)
        candidate_rows = sample.filter_rows(pc.or_(labelled_mask, unlabelled_mask)[start:end])
        totals = self.classify_candidates(candidate_rows, (-math.inf, math.inf), lambda: [sample])
        return sample.get_line(-1) in totals.reasons

    def _match_sums(self, candidates: list[TotalCandidate], sums: TableSums, labelled_lines: set[int]) -> set[int]:
        """Return the lines of the `candidates` whose values identify a total. `labelled_lines` are known totals."""

        def is_total_without_sum(candidate: TotalCandidate) -> bool:
            is_mean = candidate.has_mean_label() and sums.has_means(candidate.index)
            return is_mean or self._is_non_additive_total(candidate, sums)

        # Labels such as `Total France` may be names, so few matching digits suffice only if all such rows match.
        peers = [candidate for candidate in candidates if candidate.has_affix_in_only_label_column()]
        for are_peers_trusted in (True, False) if len(peers) > 1 else (False,):
            for peer in peers:
                peer.has_prefixed_peers = are_peers_trusted
            lines = match_leading_subtotals(candidates, sums, labelled_lines)
            lines |= match_trailing_totals(candidates, sums, labelled_lines | lines, is_total_without_sum)
            if all(peer.line in lines for peer in peers):
                break
        return lines - self._find_coincidences(candidates, lines)

    def _find_coincidences(self, candidates: list[TotalCandidate], matched_lines: set[int]) -> set[int]:
        """Return the lines between data rows that may equal a sum by chance."""
        matches = [candidate for candidate in candidates if candidate.line in matched_lines]
        if len(matches) == 1:
            return set() if matches[0].is_at_edge or matches[0].is_subtotal_without_peers() else matched_lines
        # Unlabelled rows between data rows are subtotals only if all of them match.
        inner_lines = list_unlabelled_inner_lines(candidates)
        return set() if inner_lines <= matched_lines and not self._has_unlabelled_data else inner_lines

    def _is_non_additive_total(self, candidate: TotalCandidate, sums: TableSums) -> bool:
        """Match a total of distinct users, or of rows that are not all listed: not a sum, but no row is larger.

        Raise DeliveryRejectedError if `candidate` could equally be the first row of a ranking.
        """
        if not candidate.is_at_edge or not candidate.has_only_total_label():
            return False
        if self._roles.is_metric_list and has_total_affix(candidate.labels[0]):
            return False
        values = sums.candidate_values[candidate.index].sums
        indices = [index for index in self._roles.additive_indices if values[index]]
        if not indices:
            return True
        if all(abs(values[index]) < sums.max_magnitudes[index] for index in indices):
            return False
        reaches_sum = any(0 < sums.data_sums.sums[index] <= values[index] for index in indices)
        if candidate.is_on_top and not reaches_sum:
            raise DeliveryRejectedError(
                Code.AMBIGUOUS_LAYOUT,
                "this row may be a total that is not the sum of the other rows, or the first row of a ranking.",
                format_location(self._file.name, candidate.line),
                "Set `total_rows: set_aside` if it is a total, or `total_rows: keep` if it is data.",
                [
                    Fix("Set it aside as a total", {"total_rows": "set_aside"}),
                    Fix("Keep it as data", {"total_rows": "keep"}),
                ],
            )
        return True


def _get_edge_lines(batch: GridBatch, is_first: bool, is_last: bool) -> pa.Int64Array:
    """Return the lines of `batch` that are within `_EDGE_ROW_COUNT` rows of the table's start or end."""
    top_count = _EDGE_ROW_COUNT if is_first else 0
    bottom_count = _EDGE_ROW_COUNT if is_last else 0
    return pa.concat_arrays([batch.lines[:top_count], batch.lines[max(len(batch) - bottom_count, 0) :]])


def _format_reason(total: TotalCandidate) -> str:
    if total.has_mean_label():
        return f"labelled {total.labels[0]!r}"
    return f"labelled {total.total_label!r}" if total.total_label else "it contains the sums of other rows"
