"""Undo and rebuild, which feed stored originals through the same stages as a load."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ingest_platform.errors import Code, IngestError, SettingsError
from ingest_platform.inference.evolution import build_rebuild_schema
from ingest_platform.inference.schema import Schema
from ingest_platform.models.load import Load, LoadHistory, LoadStatus
from ingest_platform.pipeline.context import LoadContext
from ingest_platform.pipeline.file_copies import mark_copies_as_duplicates
from ingest_platform.pipeline.loader import Loader
from ingest_platform.pipeline.reading import PendingDelivery, read_ahead
from ingest_platform.pipeline.staged_batch import StagedBatch
from ingest_platform.pipeline.staging import BatchStager, infer_schema
from ingest_platform.warehouse.snapshot import SourceSnapshot


def undo_load(loader: Loader, load_id: int) -> Load:
    """Mark the load as undone, delete its rows, and restore the rows that it overwrote."""
    return loader.commit(partial(_stage_undo, loader, load_id))[0]


def rebuild_table(loader: Loader, reinfer: bool, erases_data: bool = True) -> None:
    """Replay the accepted deliveries in one transaction, and then retry the refused ones."""
    loader.commit(partial(_stage_rebuild, loader.context, reinfer, erases_data))
    if refused_loads := _list_refused_loads(loader.snapshot.history):
        items = _read_loads(loader.context, loader.snapshot.schema, refused_loads)
        loader.load_batch(items, allows_unrelated_columns=reinfer)
    loader.load_orphaned_copies()


def _stage_undo(loader: Loader, load_id: int, base: SourceSnapshot, items: Sequence[PendingDelivery]) -> StagedBatch:
    context = loader.context
    load = base.history[load_id]
    if load.status is LoadStatus.UNDONE or load.same_as:
        remedy = f"Its rows are those of load {load.same_as}." if load.same_as else ""
        raise SettingsError(Code.INVALID_USAGE, f"load {load_id} is {load.status}: it has nothing to undo.", "", remedy)
    # A resend of the same content would otherwise bring the rows back at the next rebuild.
    resends = [other for other in base.history if other.same_as == load_id]
    undone_loads = tuple(replace(other, status=LoadStatus.UNDONE, actor=context.actor) for other in (load, *resends))
    history = LoadHistory([*base.history, *undone_loads])
    if load.status is not LoadStatus.LOADED or not base.schema.columns:
        return StagedBatch(base, base.schema, (), undone_loads=undone_loads)
    if not history.list_loaded():
        # The only load was the wrong file: its columns and types must not constrain the right one.
        return StagedBatch(base, Schema(), (), undone_loads=undone_loads, resets_source=True)
    base.record.check_settings(context.source)
    with loader.store.open() as connection:
        is_current = base.read_latest(connection) is base
        displaced_loads = context.strategy.list_displaced_loads(connection, load, base.history) if is_current else []
    undone_loads += tuple(mark_copies_as_duplicates(context, history, displaced_loads))
    # If `base` is stale, the commit detects that and this function runs again.
    restores = [replace(item, is_restore=True) for item in _read_loads(context, base.schema, displaced_loads, items)]
    return replace(_stage_replay(context, base, base.schema, history, restores), undone_loads=undone_loads)


def _stage_rebuild(
    context: LoadContext, reinfer: bool, erases_data: bool, base: SourceSnapshot, items: Sequence[PendingDelivery]
) -> StagedBatch:
    schema = Schema(header=base.schema.header) if reinfer else build_rebuild_schema(context.source, base.schema)
    accepted_items = _read_loads(context, schema, context.strategy.list_replayed_loads(base.history), items)
    refused_items = _read_loads(context, schema, _list_refused_loads(base.history)) if reinfer else []
    schema = infer_schema(context, schema, [*accepted_items, *refused_items])
    batch = _stage_replay(context, base, schema, base.history, accepted_items)
    return replace(batch, resets_source=True, erases_data=erases_data)


def _list_refused_loads(history: LoadHistory) -> list[Load]:
    loads = (load for load in history.list_unresolved() if load.status is LoadStatus.REFUSED)
    return sorted(loads, key=lambda load: load.sort_key)


def _read_loads(
    context: LoadContext, schema: Schema, loads: Sequence[Load], previous_items: Sequence[PendingDelivery] = ()
) -> list[PendingDelivery]:
    """Return `loads` as surveyed deliveries, reusing `previous_items` from an earlier attempt."""
    items_by_load = {item.previous_load: item for item in previous_items}
    items = (items_by_load.get(load) or PendingDelivery.from_load(load) for load in loads)
    return [item for item in read_ahead(context, items, lambda: schema, LoadHistory()) if item]


def _stage_replay(
    context: LoadContext, base: SourceSnapshot, schema: Schema, history: LoadHistory, items: Sequence[PendingDelivery]
) -> StagedBatch:
    """Stage accepted deliveries again. Raise the error of the first one that no longer loads."""
    replayed_ids = {item.previous_load.load_id for item in items if item.previous_load}
    # Leave out the replayed loads and their resends, or each would be a duplicate of itself.
    other_loads = (load for load in history if load.load_id not in replayed_ids and load.same_as not in replayed_ids)
    batch = BatchStager(context, base, schema, LoadHistory(other_loads)).stage_batch(items)
    for staged in batch.deliveries:
        load = staged.load
        if load.is_unsuccessful:
            error = load.to_error()
            first_remedy = error.remedy or f"Correct sources/{load.source}.yaml, and run the command again."
            remedy = f"Nothing was changed. {first_remedy} Or undo that load: `ingest undo {load.load_id}`."
            raise IngestError(error.code, error.message, f"load {load.load_id}", remedy, error.fixes)
    return batch
