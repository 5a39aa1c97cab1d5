"""Finds files that are missing from the data directory."""

from ingest_platform.names import format_count
from ingest_platform.warehouse.reader import WarehouseReader
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.store import Store
from ingest_platform.workspace import Workspace


def is_store_missing(workspace: Workspace) -> bool:
    """Return True if there is no store although something has been loaded."""
    if Store(workspace).path.exists():
        return False
    return workspace.published.exists() or any((workspace.data / "originals").glob("*"))


def list_storage_problems(workspace: Workspace) -> list[str]:
    """Return one sentence for a missing store, and one for each source that lacks originals."""
    problems = []
    if is_store_missing(workspace):
        problems.append("The store is missing, so nothing can be loaded. Restore data/store from a backup.")
    with WarehouseReader(workspace).connect() as connection:
        loads = LoadRepository(connection).list_loads()
    stored_digests = {path.name for path in (workspace.data / "originals").glob("*")}
    load_ids_by_source: dict[str, list[int]] = {}
    for load in loads:
        if not load.pruned and any(file.sha256 not in stored_digests for file in load.files):
            load_ids_by_source.setdefault(load.source, []).append(load.load_id)
    for source, load_ids in load_ids_by_source.items():
        problems.append(
            f"{source}: originals are missing for {format_count(len(load_ids), 'load')}, starting with load "
            f"{load_ids[0]}, so undo and rebuild would fail. Restore data/originals from a backup."
        )
    return problems
