"""Prefetching preserves order and errors, is bounded, and leaves no thread running."""

import threading
from itertools import count

import pytest

from ingest_platform.concurrency import prefetch_items


def test_an_error_follows_the_items_that_preceded_it():
    def iter_items():
        yield from range(10)
        raise ValueError("the eleventh item")

    received = []
    with pytest.raises(ValueError, match="eleventh"), prefetch_items(iter_items(), 2) as items:
        received.extend(items)
    assert received == list(range(10))


def test_an_early_exit_stops_the_producer_within_the_limit():
    numbers = count()
    is_closed = threading.Event()

    def iter_items():
        try:
            for _ in range(1000):
                yield next(numbers)
        finally:
            is_closed.set()

    with prefetch_items(iter_items(), 3) as items:
        assert next(items) == 0
    assert is_closed.is_set()
    # One item was consumed, three were queued, and one was waiting for the queue.
    assert next(numbers) <= 5
