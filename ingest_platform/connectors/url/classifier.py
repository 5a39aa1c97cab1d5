"""Decides after each page whether to request another and, at the end, whether the pages are the complete result.

A response passes three stages: `clients.responses` rejects statuses other than 2xx, `pages` rejects a body that reports
a failure, and this module compares the pages of one partition with what they declare.
"""

import msgspec

from ingest_platform.config.url import UrlSource
from ingest_platform.connectors.url.envelope import Field, is_truthy, parse_count
from ingest_platform.connectors.url.pages import Page
from ingest_platform.connectors.url.paginators import Paginator, make_loop_error
from ingest_platform.connectors.url.stored_rows import compute_column_sums
from ingest_platform.connectors.url.suggestions import find_similar_field, format_remedy
from ingest_platform.connectors.url.totals import TotalTracker
from ingest_platform.errors import Code, FetchError
from ingest_platform.formats.tables import ColumnPath
from ingest_platform.models.delivery import BlobRef
from ingest_platform.redaction import truncate_redacted
from ingest_platform.storage.blob_store import BlobStore

_MAX_PAGES = 100_000
_MAX_CONSECUTIVE_EMPTY_PAGES = 3
"""Some APIs return an empty page between full ones, and others refer to a next page indefinitely."""


class PagesShiftedError(FetchError):
    """Rows were inserted or deleted between two pages, so some may have been repeated or skipped."""


