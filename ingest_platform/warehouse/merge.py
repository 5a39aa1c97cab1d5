"""Deletes the rows whose key a later delivery holds.

Upsert and `replace_by` share this step. The order of deliveries decides it, never the order of commits. A row that the
filter drops still holds its key: the key's hash is stored as a tombstone, for earlier deliveries that arrive late.
"""

import pyarrow as pa

from ingest_platform.warehouse.keys import build_delivery_rows
from ingest_platform.warehouse.repository import LoadRepository
from ingest_platform.warehouse.sql import build_id_predicate, register_rows
from ingest_platform.warehouse.table import KEEP_COLUMN_SQL
from ingest_platform.warehouse.table_write import TableWrite

REPEATED_KEYS = "_repeated_keys"
"""A temporary table of the keys that occur more than once in one load."""


def find_repeated_keys(write: TableWrite) -> None:
    rows = write.keys.select_keys(build_id_predicate(write.load_ids), "stored.rowid as row_id")
    write.fetch_rows(f"""
        create or replace temp table {REPEATED_KEYS} as
        select load_id, {write.keys.alias_list}, max(row_id) as last_row_id, count(*) as row_count
        from {rows} group by all having row_count > 1
    """)


def collapse_repeated_keys(write: TableWrite) -> None:
    """Keep only the last row of each key that `find_repeated_keys` found."""
    counts = write.fetch_rows(f"select load_id, sum(row_count - 1) from {REPEATED_KEYS} group by load_id")
    if not counts:
        return
    write.fetch_rows(f"""
        delete from {write.table.name} stored using {REPEATED_KEYS} repeated
        where {write.keys.match_stored("repeated")} and stored.rowid <> repeated.last_row_id
    """)
    for load_id, row_count in counts:
        write.add_row_counts(load_id, rows_loaded=-row_count, rows_collapsed=row_count)


def delete_superseded_rows(write: TableWrite) -> None:
    """Delete the rows that the written loads overwrite, and those of their rows that are already overwritten."""
    rowless_keys = _record_filtered_keys(write)
    ranks = write.history.compute_ranks()
    if len(ranks) < 2:
        return
    connection = write.table.connection
    allow_empty = write.source.allow_empty
    empty_loads = [load for load in write.history.list_loaded() if not load.rows_loaded]
    empty_rows = build_delivery_rows([load for load in empty_loads if load.can_replace_rows(allow_empty)])
    if len(empty_rows) and write.keys.are_delivery_columns:
        rowless_keys.append(write.keys.select_keys(relation="_empty_loads"))
    rank_rows = pa.table({"load_id": list(ranks), "rank": list(ranks.values())})
    with register_rows(connection, "_ranks", rank_rows), register_rows(connection, "_empty_loads", empty_rows):
        _delete_overwritten(write, _build_key_contest(write, rowless_keys))
        first_rank = min(ranks[load_id] for load_id in write.load_ids)
        filtering_loads = (load for load in write.history.list_loaded() if load.rows_filtered)
        later_ids = {load.load_id for load in filtering_loads if ranks[load.load_id] > first_rank}
        if later_ids := later_ids - set(write.load_ids):
            _delete_overwritten(write, _build_tombstone_contest(write, later_ids))
    _delete_rows_without_account(write)


def _record_filtered_keys(write: TableWrite) -> list[str]:
    """Store tombstones for the rows that the filter dropped. Return a subquery of their keys, if there are any."""
    inputs = write.filtered_inputs
    if not inputs:
        return []
    keys = write.keys
    with write.table.register_inputs(inputs) as view:
        extra_columns = (f"stored.{KEEP_COLUMN_SQL} as is_kept", "row_number() over () as row_index")
        write.fetch_rows(f"""
            create or replace temp table _filtered_keys as
            select load_id, {keys.alias_list}, bool_or(is_kept) and not arg_max(is_kept, row_index) as hides_kept_row
            from {keys.select_keys("true", *extra_columns, relation=view)}
            group by all having not bool_and(is_kept)
        """)
    if write.source.unique_key and write.source.duplicate_keys == "last":
        hidden = "(from _filtered_keys where hides_kept_row)"
        for load_id, row_count in write.fetch_rows(f"select load_id, count(*) from {hidden} group by load_id"):
            write.add_row_counts(load_id, rows_loaded=-row_count, rows_collapsed=row_count)
        write.fetch_rows(f"delete from {write.table.name} stored using {hidden} last where {keys.match_stored('last')}")
    tombstones = f"select load_id, {keys.build_hash()} from _filtered_keys"
    LoadRepository(write.table.connection).write_tombstones(write.source.name, tombstones)
    return [f"(select load_id, {keys.alias_list} from _filtered_keys)"]


