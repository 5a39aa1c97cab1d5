"""Detects an API that counts pages from 0, whose first page would otherwise be skipped without any sign."""

import threading
from collections.abc import Callable

from ingest_platform.clients.responses import HttpError
from ingest_platform.clients.retry import RetryRule, classify_http_error
from ingest_platform.config.url import UrlSource
from ingest_platform.connectors.url.classifier import ResponseClassifier
from ingest_platform.connectors.url.pages import Page
from ingest_platform.connectors.url.suggestions import format_first_page_remedy
from ingest_platform.errors import Code, FetchError

_MAX_ATTEMPTS_AFTER_SERVER_ERROR = 2


class PageZeroProbe:
    """Requests page 0 until one partition gives a conclusive result, which then holds for the sync. Thread-safe."""

    def __init__(self, source: UrlSource, is_sample: bool) -> None:
        """A full list is probed in every sync, so it is exempt if its row numbers show that no row precedes page 1."""
        self._trusts_row_numbers = not source.is_dated and not is_sample
        self._source = source
        pagination = source.pagination
        is_needed = pagination and pagination.mode == "page" and "first_page" not in pagination.model_fields_set
        self._has_page_zero: bool | None = None if is_needed else False
        self._lock = threading.Lock()

    def check_partition(self, classifier: ResponseClassifier, fetch_page_zero: Callable[[], Page]) -> None:
        """Raise INCOMPLETE_RESPONSE if page 0 has rows of its own. `classifier` has seen all the other pages."""
        if self._has_page_zero is False or classifier.is_confirmed():
            return
        if self._trusts_row_numbers and classifier.is_numbered_from_start():
            return
        with self._lock:
            if self._has_page_zero is None:
                self._has_page_zero = _probe_page_zero(classifier, fetch_page_zero)
        if self._has_page_zero:
            remedy = f"Set {format_first_page_remedy(self._source)}. If page 0 is not data, set `first_page: 1`."
            raise FetchError(Code.INCOMPLETE_RESPONSE, "page 0 has rows that the later pages lack.", remedy=remedy)


def _probe_page_zero(classifier: ResponseClassifier, fetch_page_zero: Callable[[], Page]) -> bool | None:
    """Return None if the partition has no rows on any page."""
    try:
        page = fetch_page_zero()
    except HttpError as error:
        if error.code is Code.QUOTA_EXHAUSTED:
            raise
        return False
    if not page.row_count and not classifier.row_count:
        return None
    return classifier.has_new_rows(page)


def classify_probe_error(error: Exception) -> RetryRule | None:
    """An API that counts from 1 may fail on page 0 with any error, so only throttling gets every attempt."""
    rule = classify_http_error(error)
    if rule and isinstance(error, HttpError) and error.code is not Code.QUOTA_EXHAUSTED:
        return rule._replace(max_attempts=_MAX_ATTEMPTS_AFTER_SERVER_ERROR)
    return rule
