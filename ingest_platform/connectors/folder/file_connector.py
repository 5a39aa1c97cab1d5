"""The base class of the folder and inbox connectors: each new version of a file is one delivery."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from time import sleep

from ingest_platform.concurrency import map_ordered, start_thread
from ingest_platform.config.folder import DEFAULT_SETTLE_SECONDS
from ingest_platform.config.source import Source
from ingest_platform.connectors.base import Connector
from ingest_platform.connectors.folder.file_system import (
    FileChangedError,
    FileEntry,
    FileSystem,
    Listing,
    escape_file_name,
)
from ingest_platform.connectors.folder.versions import PendingFile, list_pending_files
from ingest_platform.errors import Code, FetchError, IngestError
from ingest_platform.models.delivery import Delivery, get_utc_now
from ingest_platform.models.load import LoadHistory
from ingest_platform.names import format_count
from ingest_platform.storage.blob_store import BlobStore

POLL_TIMEOUT_SECONDS = 25.0
"""A sensor starts polls during the first 30 seconds of its 60-second tick."""

_MAX_DISPLAYED_FILES = 10
_logger = logging.getLogger(__name__)


class FileConnector[S: Source](Connector[S]):
    @abstractmethod
    def _create_file_system(self) -> FileSystem: ...

    @property
    def _settle_seconds(self) -> float:
        return DEFAULT_SETTLE_SECONDS

    def list_pending(self, history: LoadHistory) -> list[str]:
        file_system = self._create_file_system()
        # Socket timeouts do not bound DNS lookups, retries or a stalled network mount, so wait on a thread.
        poll = start_thread(partial(self._poll_file_system, file_system, history), "folder-poll")
        try:
            return poll.result(POLL_TIMEOUT_SECONDS)
        except TimeoutError:
            file_system.check_throttling()
            cause = f"the files were not listed within {POLL_TIMEOUT_SECONDS:g} seconds."
            remedy = "The next poll tries again. For a very large directory, narrow `path` or set `schedule`."
            raise FetchError(Code.TIMED_OUT, cause, file_system.display_path, remedy) from None

    def _poll_file_system(self, file_system: FileSystem, history: LoadHistory) -> list[str]:
        with closing(file_system):
            return [
                file.delivery.partition
                for file in list_pending_files(file_system.list_files().files, history)
                if not file.has_recent_failure(history) and not self._may_be_partial(file_system, file.entry)
            ]

    def fetch_deliveries(
        self, history: LoadHistory, originals: BlobStore, partitions: Sequence[str] | None
    ) -> Iterator[Delivery]:
        with closing(self._create_file_system()) as file_system:
            listing = file_system.list_files()
            # An empty inbox is normal, but a `path` without matches is probably misspelled.
            if not listing.files and not listing.errors and not self.source.accepts_uploads:
                _logger.warning("%s: %s", self.source.name, self._describe_empty_listing(file_system.display_path))
            files = list_pending_files(listing.files, history)
            if partitions is not None:
                requested_partitions = set(partitions)
                files = [file for file in files if file.delivery.partition in requested_partitions]
            files = self._wait_until_stable(file_system, files)
            download_file = partial(self._download_file, file_system, originals)
            # Downloads go to disk, so an unbounded lookahead costs no memory and lets them overlap with loading.
            deliveries = map_ordered(download_file, files, file_system.download_concurrency, lookahead=len(files))
            with closing(deliveries):
                yield from filter(None, deliveries)
        if listing.errors:
            raise listing.errors[0]

    def check_connection(self, originals: BlobStore) -> list[str]:
        with closing(self._create_file_system()) as file_system:
            listing = file_system.list_files()
        if listing.errors:
            raise listing.errors[0]
        if not listing.files:
            return [self._describe_empty_listing(file_system.display_path)]
        return _format_listing(listing, file_system.display_path)

    def _describe_empty_listing(self, display_path: str) -> str:
        return f"{display_path} has 0 files. A glob is case-sensitive and supports *, **, ? and [abc]."

    def fetch_sample(self, originals: BlobStore) -> Delivery:
        with closing(self._create_file_system()) as file_system:
            newest_entries = file_system.list_files().files[-1:]
            files = list_pending_files(newest_entries, LoadHistory())
            if not files:
                cause = "there is no file to preview."
                remedy = f"To preview a local file, run `ingest preview {self.source.name} FILE`."
                raise FetchError(Code.NO_FILE_MATCHING_SETTING, cause, file_system.display_path, remedy)
            for file in self._wait_until_stable(file_system, files):
                if delivery := self._download_file(file_system, originals, file):
                    return delivery
        raise FetchError(Code.UNREADABLE_FILE, "the file is still being written.", files[0].name, "Try again later.")

    def _may_be_partial(self, file_system: FileSystem, entry: FileEntry) -> bool:
        return file_system.lists_partial_files and abs(_get_age_seconds(entry)) < self._settle_seconds

    def _wait_until_stable(self, file_system: FileSystem, files: list[PendingFile]) -> list[PendingFile]:
        """Wait for the remainder of `settle_seconds`, and return the `files` that did not change meanwhile."""
        if not files or not file_system.lists_partial_files:
            return files
        # A server's clock may be skewed, so the modification time of a remote file does not give its age.
        stable_seconds = 0.0
        if file_system.uses_local_clock:
            stable_seconds = max(0, min(_get_age_seconds(file.entry) for file in files))
        if stable_seconds >= self._settle_seconds:
            return files
        sleep(self._settle_seconds - stable_seconds)
        current_entries = set(file_system.list_files().files)
        stable_files = []
        for file in files:
            if file.entry in current_entries:
                stable_files.append(file)
            else:
                self._log_changed_file(file)
        return stable_files

    def _download_file(self, file_system: FileSystem, originals: BlobStore, file: PendingFile) -> Delivery | None:
        """Return None if the file changed after it was listed. A connection failure is raised: it affects all files."""
        file_system.connect()
        try:
            blob = originals.put_stream(file.name, file_system.iter_chunks(file.entry))
        except FileChangedError:
            self._log_changed_file(file)
            return None
        except IngestError as error:
            # Throttling affects all files, which stay pending instead of being recorded as failed.
            if error.code is Code.QUOTA_EXHAUSTED:
                raise
            return replace(file.delivery, error=error)
        return replace(file.delivery, files=(blob,))

    def _log_changed_file(self, file: PendingFile) -> None:
        _logger.warning("%s: %r is still changing and is deferred to the next sync.", self.source.name, file.name)


def _get_age_seconds(entry: FileEntry) -> float:
    return (get_utc_now() - entry.modified_at).total_seconds()


def _format_listing(listing: Listing, display_path: str) -> list[str]:
    file_count = len(listing.files)
    lines = [f"{display_path} has {format_count(file_count, 'file')}, newest first:"]
    for entry in reversed(listing.files[-_MAX_DISPLAYED_FILES:]):
        name = escape_file_name(entry.name)
        lines.append(f"{entry.modified_at:%Y-%m-%d %H:%M:%S} UTC  {name}  ({format_count(entry.size, 'byte')})")
    if file_count > _MAX_DISPLAYED_FILES:
        lines.append(f"and {file_count - _MAX_DISPLAYED_FILES:,} older")
    return lines
