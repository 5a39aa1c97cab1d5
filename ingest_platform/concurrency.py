"""The only module that starts threads. All are daemon threads, so Ctrl-C never waits for an unresponsive server."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from itertools import chain, islice
from queue import Empty, Queue, ShutDown

CPU_COUNT = os.process_cpu_count() or 1
CPU_WORKER_COUNT = min(CPU_COUNT, 4)
"""The thread count for Arrow computations, which release the GIL."""


def start_thread[T](function: Callable[[], T], name: str) -> Future[T]:
    """Call `function` on a new thread, and return a future of its result or exception."""
    future: Future[T] = Future()
    threading.Thread(target=_resolve_future, args=(future, function), name=name, daemon=True).start()
    return future


def _resolve_future[T](future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


class WorkerPool:
    """Runs tasks on at most `worker_count` threads, started on demand. Closing it discards queued tasks."""

    def __init__(self, worker_count: int, name: str = "worker") -> None:
        self._unstarted_worker_count = worker_count
        self._name = name
        self._tasks: Queue[Callable[[], None]] = Queue()

    def __enter__(self) -> WorkerPool:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._tasks.shutdown(immediate=True)

    def submit[**P, T](self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._tasks.put(lambda: _resolve_future(future, lambda: function(*args, **kwargs)))
        if self._unstarted_worker_count > 0:
            self._unstarted_worker_count -= 1
            start_thread(self._run_tasks, self._name)
        return future

    def _run_tasks(self) -> None:
        try:
            while True:
                self._tasks.get()()
        except ShutDown:
            return


def map_ordered[T, R](
    function: Callable[[T], R], items: Iterable[T], worker_count: int = CPU_WORKER_COUNT, lookahead: int | None = None
) -> Generator[R]:
    """Yield `function(item)` in input order. A single item is processed on the calling thread.

    At most `lookahead` items (default: `worker_count`) are taken ahead of the consumer, which bounds memory.
    """
    items = iter(items)
    first_items = list(islice(items, 2))
    if len(first_items) < 2:
        yield from map(function, first_items)
        return
    futures: deque[Future[R]] = deque()
    with WorkerPool(worker_count) as pool:
        for item in chain(first_items, items):
            futures.append(pool.submit(function, item))
            if len(futures) > (lookahead or worker_count):
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()


def map_unordered[T, R](function: Callable[[T], R], items: Iterable[T], worker_count: int) -> Generator[R]:
    """Yield `function(item)` in completion order. An item is taken from `items` only when a worker is free."""
    items = iter(items)
    completed: Queue[Future[R]] = Queue()
    running_count = 0
    with WorkerPool(worker_count) as pool:
        while True:
            for item in islice(items, worker_count - running_count):
                pool.submit(function, item).add_done_callback(completed.put)
                running_count += 1
            if not running_count:
                return
            running_count -= 1
            yield completed.get().result()


def iter_in_background[T](items: Iterator[T], idle_seconds: float) -> Generator[T | None]:
    """Consume `items` on a thread, without backpressure. Yield each item, and None after `idle_seconds` without one.

    An exception from `items` is raised after the items that preceded it.
    """
    queue: Queue[T] = Queue()
    producer = _start_producer(items, queue)
    try:
        while True:
            try:
                yield queue.get(timeout=idle_seconds)
            except Empty:
                yield None
    except ShutDown:
        producer.result()
    finally:
        queue.shutdown(immediate=True)


@contextmanager
def prefetch_items[T](items: Iterator[T], max_count: int) -> Iterator[Iterator[T]]:
    """Yield an iterator over `items`, which a thread consumes up to `max_count` ahead. The thread has ended on exit.

    An exception from `items` is raised after the items that preceded it.
    """
    queue: Queue[T] = Queue(max_count)
    producer = _start_producer(items, queue)

    def iter_items() -> Iterator[T]:
        try:
            while True:
                yield queue.get()
        except ShutDown:
            producer.result()

    try:
        yield iter_items()
    finally:
        queue.shutdown(immediate=True)
        wait([producer])


def _start_producer[T](items: Iterator[T], queue: Queue[T]) -> Future[None]:
    """Put `items` into `queue` on a new thread, and then shut it down. The thread stops if the consumer does so."""

    def produce_items() -> None:
        try:
            for item in items:
                queue.put(item)
        finally:
            queue.shutdown()
            if isinstance(items, Generator):
                items.close()

    return start_thread(produce_items, "producer")