class ResponseClassifier:
    """Accumulates the evidence from one partition's responses, and advances `paginator` while pages remain."""

    def __init__(self, source: UrlSource, originals: BlobStore, paginator: Paginator, is_restart: bool) -> None:
        self.files: list[BlobRef] = []
        """The bodies to load. A page without rows is among them only if it is the first with a table."""
        self._source = source
        self._paginator = paginator
        self._is_restart = is_restart
        self._last_row = b""
        self._last_non_empty_row = b""
        self._pagination = paginator.settings
        self._totals = TotalTracker(self._pagination, lambda: compute_column_sums(self.files, source, originals))
        self._first_page: Page | None = None
        self._consecutive_empty_page_count = 0
        self._fingerprints: set[str] = set()
        self._header: tuple[ColumnPath, ...] = ()
        self._absent_paths = list(self._pagination.json_paths)

    def classify_page(self, page: Page) -> bool:
        """Return whether `page` is the last. Raise `FetchError` if rows are missing or repeated."""
        self._validate_page(page)
        self._record_page(page)
        if self._advance_page(page):
            return False
        if page.status == 206 and page.row_count and not self._totals.is_confirmed():
            self._check_totals()
            raise self._make_incomplete_error("HTTP 206 is a partial result, and no total shows that it is the last.")
        if self._source.requires_all_pages and not page.is_accepted:
            self._check_absent_paths()
            self._check_totals()
            self._check_last_page(page)
        return True

    @property
    def row_count(self) -> int:
        return self._totals.row_count

    def is_confirmed(self) -> bool:
        """Return True if a declared total shows that no page is missing."""
        return self._totals.is_confirmed()

    def is_numbered_from_start(self) -> bool:
        """Return True if a field numbers the rows of all pages from 0 or 1, and page 1 refers to no previous page."""
        assert self._first_page
        # With one row per page, row number 1 may follow a row number 0 on page 0.
        if self._first_page.row_count < 2 or self._first_page.signals.has_previous_page:
            return False
        last_numbers = _extract_integer_fields(self._last_non_empty_row)
        return any(
            number in (0, 1) and last_numbers.get(name) == number + self.row_count - 1
            for name, number in _extract_integer_fields(self._first_page.first_row).items()
        )

    def has_new_rows(self, page: Page) -> bool:
        """Return True if `page`, which was not classified, has rows and starts unlike the pages that were."""
        assert self._first_page
        starts_like_first_page = bool(page.first_row) and page.first_row == self._first_page.first_row
        return page.row_count > 0 and page.fingerprint not in self._fingerprints and not starts_like_first_page

    def _validate_page(self, page: Page) -> None:
        page_number = self._paginator.page_number
        if not page.file.size and page_number == 1 and page.status != 204:
            raise FetchError(Code.INCOMPLETE_RESPONSE, "the response body is empty: it has no header or array.")
        if page_number > _MAX_PAGES:
            raise FetchError(Code.PAGINATION_LOOP, f"pagination did not end after {_MAX_PAGES:,} pages.")
        if page.row_count and page.fingerprint in self._fingerprints:
            raise make_loop_error(f"page {page_number} repeats an earlier page.")
        # Rows can be identical by nature, so an overlap that persists after a restart is data.
        if page.first_row and page.first_row == self._last_row and not self._is_restart:
            raise PagesShiftedError(Code.INCOMPLETE_RESPONSE, f"page {page_number} overlaps the previous page.")
        if not page.row_count and page.header and self._header and page.header != self._header:
            raise FetchError(Code.INCOMPLETE_RESPONSE, f"page {page_number} has neither rows nor the report's header.")

    def _record_page(self, page: Page) -> None:
        self._first_page = self._first_page or page
        self._last_row = page.last_row
        self._last_non_empty_row = page.last_row or self._last_non_empty_row
        self._fingerprints.add(page.fingerprint)
        self._header = self._header or page.header
        self._totals.record_page(page)
        if page.has_table and (page.row_count or not self.files):
            self.files.append(page.file)
        if page.row_count:
            self._consecutive_empty_page_count = 0
        else:
            self._consecutive_empty_page_count += 1
        present_paths = {item.path for item in page.fields}
        present_paths.update(path for path, value in page.values_by_path.items() if value is not None)
        self._absent_paths = [path for path in self._absent_paths if path not in present_paths]

    def _advance_page(self, page: Page) -> bool:
        """Return whether to request another page."""
        total_rows = self._read_total(page, self._pagination.total_count_path)
        total_pages = self._read_total(page, self._pagination.total_pages_path)
        has_more = self._read_has_more(page)
        # Rows are compared for equality, so that pagination continues past a declared total that is too small.
        is_declared_complete = (
            self._totals.row_count == total_rows
            or (total_pages is not None and self._paginator.page_number >= total_pages)
            or has_more is False
        )
        expects_more = bool(has_more) or self._find_next_page_sign(page) is not None
        if is_declared_complete and not expects_more:
            return False
        if self._consecutive_empty_page_count > _MAX_CONSECUTIVE_EMPTY_PAGES:
            return False
        return self._paginator.advance_page(page, expects_more)

    def _read_has_more(self, page: Page) -> bool | None:
        """Return the flag at `has_more_path`, or None if there is none."""
        value = page.values_by_path.get(self._pagination.has_more_path or "")
        return None if value is None else is_truthy(value)

    def _read_total(self, page: Page, path: str | None) -> int | None:
        total = self._totals.get_latest_value(path)
        if path and total is None and page.row_count:
            raise self._make_path_error(path)
        return total

    def _find_next_page_sign(self, page: Page) -> Field | None:
        """Return the flag, link or cursor by which `page` says that another page follows."""
        signals = page.signals
        if signals.more_flags:
            return signals.more_flags[0]
        if signals.is_declared_last or self._read_has_more(page) is False:
            return None
        is_confirmed = self._totals.is_confirmed()
        for reference in signals.next_references:
            # A next page number or offset is often computed without regard to the total.
            if not is_confirmed or parse_count(reference.value) is None:
                return reference
        # On a later page, a cursor may be an echo of the request.
        is_first_page = page is self._first_page and page.row_count > 0
        if is_first_page and not is_confirmed and not signals.has_null_reference:
            return next(iter(signals.possible_cursors), None)
        return None

    def _check_absent_paths(self) -> None:
        assert self._first_page
        for path in self._absent_paths:
            similar_field = find_similar_field(path, self._first_page)
            if similar_field and similar_field.path not in self._pagination.json_paths and self._totals.row_count:
                raise self._make_path_error(path)

    def _check_totals(self) -> None:
        if discrepancy := self._totals.find_discrepancy():
            if not discrepancy.is_change:
                raise self._make_incomplete_error(discrepancy.cause, discrepancy.evidence)
            remedy = "The next sync retries it. Fewer, larger pages or a closed date range make a change less likely."
            if discrepancy.evidence:
                remedy += f' If it is an estimate, set `ignore_paths: ["{discrepancy.evidence.path}"]`.'
            raise PagesShiftedError(Code.INCOMPLETE_RESPONSE, discrepancy.cause, remedy=remedy)

    def _check_last_page(self, page: Page) -> None:
        if self._read_has_more(page):
            path = self._pagination.has_more_path
            raise self._make_incomplete_error(f"`{path}` is true, but there is no next page.")
        sign = self._find_next_page_sign(page)
        if sign is None:
            return
        # Some APIs refer to a next page indefinitely, so following such a reference to an empty page is an end.
        if not page.row_count and page is not self._first_page and not page.signals.more_flags:
            return
        if not page.row_count and self._totals.is_row_count_confirmed():
            return
        cause = f"{sign.format_location()} indicates more rows"
        # The value of a link or a token is not quoted, because it can contain credentials.
        if sign in page.signals.more_flags:
            cause += f": it is {truncate_redacted(str(sign.value).lower())}"
        if self._absent_paths:
            cause += f", and the response has no `{self._absent_paths[0]}`"
        raise self._make_incomplete_error(f"{cause}.", sign)

    def _make_path_error(self, path: str) -> FetchError:
        assert self._first_page
        cause = f"the response has no usable value at `{path}`."
        key = next(key for key, value in self._pagination if value == path and key.endswith("_path"))
        if similar_field := find_similar_field(path, self._first_page):
            remedy = f'In `pagination`, set `{key}: "{similar_field.path}"`.'
        else:
            remedy = f"Correct or remove `pagination.{key}`."
        return FetchError(Code.INCOMPLETE_RESPONSE, cause, remedy=remedy)

    def _make_incomplete_error(self, cause: str, evidence: Field | None = None) -> FetchError:
        assert self._first_page
        remedy = format_remedy(self._source, self._first_page, evidence)
        return FetchError(Code.INCOMPLETE_RESPONSE, cause, remedy=remedy)


def _extract_integer_fields(row: bytes) -> dict[str, int]:
    """Return the top-level integers of a JSON object. Any other `row` has none."""
    try:
        fields = msgspec.json.decode(row, type=dict[str, object])
    except msgspec.DecodeError, UnicodeDecodeError:
        return {}
    return {name: value for name, value in fields.items() if type(value) is int}
