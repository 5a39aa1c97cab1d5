"""The private DuckDB store. One process at a time opens it, under a file lock."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from ingest_platform.errors import Code, IngestError
from ingest_platform.storage.files import fsync_path, lock_file
from ingest_platform.warehouse.block_tracker import BlockTracker
from ingest_platform.warehouse.instances import OFFLINE_CONFIG
from ingest_platform.warehouse.migrations import FORMAT_VERSION, apply_migrations, create_tables, read_format_version
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.sql import Connection, connect_in_memory, quote_identifier, quote_literal
from ingest_platform.workspace import Workspace

MEMORY_LIMIT_MEGABYTES = 512

type Connect = Callable[[Path, dict[str, Any]], AbstractContextManager[Connection]]

_CONFIG = OFFLINE_CONFIG | {
    # The published file is a copy of the store, and the drivers of BI tools lag behind DuckDB's releases.
    "storage_compatibility_version": "v1.0.0",
    # Joins spill to disk beyond this limit, which keeps memory flat.
    "memory_limit": f"{MEMORY_LIMIT_MEGABYTES}MB",
}

_SESSION_SETTINGS = """
set TimeZone = 'UTC';
set enable_progress_bar = false;
-- Evaluating these methods takes a third of a large insert, and without them the file is only a fifth larger.
set disabled_compression_methods = 'dictionary,rle';
-- A larger commit is written straight into the file, instead of into the write-ahead log first.
set checkpoint_threshold = '1MB';
"""


class StoreState(msgspec.Struct, frozen=True):
    """Written just before each commit, so that a publisher need not open the store to detect changes."""

    revision: int = 0
    needs_compaction: bool = False
    compacted_revision: int = 0
    """The revision at the last compaction. Copies of earlier revisions contain erased data."""
    derived_inputs: frozenset[str] | None = None
    """The lowercase names of the tables that blends and SQL sources read. None once one of them may have changed."""


@contextmanager
def _connect_directly(path: Path, config: dict[str, Any]) -> Iterator[Connection]:
    """Equivalent to `duckdb.connect(path, config=config)`, but can use an instance that was started in advance."""
    name = quote_identifier(path.stem)
    with connect_in_memory(path.with_suffix(".duckdb.tmp"), **config) as connection:
        connection.execute(f"attach {quote_literal(str(path))} as {name}; use {name}")
        yield connection


class Store:
    def __init__(self, workspace: Workspace, connect: Connect | None = None) -> None:
        self.workspace = workspace
        self.path = workspace.data / "store" / "store.duckdb"
        self.spare_path = self.path.with_name("spare.duckdb")
        """The previously published file, which the next publish updates."""
        self.block_tracker = BlockTracker(workspace.state, self.path)
        self._state = workspace.state.get_entry("store/state.json", StoreState)
        self._connect = connect or _connect_directly

    @property
    def has_write_ahead_log(self) -> bool:
        """True after a kill, when committed rows may not be in the database file yet."""
        return self.path.with_suffix(".duckdb.wal").exists()

    def exists(self) -> bool:
        return self.path.exists()

    def read_state(self) -> StoreState | None:
        """Return None if no transaction has committed under the current format."""
        return self._state.read_cached()

    def has_compacted_since(self, revision: int) -> bool:
        return (self.read_state() or StoreState()).compacted_revision > revision

    def lock(self) -> AbstractContextManager[None]:
        return lock_file(self.workspace.ensure_private_directory("store") / "store.lock")

    @contextmanager
    def open(self) -> Iterator[Connection]:
        with self.lock(), self.open_under_lock() as connection:
            yield connection

    @contextmanager
    def open_under_lock(self) -> Iterator[Connection]:
        """Open the store, creating or migrating it if necessary. The caller holds `lock()`."""
        if not self.path.exists():
            self._create_database()
        with self.block_tracker.track_writes(), self._connect(self.path, _CONFIG) as connection, closing(connection):
            connection.execute(_SESSION_SETTINGS + "set enable_external_access = false")
            version = read_format_version(connection, self.path)
            if version < FORMAT_VERSION:
                with self.begin_transaction(connection):
                    apply_migrations(connection, version)
                # Format 1 marked unpublished commits with this file.
                self.path.with_name("unpublished").unlink(missing_ok=True)
            yield connection

    @contextmanager
    def begin_transaction(
        self, connection: Connection, *, erases_data: bool = False, source: str | None = None
    ) -> Iterator[int]:
        """Yield the revision of a new transaction, and commit it on exit.

        With `erases_data`, the store is compacted before the next publish. `source` names the only source that the
        transaction changes.
        """
        state = self.read_state() or StoreState()
        connection.begin()
        try:
            revision = max(state.revision, LoadRepository(connection).get_max_revision()) + 1
            yield revision
            is_unrelated = source is not None and source.lower() not in (state.derived_inputs or ())
            derived_inputs = state.derived_inputs if is_unrelated else None
            needs_compaction = state.needs_compaction or erases_data
            self._state.write(StoreState(revision, needs_compaction, state.compacted_revision, derived_inputs))
        except BaseException:
            with suppress(duckdb.Error):
                connection.rollback()
            raise
        connection.commit()

    def record_derived_inputs(self, names: Iterable[str]) -> None:
        """Record that blends and SQL sources are current until one of `names` changes. The caller holds `lock()`."""
        state = self.read_state() or StoreState()
        self._state.write(msgspec.structs.replace(state, derived_inputs=frozenset(map(str.lower, names))))

    def compact(self) -> None:
        """Rewrite the store without its free blocks, which still hold deleted values. The caller holds `lock()`."""
        self.spare_path.unlink(missing_ok=True)
        with self._replace_database() as connection:
            connection.execute(f"attach {quote_literal(str(self.path))} as original (read_only)")
            connection.execute("copy from database original to replacement; detach original")
        revision = (self.read_state() or StoreState()).revision
        self._state.write(StoreState(revision, compacted_revision=revision))

    def _create_database(self) -> None:
        if self.workspace.published.exists():
            cause = "the store is missing, and an empty one would overwrite the published data."
            remedy = "Restore data/store from a backup, or delete data/ to start again."
            raise IngestError(Code.STORAGE_FAILED, cause, str(self.path), remedy)
        with self._replace_database() as connection:
            create_tables(connection)

    @contextmanager
    def _replace_database(self) -> Iterator[Connection]:
        """Yield a new database that is renamed over the store on exit. DuckDB cannot open a partly created file."""
        temp_path = self.path.with_name("replacement.duckdb")
        for leftover_path in (temp_path, temp_path.with_suffix(".duckdb.wal")):
            leftover_path.unlink(missing_ok=True)
        try:
            with _connect_directly(temp_path, _CONFIG) as connection:
                connection.execute(_SESSION_SETTINGS)
                yield connection
                connection.execute("checkpoint")
            temp_path.replace(self.path)
            fsync_path(self.path.parent)
        finally:
            temp_path.unlink(missing_ok=True)
