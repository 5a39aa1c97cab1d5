"""Selects the partitions to fetch, and fetches them concurrently."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, timedelta

from ingest_platform.concurrency import map_unordered
from ingest_platform.config.model import format_choices
from ingest_platform.config.url import UrlSource
from ingest_platform.connectors.base import Connector, UnknownAccountError
from ingest_platform.connectors.url.circuit_breaker import CircuitBreaker
from ingest_platform.connectors.url.fetcher import WindowFetcher
from ingest_platform.connectors.url.jobs import JobStore
from ingest_platform.connectors.url.planning import plan_windows
from ingest_platform.connectors.url.refresh import RestatementTracker
from ingest_platform.connectors.url.stored_rows import read_header_and_row_count
from ingest_platform.errors import Code, SettingsError
from ingest_platform.models.delivery import Delivery
from ingest_platform.models.load import LoadHistory
from ingest_platform.models.partitioning import DailyPartitioning, FetchPartition, FetchWindow
from ingest_platform.names import format_count
from ingest_platform.storage.blob_store import BlobStore


class UrlConnector(Connector[UrlSource]):
    _selected_account_ids: Sequence[str] = ()

    def select_accounts(self, account_ids: Sequence[str]) -> None:
        if not self.source.accounts:
            super().select_accounts(account_ids)
        self._selected_account_ids = account_ids

    def list_pending(self, history: LoadHistory) -> list[str]:
        return [str(day) for day in self.source.partitioning.list_missing_days(self.workspace.state, history)]

    def fetch_deliveries(
        self, history: LoadHistory, originals: BlobStore, partitions: Sequence[str] | None
    ) -> Iterator[Delivery]:
        source = self.source
        partitioning = self._resolve_partitioning()
        if partitioning.account_query:
            partitioning.save_accounts(self.workspace.state)
        first_day = partitioning.pin_first_day(self.workspace.state)
        # The pipeline adds to `history` while the deliveries are fetched.
        earlier_history = LoadHistory(list(history))
        jobs = JobStore(self.workspace.state, source, partitioning)
        saved_windows = jobs.prune_jobs(earlier_history)
        partitioning = self._filter_accounts(partitioning)
        if partitions is None:
            selected = self._list_due_partitions(partitioning, history, first_day)
        else:
            selected = self._parse_partitions(partitioning, partitions)
        tracker = None
        if partitions is None and source.is_dated and source.refresh_days is None:
            tracker = RestatementTracker(source, originals, selected, (partitioning.get_today() - first_day).days)
        breaker = CircuitBreaker(has_shared_quota=not any(account.fields for account in partitioning.accounts or ()))
        # The extra workers parse pages while `concurrency` others have a request or a job in flight.
        worker_count = source.concurrency + source.concurrency // 2
        with self._open_fetcher(partitioning, originals, jobs) as fetcher:
            while selected:
                windows = filter(breaker.admit_window, plan_windows(selected, source.window_days or 1, saved_windows))
                results = map_unordered(
                    lambda window: fetcher.fetch_window(window, earlier_history), windows, worker_count
                )
                with closing(results):
                    for deliveries in results:
                        breaker.record_delivery(deliveries[0])
                        yield from [replace(delivery, again=partitions is not None) for delivery in deliveries]
                        if tracker:
                            tracker.record_delivery(deliveries[-1], earlier_history.list_by_key(deliveries[-1].key))
                selected = tracker.take_pending() if tracker else []
        breaker.raise_if_skipped()

    def check_connection(self, originals: BlobStore) -> list[str]:
        """Try every account. The error of the first that fails also names the others."""
        partitioning = self._resolve_partitioning()
        lines = []
        failures = []
        for partition in _list_newest_partitions(partitioning):
            delivery = self._fetch_sample(partitioning, partition, originals)
            if delivery.error:
                failures.append((delivery.error, delivery.account, self.sample_notes))
                continue
            row_count = sum(read_header_and_row_count(file, self.source, originals)[1] for file in delivery.files)
            summary = f"{format_count(row_count, 'row')} on {format_count(len(delivery.files), 'page')}"
            lines += [*self.sample_notes, f"{delivery.origin}: {summary}"]
        if failures:
            error, _, notes = failures[0]
            if other_accounts := [str(account) for _, account, _ in failures[1:]]:
                error.remedy += f" These accounts failed too: {', '.join(other_accounts)}."
            error.remedy = "\n  ".join([error.remedy, *notes]).strip()
            raise error
        return lines

    def fetch_sample(self, originals: BlobStore) -> Delivery:
        partitioning = self._resolve_partitioning()
        partitions = _list_newest_partitions(partitioning)
        if not partitions:
            raise SettingsError(Code.INVALID_QUERY, "the query in `accounts` returns no rows.", self.source.name)
        return self._fetch_sample(partitioning, partitions[0], originals)

    def _fetch_sample(
        self, partitioning: DailyPartitioning, partition: FetchPartition, originals: BlobStore
    ) -> Delivery:
        with self._open_fetcher(partitioning, originals, jobs=None) as fetcher:
            [delivery] = fetcher.fetch_window(
                FetchWindow(partition.day, partition.day, partition.account), LoadHistory()
            )
            self.sample_notes = fetcher.transcript.lines if fetcher.transcript else []
            return delivery

    @contextmanager
    def _open_fetcher(
        self, partitioning: DailyPartitioning, originals: BlobStore, jobs: JobStore | None
    ) -> Iterator[WindowFetcher]:
        with (
            self.clients.open_http_client(self.workspace) as client,
            closing(WindowFetcher(self.workspace, self.source, partitioning, client, originals, jobs)) as fetcher,
        ):
            yield fetcher

    def _resolve_partitioning(self) -> DailyPartitioning:
        """Return the source's partitioning with the current result of its account query, if it has one."""
        partitioning = self.source.partitioning
        if partitioning.account_query is None:
            return partitioning
        from ingest_platform.connectors.url.accounts import query_accounts

        return replace(
            partitioning, accounts=query_accounts(self.workspace, self.source.name, partitioning.account_query)
        )

    def _filter_accounts(self, partitioning: DailyPartitioning) -> DailyPartitioning:
        if not self._selected_account_ids:
            return partitioning
        accounts = []
        for account_id in dict.fromkeys(self._selected_account_ids):
            account = partitioning.find_account(account_id)
            if account is None:
                choices = format_choices(account_id, [other.id for other in partitioning.accounts or ()])
                raise UnknownAccountError(Code.INVALID_USAGE, f"there is no account {account_id!r}. {choices}")
            accounts.append(account)
        return replace(partitioning, accounts=tuple(accounts))

    def _list_due_partitions(
        self, partitioning: DailyPartitioning, history: LoadHistory, first_day: date
    ) -> list[FetchPartition]:
        """Return the refresh window, then the missing partitions, newest first.

        Partitions that have failed before come last, so that they cannot open the circuit breaker for the others.
        """
        if not self.source.is_dated:
            return _list_newest_partitions(partitioning)
        refreshed = []
        for age in range(1, self.source.min_refresh_days + 1):
            for account_id in partitioning.list_account_ids():
                refreshed.append(FetchPartition(partitioning.get_today(account_id) - timedelta(age), account_id))
        refreshed = [partition for partition in refreshed if partition.day >= first_day]
        missing = partitioning.list_missing(self.workspace.state, history)[::-1]
        missing.sort(key=lambda partition: history.get_latest(partition.key) is not None)
        return list(dict.fromkeys([*refreshed, *missing]))

    def _parse_partitions(self, partitioning: DailyPartitioning, iso_days: Sequence[str]) -> list[FetchPartition]:
        """Return the partitions of `iso_days`, newest first. Raise INVALID_USAGE for a day that cannot be fetched."""
        days = sorted({date.fromisoformat(day) for day in iso_days}, reverse=True)
        today_by_account = {
            account_id: partitioning.get_today(account_id) for account_id in partitioning.list_account_ids()
        }
        if days and days[0] > max(partitioning.get_today(), *today_by_account.values(), date.min):
            raise SettingsError(Code.INVALID_USAGE, f"{days[0]} is in the future in time zone {partitioning.timezone}.")
        if not self.source.is_dated and days != [partitioning.get_today()]:
            cause = "a request without $date returns only today's list, so a past day cannot be fetched."
            raise SettingsError(Code.INVALID_USAGE, cause, self.source.name, "Sync it without `--from` and `--to`.")
        partitions = partitioning.list_partitions(days)
        return [partition for partition in partitions if partition.day <= today_by_account[partition.account]]


def _list_newest_partitions(partitioning: DailyPartitioning) -> list[FetchPartition]:
    """Return each account's yesterday for a dated source, and today's partitions for a full list."""
    age = timedelta(1 if partitioning.is_dated else 0)
    return [
        FetchPartition(partitioning.get_today(account_id) - age, account_id)
        for account_id in partitioning.list_account_ids()
    ]
