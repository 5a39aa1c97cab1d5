"""Compares the totals that a partition's pages declare with the rows and pages that were received."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest_platform.config.url import Pagination
from ingest_platform.connectors.url.envelope import Field, Scope, parse_count
from ingest_platform.connectors.url.pages import Page
from ingest_platform.formats.tables import ColumnPath
from ingest_platform.names import format_count

_AMOUNT_COLUMN = re.compile(r"(?i)amount|spend|cost|price|revenue|total|sales|value|budget|fee|balance")
_MIN_AMOUNT_PER_ROW = 10
"""Below this, a row count can equal the sum of an arbitrary column by coincidence."""


class Discrepancy(NamedTuple):
    cause: str
    evidence: Field | None
    """None if `pagination` names the field."""
    is_change: bool = False
    """Whether the data changed while it was being paged, so that starting again may succeed."""


@dataclass
class _Total:
    """One field's values on successive pages."""

    source_field: Field
    is_page_total: bool
    is_configured: bool
    values: list[int] = field(default_factory=list)
    is_page_size: bool = True
    """Whether each value was the row count of its own page."""
    implied_totals: set[int] = field(default_factory=set)
    """Each value plus the rows before its page. It has one element if the field counts the remaining rows."""


class TotalTracker:
    def __init__(self, pagination: Pagination, compute_sums: Callable[[], Mapping[ColumnPath, float]]) -> None:
        """`compute_sums` parses all pages, so it is called only to prevent a refusal."""
        self._pagination = pagination
        self._compute_sums = compute_sums
        self._totals_by_path: dict[str, _Total] = {}
        self.row_count = 0
        self._page_count = 0
        self._last_filled_page_number = 0

    def record_page(self, page: Page) -> None:
        self._page_count += 1
        pagination = self._pagination
        for path, is_page_total in (pagination.total_count_path, False), (pagination.total_pages_path, True):
            if path:
                value = str(page.values_by_path.get(path)).removesuffix(".0")
                self._record_total(page, Field(path, "", "", value, Scope.ROWS), is_page_total, is_configured=True)
        for items, is_page_total in (page.signals.row_totals, False), (page.signals.page_totals, True):
            for item in items:
                if item.path not in pagination.json_paths:
                    self._record_total(page, item, is_page_total, is_configured=False)
        self.row_count += page.row_count
        if page.row_count:
            self._last_filled_page_number = self._page_count

    def _record_total(self, page: Page, item: Field, is_page_total: bool, is_configured: bool) -> None:
        value = parse_count(item.value)
        # Some APIs send the total only on page 1, and some send 0 on later pages.
        if value is None or (not value and self._page_count > 1):
            return
        total = self._totals_by_path.setdefault(item.path, _Total(item, is_page_total, is_configured))
        total.values.append(value)
        total.is_page_size &= value == page.row_count
        total.implied_totals.add(value + self.row_count)

    def get_latest_value(self, path: str | None) -> int | None:
        total = self._totals_by_path.get(path or "")
        return total.values[-1] if total else None

    def is_row_count_confirmed(self) -> bool:
        """Return True if a field that cannot be the size of one page equals the number of rows received."""
        for total in self._totals_by_path.values():
            name = total.source_field.name
            may_be_page_size = total.is_page_size and "total" not in name and not total.is_configured
            if not total.is_page_total and not may_be_page_size and total.values[-1] == self.row_count:
                return True
        return False

    def is_confirmed(self) -> bool:
        """Return True if a row total or a page total shows that nothing is missing."""
        page_counts = [total.values[-1] for total in self._totals_by_path.values() if total.is_page_total]
        return self.is_row_count_confirmed() or self._last_filled_page_number in page_counts

    def find_discrepancy(self) -> Discrepancy | None:
        for total in self._totals_by_path.values():
            discrepancy = self._check_page_total(total) if total.is_page_total else self._check_row_total(total)
            if discrepancy and not self._is_amount(total):
                return discrepancy._replace(evidence=None) if total.is_configured else discrepancy
        return None

    def _check_row_total(self, total: _Total) -> Discrepancy | None:
        item = total.source_field
        first_value = total.values[0]
        if total.is_page_size or total.implied_totals == {self.row_count}:
            return None
        if changed_value := next((value for value in total.values if value != first_value), None):
            cause = f"{item.format_location()} changed from {first_value:,} to {changed_value:,} between pages."
            return Discrepancy(cause, item, is_change=True)
        if first_value > self.row_count:
            cause = f"{item.format_location()} declares {format_count(first_value, 'row')}"
            cause += f", but the responses have {self.row_count:,}."
            return Discrepancy(cause, item)
        return None

    def _check_page_total(self, total: _Total) -> Discrepancy | None:
        item = total.source_field
        received_count = max(self._last_filled_page_number, 1)
        if self.is_row_count_confirmed() and not total.is_configured:
            return None
        if len(set(total.values)) > 1 and not total.is_page_size:
            cause = f"{item.format_location()} changed from {total.values[0]:,} between pages."
            return Discrepancy(cause, item, is_change=True)
        if total.values[-1] > received_count and not self.is_row_count_confirmed():
            cause = f"{item.format_location()} declares {total.values[-1]:,} pages, but the rows end on page "
            return Discrepancy(f"{cause}{received_count:,}.", item)
        return None

    def _is_amount(self, total: _Total) -> bool:
        """Return True if a field named `total` is the sum of a column, over all pages or on each page."""
        item = total.source_field
        if item.name != "total" or item.scope is Scope.HEADER:
            return False
        for path, column_sum in self._compute_sums().items():
            is_plausible = _AMOUNT_COLUMN.search(path[-1]) or column_sum >= _MIN_AMOUNT_PER_ROW * self.row_count
            if is_plausible and any(math.isclose(column_sum, value) for value in (total.values[0], sum(total.values))):
                return True
        return False