def _build_key_contest(write: TableWrite, rowless_keys: list[str]) -> str:
    """Return a query of each load that holds a written key, with the next load in rank order that holds it too."""
    keys = write.keys
    written_keys = keys.select_keys(build_id_predicate(write.load_ids))
    # Blank text matches NULL, and rowless keys are not in the table, so neither is covered by a range of stored values.
    in_range = "true"
    if not rowless_keys and not write.fetch_rows(f"from {written_keys} where key_0 is null limit 1"):
        in_range = write.table.build_range_predicate(keys.names[:1], write.load_ids)
    holders = " union all ".join(
        [
            f"select *, 1 as row_count from {keys.select_keys(in_range)}",
            *(f"select *, 0 from {subquery}" for subquery in rowless_keys),
        ]
    )
    return f"""
        select load_id, {keys.alias_list}, row_count,
            lead(load_id) over (partition by {keys.alias_list} order by rank) as by_load_id
        from (
            select held.* exclude (row_count), sum(held.row_count) as row_count
            from ({holders}) held
            semi join (from ({holders}) where {build_id_predicate(write.load_ids, "load_id")}) written
                on {keys.match_aliases("held", "written")}
            group by all
        ) join _ranks using (load_id)
        qualify by_load_id is not null
    """


def _build_tombstone_contest(write: TableWrite, later_load_ids: set[int]) -> str:
    """Return a query of the written keys for which one of `later_load_ids` has a tombstone."""
    keys = write.keys
    return f"""
        with ranks as materialized (from _ranks)
        select written.* exclude (key_hash), arg_min(tombstone.load_id, tombstone_rank.rank) as by_load_id
        from (
            select *, {keys.build_hash()} as key_hash, count(*) as row_count
            from {keys.select_keys(build_id_predicate(write.load_ids))} group by all
        ) written
        join ({LoadRepository.build_tombstone_query(later_load_ids)}) tombstone using (key_hash)
        join ranks written_rank on written_rank.load_id = written.load_id
        join ranks tombstone_rank on tombstone_rank.load_id = tombstone.load_id
        where tombstone_rank.rank > written_rank.rank
        group by all
    """


def _delete_rows_without_account(write: TableWrite) -> None:
    """Delete rows from before `accounts` was set, which would count twice beside the rows of their account."""
    keys = write.keys
    old_ids = [load.load_id for load in write.history.list_loaded() if load.account is None]
    if "_account" not in keys.names or not old_ids:
        return
    shared_aliases = [alias for name, alias in zip(keys.names, keys.aliases, strict=True) if name != "_account"]
    conditions = [f"old.{alias} is not distinct from newer.{alias}" for alias in shared_aliases]
    _delete_overwritten(
        write,
        f"""
        select old.* replace (if(row_number() over (partition by old) = 1, old.row_count, 0) as row_count),
            newer.load_id as by_load_id
        from (select *, count(*) as row_count from {keys.select_keys(build_id_predicate(old_ids))} group by all) old
        join (select distinct * from {keys.select_keys("stored._account is not null")}) newer
            on {" and ".join(conditions) or "true"}
        """,
    )


def _delete_overwritten(write: TableWrite, query: str) -> None:
    """Delete the rows that `query` selects by load id and key, and record which load overwrote them."""
    write.fetch_rows(f"create or replace temp table _overwritten as {query}")
    counts = write.fetch_rows("select load_id, by_load_id, sum(row_count) from _overwritten group by all")
    if not counts:
        return
    pairs = [(load_id, by_load_id) for load_id, by_load_id, _ in counts]
    LoadRepository(write.table.connection).write_overwrites(write.source.name, pairs)
    write.fetch_rows(f"""
        delete from {write.table.name} stored using _overwritten overwritten
        where {build_id_predicate({load_id for load_id, _ in pairs}, "stored._load_id")}
        and {write.keys.match_stored("overwritten")}
    """)
    for _, by_load_id, row_count in counts:
        write.add_row_counts(by_load_id, rows_replaced=row_count)
